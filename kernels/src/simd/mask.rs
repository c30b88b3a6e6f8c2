//! The results of comparisons.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;

/// A truth value for each lane of a [`Vector`](super::Vector).
pub(crate) trait Mask: Copy {
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn any(self) -> bool;
    fn all(self) -> bool;
}

/// A truth value for each lane of an [`F32s`].
#[derive(Clone, Copy)]
pub(crate) struct M32s<S: Simd> {
    pub(super) simd: S,
    pub(super) raw: S::m32s,
}

impl<S: Simd> Mask for M32s<S> {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self { raw: self.simd.and_m32s(self.raw, other.raw), ..self }
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self { raw: self.simd.or_m32s(self.raw, other.raw), ..self }
    }

    #[inline(always)]
    fn any(self) -> bool {
        per_target!(S as cpu {
            avx512 => bytemuck::cast::<_, u16>(self.raw) != 0,
            avx2 => cpu.avx._mm256_movemask_ps(bytemuck::cast(self.raw)) != 0,
            neon => cpu.neon.vmaxvq_u32(bytemuck::cast(self.raw)) != 0,
            simd128 => v128_any_true(bytemuck::cast(self.raw)),
            scalar => self.simd.first_true_m32s(self.raw) == 0,
        })
    }

    #[inline(always)]
    fn all(self) -> bool {
        per_target!(S as cpu {
            avx512 => bytemuck::cast::<_, u16>(self.raw) == u16::MAX,
            avx2 => cpu.avx._mm256_movemask_ps(bytemuck::cast(self.raw)) == 0xff,
            neon => cpu.neon.vminvq_u32(bytemuck::cast(self.raw)) != 0,
            simd128 => u32x4_all_true(bytemuck::cast(self.raw)),
            scalar => self.any(),
        })
    }
}

impl<S: Simd> F32s<S> {
    /// The first `len` lanes of `self` and the others of `rest`. Panics if `len` exceeds 16.
    #[inline(always)]
    pub fn splice(self, len: usize, rest: Self) -> Self {
        use super::Vector;
        use crate::base::MAX_LANES;
        static STEP: [[f32; MAX_LANES]; 2] = [[-1.0; MAX_LANES], [0.0; MAX_LANES]];
        let first = Self::load(self.simd, &STEP.as_flattened()[MAX_LANES - len..]);
        Self::select(first.less(0.0), self, rest)
    }
}
