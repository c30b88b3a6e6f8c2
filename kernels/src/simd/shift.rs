//! Sliding a vector over its neighbour, in place of a load that would straddle two cache lines.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;

impl<S: Simd> F32s<S> {
    /// The last `N` lanes of `before`, and then those of `self`. `N` is 1 or 4. Not for the scalar target.
    #[inline(always)]
    #[allow(unused_unsafe, unused_variables)]
    pub fn after<const N: usize>(self, before: Self) -> Self {
        let simd = self.simd;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, match N {
                    1 => _mm512_alignr_epi32::<15>(self.native(), before.native()),
                    _ => _mm512_alignr_epi32::<12>(self.native(), before.native()),
                }),
                avx2 => {
                    let quads = _mm256_permute2x128_si256::<0x21>(before.native(), self.native());
                    Self::from_native(simd, if N == 1 { _mm256_alignr_epi8::<12>(self.native(), quads) } else { quads })
                },
                neon => if N == 1 { Self::from_native(simd, vextq_f32::<3>(before.native(), self.native())) } else { before },
                scalar => before,
            })
        }
    }

    /// Whether [`Self::towards`] exists. With narrower vectors, enough loads stay within a line.
    pub const SHIFTS: bool = S::F32_LANES == 16;

    /// The vector that starts `N` elements after `self`, given the one that starts four after it.
    #[inline(always)]
    #[allow(unused_variables)]
    pub fn towards<const N: usize>(self, next: Self) -> Self {
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        if Self::SHIFTS {
            let (low, high) = (self.native(), next.native());
            // SAFETY: only AVX-512 has sixteen lanes.
            return Self::from_native(self.simd, unsafe {
                match N {
                    0 => low,
                    1 => _mm512_alignr_epi8::<4>(high, low),
                    2 => _mm512_alignr_epi8::<8>(high, low),
                    _ => _mm512_alignr_epi8::<12>(high, low),
                }
            });
        }
        unreachable!()
    }
}
