//! Moving values between lanes: transposes, and vectors made of separate runs of four.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;
use crate::base::MAX_LANES;

impl<S: Simd> F32s<S> {
    /// Transposes the square matrix whose rows are the first `S::F32_LANES` vectors.
    #[inline(always)]
    pub fn transpose(rows: &mut [Self; MAX_LANES]) {
        let quads = S::F32_LANES / 4;
        for block in &mut rows.as_chunks_mut().0[..quads] {
            *block = Self::transpose_within_quads(*block);
        }
        if quads > 1 {
            for i in 0..4 {
                let column = [rows[i], rows[4 + i], rows[8 + i], rows[12 + i]];
                [rows[i], rows[4 + i], rows[8 + i], rows[12 + i]] = Self::transpose_quads(column);
            }
        }
    }

    /// Interleaves four vectors: `[a0 b0 c0 d0 a1 b1 ...]`.
    #[inline(always)]
    pub fn weave(planes: [Self; 4]) -> [Self; 4] {
        let [a, b, c, d] = Self::transpose_within_quads(planes);
        match S::F32_LANES / 4 {
            0 => planes,
            2 => {
                let [first, third, ..] = Self::transpose_quads([a, b, a, b]);
                let [second, fourth, ..] = Self::transpose_quads([c, d, c, d]);
                [first, second, third, fourth]
            }
            _ => Self::transpose_quads([a, b, c, d]),
        }
    }

    /// The inverse of [`Self::weave`].
    #[inline(always)]
    pub fn unweave(woven @ [first, second, third, fourth]: [Self; 4]) -> [Self; 4] {
        match S::F32_LANES / 4 {
            0 => woven,
            2 => {
                let [a, b, ..] = Self::transpose_quads([first, third, first, third]);
                let [c, d, ..] = Self::transpose_quads([second, fourth, second, fourth]);
                Self::transpose_within_quads([a, b, c, d])
            }
            _ => Self::transpose_within_quads(Self::transpose_quads(woven)),
        }
    }

    /// The lanes of `self` and `other` in turn: the inverse of [`Self::unzip`].
    #[inline(always)]
    pub fn interleave(self, other: Self) -> [Self; 2] {
        const LOW: [u32; MAX_LANES] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        const HIGH: [u32; MAX_LANES] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        if const { S::F32_LANES == MAX_LANES } {
            [self.pick_with(other, &LOW), self.pick_with(other, &HIGH)]
        } else {
            let [low, high] = self.zip_within_quads(other);
            low.unzip_quads(high)
        }
    }

    /// Transposes the 4x4 matrix in each run of four lanes. Not for the scalar target.
    #[inline(always)]
    pub fn transpose_within_quads([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let ([ac_low, ac_high], [bd_low, bd_high]) = (a.zip_within_quads(c), b.zip_within_quads(d));
        let ([first, second], [third, fourth]) =
            (ac_low.zip_within_quads(bd_low), ac_high.zip_within_quads(bd_high));
        [first, second, third, fourth]
    }

    /// `[a0 b0 a1 b1]` and `[a2 b2 a3 b3]`, in each run of four lanes.
    #[inline(always)]
    fn zip_within_quads(self, other: Self) -> [Self; 2] {
        let (simd, a, b) = (self.simd, self, other);
        per_target!(S as cpu {
            avx512 => [
                Self::from_native(simd, cpu.avx512f._mm512_unpacklo_ps(a.native(), b.native())),
                Self::from_native(simd, cpu.avx512f._mm512_unpackhi_ps(a.native(), b.native())),
            ],
            avx2 => [
                Self::from_native(simd, cpu.avx._mm256_unpacklo_ps(a.native(), b.native())),
                Self::from_native(simd, cpu.avx._mm256_unpackhi_ps(a.native(), b.native())),
            ],
            neon => [
                Self::from_native(simd, cpu.neon.vzip1q_f32(a.native(), b.native())),
                Self::from_native(simd, cpu.neon.vzip2q_f32(a.native(), b.native())),
            ],
            simd128 => [
                Self::from_native(simd, u32x4_shuffle::<0, 4, 1, 5>(a.native(), b.native())),
                Self::from_native(simd, u32x4_shuffle::<2, 6, 3, 7>(a.native(), b.native())),
            ],
            scalar => [a, b],
        })
    }

    /// Transposes the square matrix whose elements are runs of four lanes, and whose rows are the
    /// first `S::F32_LANES / 4` vectors.
    #[inline(always)]
    pub fn transpose_quads([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let simd = a.simd;
        per_target!(S as cpu {
            avx512 => {
                let ab_low = cpu.avx512f._mm512_shuffle_f32x4::<0x44>(a.native(), b.native());
                let ab_high = cpu.avx512f._mm512_shuffle_f32x4::<0xee>(a.native(), b.native());
                let cd_low = cpu.avx512f._mm512_shuffle_f32x4::<0x44>(c.native(), d.native());
                let cd_high = cpu.avx512f._mm512_shuffle_f32x4::<0xee>(c.native(), d.native());
                [
                    Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0x88>(ab_low, cd_low)),
                    Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0xdd>(ab_low, cd_low)),
                    Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0x88>(ab_high, cd_high)),
                    Self::from_native(simd, cpu.avx512f._mm512_shuffle_f32x4::<0xdd>(ab_high, cd_high)),
                ]
            },
            avx2 => [
                Self::from_native(simd, cpu.avx._mm256_permute2f128_ps::<0x20>(a.native(), b.native())),
                Self::from_native(simd, cpu.avx._mm256_permute2f128_ps::<0x31>(a.native(), b.native())),
                c,
                d,
            ],
            neon => [a, b, c, d],
            simd128 => [a, b, c, d],
            scalar => [a, b, c, d],
        })
    }

    /// Reads a vector from runs of four that lie `stride` apart. One lane on the scalar target.
    ///
    /// # Safety
    /// Each run is readable.
    #[inline(always)]
    pub unsafe fn read_quads(simd: S, from: *const f32, stride: isize) -> Self {
        // SAFETY: each arm runs on its own target and reads the runs alone.
        unsafe {
            per_target!(S {
                avx512 => {
                    let low = _mm256_loadu2_m128(from.offset(stride), from);
                    let high = _mm256_loadu2_m128(from.offset(3 * stride), from.offset(2 * stride));
                    Self::from_native(simd, _mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high))
                },
                avx2 => Self::from_native(simd, _mm256_loadu2_m128(from.offset(stride), from)),
                neon => Self::read(simd, from),
                simd128 => Self::read(simd, from),
                scalar => Self::read(simd, from),
            })
        }
    }
}
