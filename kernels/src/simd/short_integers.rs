//! A vector of `i16`. Its arithmetic wraps.

use std::ops::{Add, Mul, Sub};

use pulp::Simd;

use super::I32s;
#[allow(unused_imports)]
use super::arch::*;

/// One register of `i16`s: a pair in each lane of an [`I32s`], on the scalar target too.
#[derive(Clone, Copy, Debug)]
pub(crate) struct I16s<S: Simd>(pub I32s<S>);

impl<S: Simd> I16s<S> {
    pub const LEN: usize = 2 * S::F32_LANES;

    /// # Safety
    /// `from` is readable for one vector. It need not be aligned.
    #[inline(always)]
    pub unsafe fn read(simd: S, from: *const i16) -> Self {
        // SAFETY: a vector of words has as many bytes.
        Self(unsafe { I32s::read(simd, from.cast()) })
    }

    /// # Safety
    /// `to` is writable for one vector. It need not be aligned.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut i16) {
        // SAFETY: as in `read`.
        unsafe { self.0.write(to.cast()) }
    }
}

/// An operator, given its name in AVX-512, AVX2, NEON, WebAssembly and Rust.
macro_rules! operator {
    ($Trait:ident, $method:ident, $avx512:ident, $avx2:ident, $neon:ident, $wasm:ident, $scalar:ident) => {
        impl<S: Simd> $Trait for I16s<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (simd, a, b) = (self.0.simd(), self.0, other.0);
                Self(per_target!(S as cpu {
                    avx512 => I32s::from_native(simd, cpu.avx512bw.$avx512(a.native(), b.native())),
                    avx2 => I32s::from_native(simd, cpu.avx2.$avx2(a.native(), b.native())),
                    neon => I32s::from_native(simd, cpu.neon.$neon(a.native(), b.native())),
                    simd128 => I32s::from_native(simd, $wasm(a.native(), b.native())),
                    scalar => {
                        let [a, b] = [a.native::<[i16; 2]>(), b.native()];
                        I32s::from_native(simd, [a[0].$scalar(b[0]), a[1].$scalar(b[1])])
                    },
                }))
            }
        }
    };
}
operator!(Add, add, _mm512_add_epi16, _mm256_add_epi16, vaddq_s16, i16x8_add, wrapping_add);
operator!(Sub, sub, _mm512_sub_epi16, _mm256_sub_epi16, vsubq_s16, i16x8_sub, wrapping_sub);
operator!(Mul, mul, _mm512_mullo_epi16, _mm256_mullo_epi16, vmulq_s16, i16x8_mul, wrapping_mul);

impl<S: Simd> Mul<i16> for I16s<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: i16) -> Self {
        self * Self(I32s::splat(self.0.simd(), bytemuck::cast([factor; 2])))
    }
}
