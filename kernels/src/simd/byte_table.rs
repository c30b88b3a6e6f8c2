//! Looking bytes up in a table of 256, with shuffles that reach 16 entries each.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::Simd;

use super::Bytes;
#[allow(unused_imports)]
use super::arch::*;
use crate::base::MAX_VECTOR_BYTES;

/// A table in the form that the target's shuffles take.
pub(crate) struct ByteTable<'a, S: Simd> {
    entries: &'a [u8; 256],
    /// Each has 16 entries, repeated across the vector.
    parts: [Bytes<S>; 16],
}

impl<'a, S: Simd> ByteTable<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, entries: &'a [u8; 256]) -> Self {
        let mut parts = [Bytes::splat(simd, 0); 16];
        for (part, entries) in parts.iter_mut().zip(entries.as_chunks::<16>().0) {
            let repeated = [*entries; MAX_VECTOR_BYTES / 16];
            // SAFETY: the array holds a vector.
            *part = unsafe { Bytes::read(simd, repeated.as_ptr().cast()) };
        }
        // A shuffle of x86 gives 0 only for a negative index. So a byte meets every part of its half up to its own,
        // and each part cancels the one before.
        if cfg!(target_arch = "x86_64") {
            for at in (1..16).rev().filter(|&at| at != 8) {
                parts[at] = parts[at].xor(parts[at - 1]);
            }
        }
        Self { entries, parts }
    }

    /// The entry of each byte.
    #[inline(always)]
    pub fn of(&self, bytes: Bytes<S>) -> Bytes<S> {
        let (simd, parts) = (bytes.words().simd(), &self.parts);
        let _ = parts;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => {
                    let mut index = _mm512_and_si512(bytes.native(), _mm512_set1_epi8(0x7f));
                    let [mut low, mut high] = [_mm512_setzero_si512(); 2];
                    for at in 0..8 {
                        low = _mm512_xor_si512(low, _mm512_shuffle_epi8(parts[at].native(), index));
                        high = _mm512_xor_si512(high, _mm512_shuffle_epi8(parts[8 + at].native(), index));
                        index = _mm512_sub_epi8(index, _mm512_set1_epi8(16));
                    }
                    Bytes::from_native(simd, _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes.native()), low, high))
                },
                avx2 => {
                    let mut index = _mm256_and_si256(bytes.native(), _mm256_set1_epi8(0x7f));
                    let [mut low, mut high] = [_mm256_setzero_si256(); 2];
                    for at in 0..8 {
                        low = _mm256_xor_si256(low, _mm256_shuffle_epi8(parts[at].native(), index));
                        high = _mm256_xor_si256(high, _mm256_shuffle_epi8(parts[8 + at].native(), index));
                        index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
                    }
                    Bytes::from_native(simd, _mm256_blendv_epi8(low, high, bytes.native()))
                },
                neon => {
                    let (mut index, mut found) = (bytes.native(), vdupq_n_u8(0));
                    for [a, b, c, d] in parts.as_chunks::<4>().0 {
                        found = vqtbx4q_u8(found, uint8x16x4_t(a.native(), b.native(), c.native(), d.native()), index);
                        index = vsubq_u8(index, vdupq_n_u8(64));
                    }
                    Bytes::from_native(simd, found)
                },
                simd128 => {
                    let (mut index, mut found) = (bytes.native(), u8x16_splat(0));
                    for part in parts {
                        found = v128_or(found, u8x16_swizzle(part.native(), index));
                        index = u8x16_sub(index, u8x16_splat(16));
                    }
                    Bytes::from_native(simd, found)
                },
                scalar => Bytes::from_native(simd, bytes.native::<[u8; 4]>().map(|byte| self.entries[usize::from(byte)])),
            })
        }
    }
}
