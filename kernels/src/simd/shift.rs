//! Sliding a vector over its neighbour, in place of a load that would straddle two cache lines.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Capable, F32s};

impl<S: Simd> F32s<S> {
    /// The last `N` lanes of `before`, and then those of `self`. `N` is 1 or 4. Not for the scalar target.
    #[inline(always)]
    pub fn after<const N: usize>(self, before: Self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, match N {
                1 => cpu.avx512f._mm512_alignr_epi32::<15>(self.native(), before.native()),
                _ => cpu.avx512f._mm512_alignr_epi32::<12>(self.native(), before.native()),
            }),
            avx2 => {
                let quads = cpu.avx2._mm256_permute2x128_si256::<0x21>(before.native(), self.native());
                Self::from_native(simd, if N == 1 { cpu.avx2._mm256_alignr_epi8::<12>(self.native(), quads) } else { quads })
            },
            neon => if N == 1 { Self::from_native(simd, cpu.neon.vextq_f32::<3>(before.native(), self.native())) } else { before },
            simd128 => if N == 1 { before.towards::<3>(self) } else { before },
            scalar => before,
        })
    }

    /// Whether [`Self::towards`] is faster than a load.
    pub const SHIFTS: bool = S::CAPABILITIES.line_wide;

    /// The vector that starts `N` elements after `self`, given the one that starts four after it.
    /// `N` is below 4. Not for the scalar target.
    #[inline(always)]
    pub fn towards<const N: usize>(self, next: Self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, match N {
                0 => self.native(),
                1 => cpu.avx512bw._mm512_alignr_epi8::<4>(next.native(), self.native()),
                2 => cpu.avx512bw._mm512_alignr_epi8::<8>(next.native(), self.native()),
                _ => cpu.avx512bw._mm512_alignr_epi8::<12>(next.native(), self.native()),
            }),
            avx2 => Self::from_native(simd, match N {
                0 => self.native(),
                1 => cpu.avx2._mm256_alignr_epi8::<4>(next.native(), self.native()),
                2 => cpu.avx2._mm256_alignr_epi8::<8>(next.native(), self.native()),
                _ => cpu.avx2._mm256_alignr_epi8::<12>(next.native(), self.native()),
            }),
            neon => next.delayed(self, 4 - N),
            simd128 => Self::from_native(simd, match N {
                0 => self.native(),
                1 => u32x4_shuffle::<1, 2, 3, 4>(self.native(), next.native()),
                2 => u32x4_shuffle::<2, 3, 4, 5>(self.native(), next.native()),
                _ => u32x4_shuffle::<3, 4, 5, 6>(self.native(), next.native()),
            }),
            scalar => next,
        })
    }
}
