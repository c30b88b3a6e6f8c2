//! A vector of bytes, and the ways between it and vectors of `i32`.

use bytemuck::Pod;
use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Capable, F32s, I32s, Vector};
use crate::base::MAX_LANES;

/// One register of `u8`s: four for each lane of an [`F32s`], on the scalar target too.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes<S: Simd>(pub(super) F32s<S>);

impl<S: Simd> Bytes<S> {
    pub const LEN: usize = 4 * S::F32_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: u8) -> Self {
        Self::from_words(I32s::splat(simd, i32::from_ne_bytes([value; 4])))
    }

    /// The same bits.
    #[inline(always)]
    pub fn from_words(words: I32s<S>) -> Self {
        Self(words.0)
    }

    /// The same bits.
    #[inline(always)]
    pub fn words(self) -> I32s<S> {
        I32s(self.0)
    }

    #[inline(always)]
    pub(super) fn from_native(simd: S, register: impl Pod) -> Self {
        Self(F32s::from_native(simd, register))
    }

    #[inline(always)]
    pub(super) fn native<R: Pod>(self) -> R {
        self.0.native()
    }

    /// # Safety
    /// `from` is readable for [`Self::LEN`] bytes.
    #[inline(always)]
    pub unsafe fn read(simd: S, from: *const u8) -> Self {
        // SAFETY: a vector of words has that many bytes.
        Self::from_words(unsafe { I32s::read(simd, from.cast()) })
    }

    /// # Safety
    /// `to` is writable for [`Self::LEN`] bytes.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut u8) {
        // SAFETY: a vector of words has that many bytes.
        unsafe { self.words().write(to.cast()) }
    }

    /// Reads the first `len` bytes and zeroes the others.
    ///
    /// # Safety
    /// `len` is from 1 to [`Self::LEN`], and `from` is readable for that many bytes.
    #[inline(always)]
    pub unsafe fn read_partial(simd: S, from: *const u8, len: usize) -> Self {
        debug_assert!((1..=Self::LEN).contains(&len));
        // SAFETY: each arm reads `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_maskz_loadu_epi8(u64::MAX >> (64 - len), from.cast())),
                // A wide load waits for the narrow stores that it is made of.
                avx2 => if len < Self::LEN && len.is_multiple_of(4) {
                    Self::from_words(I32s::read_partial(simd, from.cast(), len / 4))
                } else {
                    Self::read_through_stack(simd, from, len)
                },
                neon => Self::read_through_stack(simd, from, len),
                simd128 => Self::read_through_stack(simd, from, len),
                scalar => Self::read_through_stack(simd, from, len),
            })
        }
    }

    /// Writes the first `len` bytes.
    ///
    /// # Safety
    /// `len` is from 1 to [`Self::LEN`], and `to` is writable for that many bytes.
    #[inline(always)]
    pub unsafe fn write_partial(self, to: *mut u8, len: usize) {
        debug_assert!((1..=Self::LEN).contains(&len));
        // SAFETY: each arm writes `len` bytes.
        unsafe {
            per_target!(S {
                avx512 => _mm512_mask_storeu_epi8(to.cast(), u64::MAX >> (64 - len), self.native()),
                avx2 => self.write_through_stack(to, len),
                neon => self.write_through_stack(to, len),
                simd128 => self.write_through_stack(to, len),
                scalar => self.write_through_stack(to, len),
            })
        }
    }

    #[inline(always)]
    unsafe fn read_through_stack(simd: S, from: *const u8, len: usize) -> Self {
        let mut bytes = [0; 4 * MAX_LANES];
        // SAFETY: the array holds a vector, and `from` has `len` bytes.
        unsafe {
            if len == Self::LEN {
                return Self::read(simd, from);
            }
            copy_few::<S>(from, bytes.as_mut_ptr(), len);
            Self::read(simd, bytes.as_ptr())
        }
    }

    #[inline(always)]
    unsafe fn write_through_stack(self, to: *mut u8, len: usize) {
        let mut bytes = [0; 4 * MAX_LANES];
        // SAFETY: the array holds a vector, and `to` has `len` bytes.
        unsafe {
            if len == Self::LEN {
                return self.write(to);
            }
            self.write(bytes.as_mut_ptr());
            copy_few::<S>(bytes.as_ptr(), to, len);
        }
    }

    #[inline(always)]
    pub fn xor(self, other: Self) -> Self {
        Self(self.0.xor_bits(other.0))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        let simd = self.0.simd;
        if const { S::IS_SCALAR } {
            self.zip(other, u8::max)
        } else {
            Self::from_native(simd, simd.max_u8s(self.native(), other.native()))
        }
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        let simd = self.0.simd;
        if const { S::IS_SCALAR } {
            self.zip(other, u8::min)
        } else {
            Self::from_native(simd, simd.min_u8s(self.native(), other.native()))
        }
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(u8, u8) -> u8) -> Self {
        let [a, b] = [self.native::<[u8; 4]>(), other.native()];
        Self::from_native(self.0.simd, [0, 1, 2, 3].map(|at| combine(a[at], b[at])))
    }

    /// Adds `offset` to the lanes of four vectors, and saturates them to bytes, in their order.
    #[inline(always)]
    pub fn saturating(values: [I32s<S>; 4], offset: u8) -> Self {
        let (simd, quads) = (values[0].simd(), Self::saturating_in_quads(values, offset));
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => {
                    let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
                    Self::from_native(simd, _mm512_permutexvar_epi32(order, quads.native()))
                },
                avx2 => {
                    let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
                    Self::from_native(simd, _mm256_permutevar8x32_epi32(quads.native(), order))
                },
                neon => quads,
                simd128 => quads,
                scalar => quads,
            })
        }
    }

    /// [`Self::saturating`], with four lanes of each vector in turn, as x86 packs within each 128 bits.
    #[inline(always)]
    pub(super) fn saturating_in_quads([a, b, c, d]: [I32s<S>; 4], offset: u8) -> Self {
        let (simd, offset) = (a.simd(), i16::from(offset));
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => {
                    let offset = _mm512_set1_epi16(offset);
                    let low = _mm512_adds_epi16(_mm512_packs_epi32(a.native(), b.native()), offset);
                    let high = _mm512_adds_epi16(_mm512_packs_epi32(c.native(), d.native()), offset);
                    Self::from_native(simd, _mm512_packus_epi16(low, high))
                },
                avx2 => {
                    let offset = _mm256_set1_epi16(offset);
                    let low = _mm256_adds_epi16(_mm256_packs_epi32(a.native(), b.native()), offset);
                    let high = _mm256_adds_epi16(_mm256_packs_epi32(c.native(), d.native()), offset);
                    Self::from_native(simd, _mm256_packus_epi16(low, high))
                },
                neon => {
                    let offset = vdupq_n_s16(offset);
                    let low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a.native()), b.native()), offset);
                    let high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c.native()), d.native()), offset);
                    Self::from_native(simd, vqmovun_high_s16(vqmovun_s16(low), high))
                },
                simd128 => {
                    let offset = i16x8_splat(offset);
                    let low = i16x8_add_sat(i16x8_narrow_i32x4(a.native(), b.native()), offset);
                    let high = i16x8_add_sat(i16x8_narrow_i32x4(c.native(), d.native()), offset);
                    Self::from_native(simd, u8x16_narrow_i16x8(low, high))
                },
                scalar => {
                    let byte = |lane: I32s<S>| lane.native::<i32>().saturating_add(offset.into()).clamp(0, 255) as u8;
                    Self::from_native(simd, [byte(a), byte(b), byte(c), byte(d)])
                },
            })
        }
    }

    /// The bytes as four vectors of numbers from 0 to 255, in their order.
    #[inline(always)]
    pub fn widened(self) -> [I32s<S>; 4] {
        let mut bytes = [0; 4 * MAX_LANES];
        // SAFETY: the array holds a vector. The compiler keeps it in registers.
        unsafe {
            self.write(bytes.as_mut_ptr());
            let (simd, from) = (self.0.simd, bytes.as_ptr());
            [
                I32s::read_bytes(simd, from),
                I32s::read_bytes(simd, from.add(S::F32_LANES)),
                I32s::read_bytes(simd, from.add(2 * S::F32_LANES)),
                I32s::read_bytes(simd, from.add(3 * S::F32_LANES)),
            ]
        }
    }
}

impl<S: Simd> I32s<S> {
    /// Reads a `u8` for each lane.
    ///
    /// # Safety
    /// `from` is readable for that many bytes.
    #[inline(always)]
    pub unsafe fn read_bytes(simd: S, from: *const u8) -> Self {
        // SAFETY: each arm runs on its own target and reads a byte for each lane.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast()))),
                avx2 => Self::from_native(simd, _mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast()))),
                neon => {
                    let bytes = vreinterpret_u8_u32(vdup_n_u32(from.cast::<u32>().read_unaligned()));
                    Self::from_native(simd, vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
                },
                simd128 => Self::from_native(simd, u32x4_extend_low_u16x8(u16x8_extend_low_u8x16(v128_load32_zero(from.cast())))),
                scalar => Self::splat(simd, from.read().into()),
            })
        }
    }
}

/// Copies less than a vector, without a call of `memcpy`.
///
/// # Safety
/// Both sides have `len` bytes, and do not overlap.
#[inline(always)]
unsafe fn copy_few<S: Simd>(from: *const u8, to: *mut u8, len: usize) {
    debug_assert!(!S::CAPABILITIES.cheap_masks && len < 32);
    let mut done = 0;
    for piece in [16, 8, 4, 2, 1] {
        if piece < Bytes::<S>::LEN && len & piece != 0 {
            // SAFETY: the pieces add up to `len`.
            unsafe { std::ptr::copy_nonoverlapping(from.add(done), to.add(done), piece) };
            done += piece;
        }
    }
}
