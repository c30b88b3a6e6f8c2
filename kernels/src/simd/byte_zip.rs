//! Interleaving vectors of bytes, so that each lane holds the operands of one dot product.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Bytes, I32s};

impl<S: Simd> Bytes<S> {
    /// Word `i` of the result holds byte `i` of each vector, in the order of memory.
    #[inline(always)]
    pub fn quads([a, b, c, d]: [Self; 4]) -> [I32s<S>; 4] {
        let (odd, even) = (b.dealt().zip_bytes(d.dealt()), a.dealt().zip_bytes(c.dealt()));
        let (low, high) = (even[0].zip_bytes(odd[0]), even[1].zip_bytes(odd[1]));
        [low[0].words(), low[1].words(), high[0].words(), high[1].words()]
    }

    /// Word `i` of the result holds byte `i` of each vector, as two `i16`s from 0 to 255.
    #[inline(always)]
    pub fn pairs([a, b]: [Self; 2]) -> [I32s<S>; 4] {
        let zero = Self::splat(a.0.simd, 0);
        Self::quads(if cfg!(target_endian = "little") { [a, zero, b, zero] } else { [zero, a, zero, b] })
    }

    /// Deals the words out to the runs of 128 bits, as x86 zips each run apart.
    #[inline(always)]
    fn dealt(self) -> Self {
        let simd = self.0.simd;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => {
                    let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
                    Self::from_native(simd, _mm512_permutexvar_epi32(order, self.native()))
                },
                avx2 => {
                    let order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
                    Self::from_native(simd, _mm256_permutevar8x32_epi32(self.native(), order))
                },
                neon => self,
                simd128 => self,
                scalar => self,
            })
        }
    }

    /// Alternates the bytes of the lower halves, and of the upper halves, of each run of up to 128 bits.
    #[inline(always)]
    pub(super) fn zip_bytes(self, other: Self) -> [Self; 2] {
        let (simd, a, b) = (self.0.simd, self, other);
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => [
                    Self::from_native(simd, _mm512_unpacklo_epi8(a.native(), b.native())),
                    Self::from_native(simd, _mm512_unpackhi_epi8(a.native(), b.native())),
                ],
                avx2 => [
                    Self::from_native(simd, _mm256_unpacklo_epi8(a.native(), b.native())),
                    Self::from_native(simd, _mm256_unpackhi_epi8(a.native(), b.native())),
                ],
                neon => [
                    Self::from_native(simd, vzip1q_u8(a.native(), b.native())),
                    Self::from_native(simd, vzip2q_u8(a.native(), b.native())),
                ],
                simd128 => [
                    Self::from_native(simd, u8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a.native(), b.native())),
                    Self::from_native(simd, u8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a.native(), b.native())),
                ],
                scalar => {
                    let (a, b) = (a.native::<[u8; 4]>(), b.native::<[u8; 4]>());
                    [Self::from_native(simd, [a[0], b[0], a[1], b[1]]), Self::from_native(simd, [a[2], b[2], a[3], b[3]])]
                },
            })
        }
    }
}
