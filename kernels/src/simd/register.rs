//! A vector of `f32`, and its arithmetic.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;
use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;

/// One register of `f32`s. It carries its target's token, so formulas use ordinary operators.
#[derive(Clone, Copy, Debug)]
pub(crate) struct F32s<S: Simd> {
    pub simd: S,
    pub(super) raw: S::f32s,
}

/// A vector, or a number that stands for itself in every lane.
pub(crate) trait Operand<S: Simd>: Copy {
    fn vector(self, simd: S) -> F32s<S>;
}

impl<S: Simd> Operand<S> for F32s<S> {
    #[inline(always)]
    fn vector(self, _: S) -> Self {
        self
    }
}

impl<S: Simd> Operand<S> for f32 {
    #[inline(always)]
    fn vector(self, simd: S) -> F32s<S> {
        F32s::splat(simd, self)
    }
}

impl<S: Simd> F32s<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, raw: simd.splat_f32s(value) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, 0.0)
    }

    /// Wraps a register of any type of the same size.
    #[inline(always)]
    pub(super) fn from_native(simd: S, register: impl Pod) -> Self {
        Self { simd, raw: bytemuck::cast(register) }
    }

    /// The register, as the type that an intrinsic takes.
    #[inline(always)]
    pub(super) fn native<R: Pod>(self) -> R {
        bytemuck::cast(self.raw)
    }

    /// The larger of `self` and a bound that is not NaN. NaN in `self` passes through.
    #[inline(always)]
    pub fn at_least(self, bound: impl Operand<S>) -> Self {
        let (simd, bound) = (self.simd, bound.vector(self.simd));
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_max_ps(bound.native(), self.native())),
            avx2 => Self::from_native(simd, cpu.avx._mm256_max_ps(bound.native(), self.native())),
            neon => Self::from_native(simd, cpu.neon.vmaxq_f32(bound.native(), self.native())),
            simd128 => Self::from_native(simd, f32x4_pmax(self.native(), bound.native())),
            scalar => if bound.native::<f32>() > self.native() { bound } else { self },
        })
    }

    /// The smaller of `self` and a bound that is not NaN. NaN in `self` passes through.
    #[inline(always)]
    pub fn at_most(self, bound: impl Operand<S>) -> Self {
        let (simd, bound) = (self.simd, bound.vector(self.simd));
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_min_ps(bound.native(), self.native())),
            avx2 => Self::from_native(simd, cpu.avx._mm256_min_ps(bound.native(), self.native())),
            neon => Self::from_native(simd, cpu.neon.vminq_f32(bound.native(), self.native())),
            simd128 => Self::from_native(simd, f32x4_pmin(self.native(), bound.native())),
            scalar => if bound.native::<f32>() < self.native() { bound } else { self },
        })
    }

    /// Limits each lane to bounds that are not NaN. NaN passes through, and `max` wins over `min`.
    #[inline(always)]
    pub fn clamp(self, min: impl Operand<S>, max: impl Operand<S>) -> Self {
        self.at_least(min).at_most(max)
    }
}

macro_rules! operator {
    ($Trait:ident, $method:ident, $pulp:ident) => {
        impl<S: Simd, R: Operand<S>> $Trait<R> for F32s<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                let simd = self.simd;
                Self { simd, raw: simd.$pulp(self.raw, other.vector(simd).raw) }
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> Neg for F32s<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { raw: self.simd.neg_f32s(self.raw), ..self }
    }
}
