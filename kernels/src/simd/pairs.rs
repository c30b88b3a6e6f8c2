//! Vectors whose neighbouring lanes belong together.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;

impl<S: Simd> F32s<S> {
    /// Repeats two adjacent values across the vector. The scalar target reads the first alone.
    ///
    /// # Safety
    /// `from` is readable for two elements.
    #[inline(always)]
    pub unsafe fn read_pair(simd: S, from: *const f32) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if S::IS_SCALAR {
                Self::read(simd, from)
            } else {
                Self::from_native(simd, simd.splat_f64s(from.cast::<f64>().read_unaligned()))
            }
        }
    }

    /// The sums of neighbouring lanes, first those of `self` and then those of `other`.
    #[inline(always)]
    #[allow(unused_unsafe, unused_variables)]
    pub fn add_pairs(self, other: Self) -> Self {
        let (simd, a, b) = (self.simd, self, other);
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => {
                    let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
                    let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
                    Self::from_native(simd, _mm512_permutex2var_ps(a.native(), even, b.native()))
                        + Self::from_native(simd, _mm512_permutex2var_ps(a.native(), odd, b.native()))
                },
                avx2 => {
                    let sums = _mm256_castps_pd(_mm256_hadd_ps(a.native(), b.native()));
                    Self::from_native(simd, _mm256_permute4x64_pd::<0b11_01_10_00>(sums))
                },
                neon => Self::from_native(simd, vpaddq_f32(a.native(), b.native())),
                scalar => a + b,
            })
        }
    }
}
