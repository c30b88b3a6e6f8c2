//! Moving the quarters of a vector of bytes. A quarter has a byte for each lane of a vector of `i32`.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Bytes, I32s};

impl<S: Simd> Bytes<S> {
    /// A vector that starts with this one's quarters from `first` on. The rest is unspecified.
    #[inline(always)]
    pub fn skip_quarters(self, first: usize) -> Self {
        let simd = self.0.simd;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, match first {
                    0 => self.native(),
                    1 => _mm512_alignr_epi32::<4>(self.native(), self.native()),
                    2 => _mm512_alignr_epi32::<8>(self.native(), self.native()),
                    _ => _mm512_alignr_epi32::<12>(self.native(), self.native()),
                }),
                avx2 => Self::from_native(simd, match first {
                    0 => self.native(),
                    1 => _mm256_permute4x64_epi64::<0b00_11_10_01>(self.native()),
                    2 => _mm256_permute4x64_epi64::<0b01_00_11_10>(self.native()),
                    _ => _mm256_permute4x64_epi64::<0b10_01_00_11>(self.native()),
                }),
                neon => Self::from_native(simd, match first {
                    0 => self.native(),
                    1 => vextq_u8::<4>(self.native(), self.native()),
                    2 => vextq_u8::<8>(self.native(), self.native()),
                    _ => vextq_u8::<12>(self.native(), self.native()),
                }),
                simd128 => Self::from_native(simd, match first {
                    0 => self.native(),
                    1 => u32x4_shuffle::<1, 2, 3, 0>(self.native(), self.native()),
                    2 => u32x4_shuffle::<2, 3, 0, 1>(self.native(), self.native()),
                    _ => u32x4_shuffle::<3, 0, 1, 2>(self.native(), self.native()),
                }),
                scalar => {
                    let bytes = self.native::<[u8; 4]>();
                    Self::from_native(simd, [0, 1, 2, 3].map(|at| bytes[(at + first) % 4]))
                },
            })
        }
    }

    /// The bytes as two vectors of `i16`s from 0 to 255, in their order.
    #[inline(always)]
    pub fn to_pairs(self) -> [I32s<S>; 2] {
        [self.first_half_to_pairs(), self.skip_quarters(2).first_half_to_pairs()]
    }

    #[inline(always)]
    fn first_half_to_pairs(self) -> I32s<S> {
        let simd = self.0.simd;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => I32s::from_native(simd, _mm512_cvtepu8_epi16(_mm512_castsi512_si256(self.native()))),
                avx2 => I32s::from_native(simd, _mm256_cvtepu8_epi16(_mm256_castsi256_si128(self.native()))),
                neon => I32s::from_native(simd, vmovl_u8(vget_low_u8(self.native()))),
                simd128 => I32s::from_native(simd, u16x8_extend_low_u8x16(self.native())),
                scalar => I32s::from_native(simd, self.native::<[[u8; 2]; 2]>()[0].map(i16::from)),
            })
        }
    }

    /// [`Self::read_partial`] for a `len` of at most `QUARTERS`, with a load that is no wider.
    ///
    /// # Safety
    /// That of [`Self::read_partial`].
    #[inline(always)]
    pub unsafe fn read_quarters<const QUARTERS: usize>(simd: S, from: *const u8, len: usize) -> Self {
        // SAFETY: each arm runs on its own target and reads `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => {
                    let mask = u64::MAX >> (64 - len);
                    Self::from_native(simd, match QUARTERS {
                        1 => _mm512_zextsi128_si512(_mm_maskz_loadu_epi8(mask as u16, from.cast())),
                        2 => _mm512_zextsi256_si512(_mm256_maskz_loadu_epi8(mask as u32, from.cast())),
                        _ => _mm512_maskz_loadu_epi8(mask, from.cast()),
                    })
                },
                avx2 => match (QUARTERS, len) {
                    (1, 8) => Self::from_native(simd, _mm256_zextsi128_si256(_mm_loadl_epi64(from.cast()))),
                    (2, 16) => Self::from_native(simd, _mm256_zextsi128_si256(_mm_loadu_si128(from.cast()))),
                    (3, 24) => {
                        let (low, high) = (_mm_loadu_si128(from.cast()), _mm_loadl_epi64(from.add(16).cast()));
                        Self::from_native(simd, _mm256_set_m128i(high, low))
                    }
                    _ => Self::read_partial(simd, from, len),
                },
                neon => Self::read_unmasked::<QUARTERS>(simd, from, len),
                simd128 => Self::read_unmasked::<QUARTERS>(simd, from, len),
                scalar => Self::read_unmasked::<QUARTERS>(simd, from, len),
            })
        }
    }

    /// The store that matches [`Self::read_quarters`].
    ///
    /// # Safety
    /// That of [`Self::write_partial`].
    #[inline(always)]
    pub unsafe fn write_quarters<const QUARTERS: usize>(self, to: *mut u8, len: usize) {
        // SAFETY: each arm runs on its own target and writes `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => {
                    let mask = u64::MAX >> (64 - len);
                    match QUARTERS {
                        1 => _mm_mask_storeu_epi8(to.cast(), mask as u16, _mm512_castsi512_si128(self.native())),
                        2 => _mm256_mask_storeu_epi8(to.cast(), mask as u32, _mm512_castsi512_si256(self.native())),
                        _ => _mm512_mask_storeu_epi8(to.cast(), mask, self.native()),
                    }
                },
                avx2 => self.write_unmasked::<QUARTERS>(to, len),
                neon => self.write_unmasked::<QUARTERS>(to, len),
                simd128 => self.write_unmasked::<QUARTERS>(to, len),
                scalar => self.write_unmasked::<QUARTERS>(to, len),
            })
        }
    }

    /// Whole quarters have a branch of their own, in which their length is a constant.
    #[inline(always)]
    unsafe fn read_unmasked<const QUARTERS: usize>(simd: S, from: *const u8, len: usize) -> Self {
        let whole = QUARTERS * S::F32_LANES;
        // SAFETY: either branch reads `len` bytes.
        unsafe {
            if len < whole {
                Self::read_partial(simd, from, len)
            } else {
                Self::read_partial(simd, from, whole)
            }
        }
    }

    #[inline(always)]
    unsafe fn write_unmasked<const QUARTERS: usize>(self, to: *mut u8, len: usize) {
        let whole = QUARTERS * S::F32_LANES;
        // SAFETY: either branch writes `len` bytes.
        unsafe { if len < whole { self.write_partial(to, len) } else { self.write_partial(to, whole) } }
    }
}
