//! Comparisons that look for NaN.

#[allow(unused_imports)]
use std::mem::transmute_copy;

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::mask::M32s;
use super::{Capable, F32s, Mask, Vector};

impl<S: Simd> F32s<S> {
    /// Whether [`Self::at_least`] passes on a NaN in its bound too.
    pub const BOUNDS_KEEP_NAN: bool = S::CAPABILITIES.bounds_keep_nan;

    /// The lanes in which neither vector is NaN. That halves what x86 pays for a maximum that keeps it.
    #[inline(always)]
    pub fn are_numbers(self, other: Self) -> M32s<S> {
        let (simd, a, b) = (self.simd, self, other);
        // SAFETY: each arm's comparison gives that target's mask, which is plain bits.
        unsafe {
            per_target!(S as cpu {
                avx512 => M32s { simd, raw: transmute_copy(&cpu.avx512f._mm512_cmp_ps_mask::<_CMP_ORD_Q>(a.native(), b.native())) },
                avx2 => M32s { simd, raw: transmute_copy(&cpu.avx._mm256_cmp_ps::<_CMP_ORD_Q>(a.native(), b.native())) },
                neon => a.equal(a).and(b.equal(b)),
                simd128 => a.equal(a).and(b.equal(b)),
                scalar => M32s { simd, ..a.equal(a).and(b.equal(b)) },
            })
        }
    }

    /// The lanes in which `self` is greater, where NaN is greater than every number.
    #[inline(always)]
    pub fn beats(self, other: Self) -> M32s<S> {
        let simd = self.simd;
        let is_above_or_nan = simd.not_m32s(simd.less_than_or_equal_f32s(self.raw, other.raw));
        other.equal(other).and(M32s { simd, raw: is_above_or_nan })
    }
}
