//! A vector of bytes as segments of 16, within which every vector target can shuffle. Not for the scalar target.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
#[allow(unused_imports)]
use super::memory::{first_lanes, read_prefix};
use super::{Bytes, F32s, Vector, unrolled};

/// The bytes in a segment.
pub(crate) const SEGMENT: usize = 16;
/// The index with which [`Bytes::pick_within_segments`] takes nothing.
pub(crate) const NO_BYTE: u8 = 0x80;

impl<S: Simd> Bytes<S> {
    /// Reads each segment from the `place` of its index.
    ///
    /// # Safety
    /// A segment is readable at each place.
    #[inline(always)]
    pub unsafe fn read_segments(simd: S, place: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: each arm runs on its own target and reads the segments alone.
        unsafe {
            per_target!(S {
                avx512 => {
                    let mut all = _mm512_castsi128_si512(_mm_loadu_si128(place(0).cast()));
                    all = _mm512_inserti32x4::<1>(all, _mm_loadu_si128(place(1).cast()));
                    all = _mm512_inserti32x4::<2>(all, _mm_loadu_si128(place(2).cast()));
                    Self::from_native(simd, _mm512_inserti32x4::<3>(all, _mm_loadu_si128(place(3).cast())))
                },
                avx2 => Self::from_native(simd, _mm256_loadu2_m128i(place(1).cast(), place(0).cast())),
                neon => Self::read(simd, place(0)),
                simd128 => Self::read(simd, place(0)),
                scalar => Self::read(simd, place(0)),
            })
        }
    }

    /// Writes each segment to the `place` of its index.
    ///
    /// # Safety
    /// A segment is writable at each place.
    #[inline(always)]
    pub unsafe fn write_segments(self, place: impl Fn(usize) -> *mut u8) {
        // SAFETY: each arm runs on its own target and writes the segments alone.
        unsafe {
            per_target!(S {
                avx512 => {
                    _mm_storeu_si128(place(0).cast(), _mm512_castsi512_si128(self.native()));
                    _mm_storeu_si128(place(1).cast(), _mm512_extracti32x4_epi32::<1>(self.native()));
                    _mm_storeu_si128(place(2).cast(), _mm512_extracti32x4_epi32::<2>(self.native()));
                    _mm_storeu_si128(place(3).cast(), _mm512_extracti32x4_epi32::<3>(self.native()));
                },
                avx2 => _mm256_storeu2_m128i(place(1).cast(), place(0).cast(), self.native()),
                neon => self.write(place(0)),
                simd128 => self.write(place(0)),
                scalar => self.write(place(0)),
            })
        }
    }

    /// [`Self::read_partial`] within the first segment. A masked load that straddles two cache lines is slow even
    /// in bytes that it leaves out, so this takes a shorter vector.
    ///
    /// # Safety
    /// `len` is from 1 to [`SEGMENT`], and `from` is readable for that many bytes.
    #[inline(always)]
    pub unsafe fn read_within_segment(simd: S, from: *const u8, len: usize) -> Self {
        debug_assert!((1..=SEGMENT).contains(&len));
        // SAFETY: each arm runs on its own target and reads `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => {
                    let segment = _mm_maskz_loadu_epi8(first_lanes(len), from.cast());
                    Self::from_native(simd, _mm512_zextsi128_si512(segment))
                },
                avx2 => Self::from_native(simd, _mm256_zextsi128_si256(bytemuck::cast(read_few(from, len)))),
                neon => Self::from_native(simd, read_few(from, len)),
                simd128 => Self::from_native(simd, read_few(from, len)),
                scalar => Self::read_partial(simd, from, len),
            })
        }
    }

    /// The store that matches [`Self::read_within_segment`].
    ///
    /// # Safety
    /// `len` is from 1 to [`SEGMENT`], and `to` is writable for that many bytes.
    #[inline(always)]
    pub unsafe fn write_within_segment(self, to: *mut u8, len: usize) {
        debug_assert!((1..=SEGMENT).contains(&len));
        // SAFETY: each arm runs on its own target and writes `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => _mm_mask_storeu_epi8(to.cast(), first_lanes(len), _mm512_castsi512_si128(self.native())),
                avx2 => self.write_partial(to, len),
                neon => self.write_partial(to, len),
                simd128 => self.write_partial(to, len),
                scalar => self.write_partial(to, len),
            })
        }
    }

    /// Transposes the square matrix that lies in each segment of `rows`. Each round rotates the eight bits
    /// of a byte's row and column by one.
    #[inline(always)]
    pub fn transpose_within_segments(rows: [Self; SEGMENT]) -> [Self; SEGMENT] {
        Self::zip_halves(Self::zip_halves(Self::zip_halves(Self::zip_halves(rows))))
    }

    #[inline(always)]
    fn zip_halves(rows: [Self; SEGMENT]) -> [Self; SEGMENT] {
        let mut zipped = rows;
        unrolled!(I < 8, {
            [zipped[2 * I], zipped[2 * I + 1]] = rows[I].zip_bytes(rows[SEGMENT / 2 + I]);
        });
        zipped
    }

    /// In each segment, byte `i` is byte `indices[source][i]` of the one source where that is not [`NO_BYTE`].
    #[inline(always)]
    pub fn pick_within_segments<const N: usize>(sources: [Self; N], indices: &[[u8; SEGMENT]; N]) -> Self {
        let simd = sources[0].0.simd;
        let mut picked = F32s::zero(simd);
        for i in 0..N {
            // SAFETY: the indices fill a segment, and each arm runs on its own target.
            picked = picked.or_bits(unsafe {
                let (source, indices) = (sources[i], Self::read_segments(simd, |_| indices[i].as_ptr()));
                per_target!(S {
                    avx512 => F32s::from_native(simd, _mm512_shuffle_epi8(source.native(), indices.native())),
                    avx2 => F32s::from_native(simd, _mm256_shuffle_epi8(source.native(), indices.native())),
                    neon => F32s::from_native(simd, vqtbl1q_u8(source.native(), indices.native())),
                    simd128 => F32s::from_native(simd, u8x16_swizzle(source.native(), indices.native())),
                    scalar => source.0,
                })
            });
        }
        Self(picked)
    }
}

/// Reads up to a segment into the low end of an integer. A vector that is loaded from pieces on the stack
/// would wait for them to reach the cache.
///
/// # Safety
/// `len` is from 1 to [`SEGMENT`], and `from` is readable for that many bytes.
#[inline(always)]
#[allow(dead_code, reason = "not every target uses it")]
unsafe fn read_few(from: *const u8, len: usize) -> u128 {
    // SAFETY: each read ends at or before `len`.
    unsafe {
        match len {
            SEGMENT => from.cast::<u128>().read_unaligned(),
            _ => read_prefix(from, len & !1) | u128::from(from.add(len - 1).read()) << (8 * (len - 1)),
        }
    }
}
