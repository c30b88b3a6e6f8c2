//! Looking for NaN in two vectors at once, which halves what x86 pays for a maximum that keeps it.

#[allow(unused_imports)]
use std::mem::transmute_copy;

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::mask::M32s;
use super::{F32s, Mask, Vector};

impl<S: Simd> F32s<S> {
    /// Whether [`Self::at_least`] passes on a NaN in its bound too.
    pub const BOUNDS_KEEP_NAN: bool = S::F32_LANES == 4;

    /// The lanes in which neither vector is NaN.
    #[inline(always)]
    #[allow(unused_unsafe)]
    pub fn are_numbers(self, other: Self) -> M32s<S> {
        let (simd, a, b) = (self.simd, self, other);
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => M32s { simd, raw: transmute_copy(&_mm512_cmp_ps_mask::<_CMP_ORD_Q>(a.native(), b.native())) },
                avx2 => M32s { simd, raw: transmute_copy(&_mm256_cmp_ps::<_CMP_ORD_Q>(a.native(), b.native())) },
                neon => a.equal(a).and(b.equal(b)),
                scalar => M32s { simd, ..a.equal(a).and(b.equal(b)) },
            })
        }
    }
}
