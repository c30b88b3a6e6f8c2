//! Multiplying and adding in one step, on targets with and without an instruction for it.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;
use super::register::Operand;

impl<S: Simd> F32s<S> {
    /// `self * factor + addend`, rounded once where the target can. With relaxed SIMD, the engine decides.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, addend: impl Operand<S>) -> Self {
        let simd = self.simd;
        let (factor, addend) = (factor.vector(simd), addend.vector(simd));
        per_target!(S {
            avx512 => Self { simd, raw: simd.mul_add_f32s(self.raw, factor.raw, addend.raw) },
            avx2 => Self { simd, raw: simd.mul_add_f32s(self.raw, factor.raw, addend.raw) },
            neon => Self { simd, raw: simd.mul_add_f32s(self.raw, factor.raw, addend.raw) },
            simd128 => if cfg!(target_feature = "relaxed-simd") {
                Self::from_native(simd, f32x4_relaxed_madd(self.native(), factor.native(), addend.native()))
            } else {
                self * factor + addend
            },
            scalar => self * factor + addend,
        })
    }

    /// [`Self::mul_add`] with the whole product on every target. An `f64` holds it.
    #[inline(always)]
    pub(super) fn exact_mul_add(self, factor: Self, addend: Self) -> Self {
        per_target!(S {
            avx512 => self.mul_add(factor, addend),
            avx2 => self.mul_add(factor, addend),
            neon => self.mul_add(factor, addend),
            simd128 => {
                let low = mul_add_two_lanes(self.native(), factor.native(), addend.native());
                let (a, b, c) = (self.exchange::<2>(), factor.exchange::<2>(), addend.exchange::<2>());
                let high = mul_add_two_lanes(a.native(), b.native(), c.native());
                Self::from_native(self.simd, u64x2_shuffle::<0, 2>(low, high))
            },
            scalar => {
                let (a, b, c): (f32, f32, f32) = (self.native(), factor.native(), addend.native());
                Self::splat(self.simd, (f64::from(a) * f64::from(b) + f64::from(c)) as f32)
            },
        })
    }
}

/// `a * b + c` in the first two lanes, by way of `f64`.
#[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
#[inline(always)]
fn mul_add_two_lanes(a: v128, b: v128, c: v128) -> v128 {
    let product = f64x2_mul(f64x2_promote_low_f32x4(a), f64x2_promote_low_f32x4(b));
    f32x4_demote_f64x2_zero(f64x2_add(product, f64x2_promote_low_f32x4(c)))
}
