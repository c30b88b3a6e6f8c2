//! Picking lanes: every other one, any by index, and a prefix from memory.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{F32s, Vector};
use crate::base::{Float, MAX_LANES};

impl<S: Simd> F32s<S> {
    /// The even lanes of `self` and then of `other`, and likewise the odd ones.
    #[inline(always)]
    pub fn unzip(self, other: Self) -> [Self; 2] {
        let (simd, a, b) = (self.simd, self, other);
        per_target!(S as cpu {
            avx512 => {
                let even = cpu.avx512f._mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
                let odd = cpu.avx512f._mm512_add_epi32(even, cpu.avx512f._mm512_set1_epi32(1));
                [
                    Self::from_native(simd, cpu.avx512f._mm512_permutex2var_ps(a.native(), even, b.native())),
                    Self::from_native(simd, cpu.avx512f._mm512_permutex2var_ps(a.native(), odd, b.native())),
                ]
            },
            avx2 => {
                let [low, high] = a.unzip_quads(b);
                [
                    Self::from_native(simd, cpu.avx._mm256_shuffle_ps::<0x88>(low.native(), high.native())),
                    Self::from_native(simd, cpu.avx._mm256_shuffle_ps::<0xdd>(low.native(), high.native())),
                ]
            },
            neon => [
                Self::from_native(simd, cpu.neon.vuzp1q_f32(a.native(), b.native())),
                Self::from_native(simd, cpu.neon.vuzp2q_f32(a.native(), b.native())),
            ],
            simd128 => [
                Self::from_native(simd, u32x4_shuffle::<0, 2, 4, 6>(a.native(), b.native())),
                Self::from_native(simd, u32x4_shuffle::<1, 3, 5, 7>(a.native(), b.native())),
            ],
            scalar => [a, b],
        })
    }

    /// [`Self::unzip`] for runs of four lanes. Not for the scalar target.
    #[inline(always)]
    pub fn unzip_quads(self, other: Self) -> [Self; 2] {
        let (simd, a, b) = (self.simd, self, other);
        per_target!(S as cpu {
            avx512 => [
                Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0x88>(a.native(), b.native())),
                Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0xdd>(a.native(), b.native())),
            ],
            avx2 => [
                Self::from_native(simd, cpu.avx._mm256_permute2f128_ps::<0x20>(a.native(), b.native())),
                Self::from_native(simd, cpu.avx._mm256_permute2f128_ps::<0x31>(a.native(), b.native())),
            ],
            neon => [a, b],
            simd128 => [a, b],
            scalar => [a, b],
        })
    }

    /// The low halves of `self` and `other`, and likewise the high ones. Not for the scalar target.
    #[inline(always)]
    pub fn unzip_halves(self, other: Self) -> [Self; 2] {
        let (simd, a, b) = (self.simd, self, other);
        per_target!(S as cpu {
            avx512 => [
                Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0x44>(a.native(), b.native())),
                Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0xee>(a.native(), b.native())),
            ],
            avx2 => a.unzip_quads(b),
            neon => [
                Self::from_native(simd, cpu.neon.vuzp1q_f64(a.native(), b.native())),
                Self::from_native(simd, cpu.neon.vuzp2q_f64(a.native(), b.native())),
            ],
            simd128 => [
                Self::from_native(simd, u64x2_shuffle::<0, 2>(a.native(), b.native())),
                Self::from_native(simd, u64x2_shuffle::<1, 3>(a.native(), b.native())),
            ],
            scalar => [a, b],
        })
    }

    /// Deals the lanes of consecutive vectors out to `PHASES`, a power of two: singly, or in runs of four.
    #[inline(always)]
    pub fn deal<const PHASES: usize, const QUADS: bool>(mut vectors: [Self; PHASES]) -> [Self; PHASES] {
        for _ in 0..PHASES.ilog2() {
            let before = vectors;
            for pair in 0..PHASES / 2 {
                let (a, b) = (before[2 * pair], before[2 * pair + 1]);
                [vectors[pair], vectors[PHASES / 2 + pair]] =
                    if QUADS { a.unzip_quads(b) } else { a.unzip(b) };
            }
        }
        vectors
    }

    /// The last `by` lanes of `previous`, and then the first of `self`. `by` is at most the lane count.
    #[inline(always)]
    pub fn delayed(self, previous: Self, by: usize) -> Self {
        static COUNTING: [u32; 2 * MAX_LANES] = super::counting(0, 1);
        let skip = (S::F32_LANES - by).min(S::F32_LANES);
        let (simd, indices) =
            (self.simd, Self::load(self.simd, bytemuck::cast_slice::<_, f32>(&COUNTING[skip..])));
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_permutex2var_ps(previous.native(), indices.native(), self.native())),
            // The lanes that each vector gives are disjoint, so one rotation moves both.
            avx2 => self.splice(skip, previous).permute(indices),
            neon => {
                let both = uint8x16x2_t(previous.native(), self.native());
                Self::from_native(simd, cpu.neon.vqtbl2q_u8(both, indices.lanes_to_bytes().native()))
            },
            simd128 => previous.pick_with(self, COUNTING[skip..].first_chunk().expect("the table is two vectors long")),
            scalar => if by == 0 { self } else { previous },
        })
    }

    /// Lane `indices[i]` in each lane `i`. The indices are below the lane count.
    #[inline(always)]
    pub fn pick(self, indices: &[u32; MAX_LANES]) -> Self {
        self.permute(Self::load(self.simd, bytemuck::cast_slice::<_, f32>(indices)))
    }

    /// [`Self::pick`] from the lanes of `self` and then those of `next`.
    #[inline(always)]
    pub fn pick_with(self, next: Self, indices: &[u32; MAX_LANES]) -> Self {
        let (simd, indices) = (self.simd, Self::load(self.simd, bytemuck::cast_slice::<_, f32>(indices)));
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_permutex2var_ps(self.native(), indices.native(), next.native())),
            avx2 => {
                let is_next = Self::from_native(simd, cpu.avx2._mm256_slli_epi32::<28>(indices.native()));
                let (low, high) = (self.permute(indices).native(), next.permute(indices).native());
                Self::from_native(simd, cpu.avx._mm256_blendv_ps(low, high, is_next.native()))
            },
            neon => {
                let both = uint8x16x2_t(self.native(), next.native());
                Self::from_native(simd, cpu.neon.vqtbl2q_u8(both, indices.lanes_to_bytes().native()))
            },
            simd128 => {
                // An index outside a vector picks zero.
                let bytes = indices.lanes_to_bytes().native();
                let from_next = u8x16_swizzle(next.native(), u8x16_sub(bytes, u8x16_splat(16)));
                Self::from_native(simd, v128_or(u8x16_swizzle(self.native(), bytes), from_next))
            },
            scalar => if indices.native::<u32>() == 0 { self } else { next },
        })
    }

    /// [`Self::pick`] by the integers that the bits of `indices` spell.
    #[inline(always)]
    pub(super) fn permute(self, indices: Self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_permutexvar_ps(indices.native(), self.native())),
            avx2 => Self::from_native(simd, cpu.avx2._mm256_permutevar8x32_ps(self.native(), indices.native())),
            neon => Self::from_native(simd, cpu.neon.vqtbl1q_u8(self.native(), indices.lanes_to_bytes().native())),
            simd128 => Self::from_native(simd, u8x16_swizzle(self.native(), indices.lanes_to_bytes().native())),
            scalar => self,
        })
    }

    /// For indices of lanes, those of their bytes.
    #[inline(always)]
    #[allow(dead_code, reason = "only the 128-bit targets permute bytes")]
    fn lanes_to_bytes(self) -> Self {
        self.mul_bits(f32::from_bits(0x0404_0404)).add_bits(f32::from_bits(0x0302_0100))
    }

    /// `1 / self`, for whole numbers from 1 to 31. AVX-512 picks it from a table, as it divides slowly.
    #[inline(always)]
    pub fn reciprocal_of_count(self) -> Self {
        let (simd, one) = (self.simd, Self::splat(self.simd, 1.0));
        per_target!(S as cpu {
            avx512 => {
                let counts = cpu.avx512f._mm512_cvtepi32_ps(bytemuck::cast(const { super::counting::<16>(0, 1) }));
                let counts = Self::from_native(simd, counts);
                let (low, high, indices) = (one / counts, one / (counts + 16.0), cpu.avx512f._mm512_cvttps_epi32(self.native()));
                Self::from_native(simd, cpu.avx512f._mm512_permutex2var_ps(low.native(), indices, high.native()))
            },
            avx2 => one / self,
            neon => one / self,
            simd128 => one / self,
            scalar => one / self,
        })
    }

    /// Replaces the first `len` lanes with elements from memory.
    ///
    /// # Safety
    /// That of [`Self::read_partial`].
    #[inline(always)]
    pub unsafe fn read_over<T: Float>(self, from: *const T, len: usize) -> Self {
        let simd = self.simd;
        // SAFETY: the same `len` elements.
        let read = unsafe { Self::read_partial(simd, from, len) };
        per_target!(S as cpu {
            avx512 => {
                let mask = super::memory::first_lanes(len);
                Self::from_native(simd, cpu.avx512f._mm512_mask_mov_ps(self.native(), mask, read.native()))
            },
            avx2 => read.splice(len, self),
            neon => read.splice(len, self),
            simd128 => read.splice(len, self),
            scalar => read,
        })
    }
}
