//! Bytes by their place in a lane. Masks and shifts part them, which is cheaper than widening them in order.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Bytes, F32s, I32s, Vector};

impl<S: Simd> I32s<S> {
    #[inline(always)]
    fn masked(self, mask: u32) -> Self {
        Self(self.0.and_bits(Self::splat(self.simd(), mask as i32).0))
    }

    /// Zeros enter at the top.
    #[inline(always)]
    fn shifted_down(self, bits: u32) -> Self {
        Self(self.0.shift_right(bits))
    }

    /// The lower and the upper 16 bits of each lane.
    #[inline(always)]
    pub fn halves(self) -> [Self; 2] {
        [self.masked(0xffff), self.shifted_down(16)]
    }
}

impl<S: Simd> Bytes<S> {
    /// Places 0 and 2, and places 1 and 3, in the [halves](I32s::halves) of their lanes.
    #[inline(always)]
    pub fn even_and_odd_places(self) -> [I32s<S>; 2] {
        [self.words().masked(0x00ff_00ff), self.words().shifted_down(8).masked(0x00ff_00ff)]
    }

    /// `(byte ^ flip) - zero` for each of the four places.
    #[inline(always)]
    pub fn numbers_by_place(self, flip: u8, zero: u8) -> [F32s<S>; 4] {
        let (lower, upper) = (self.words(), self.words().shifted_down(16));
        [
            number::<S, 0>(lower, flip, zero),
            number::<S, 8>(lower, flip, zero),
            number::<S, 0>(upper, flip, zero),
            number::<S, 8>(upper, flip, zero),
        ]
    }

    /// [`Self::saturating`], where each vector fills one place of every lane.
    #[inline(always)]
    pub fn saturating_by_place(values: [I32s<S>; 4], offset: u8) -> Self {
        let (simd, quads) = (values[0].simd(), Self::saturating_in_quads(values, offset));
        let transposed = [0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_shuffle_epi8(quads.native(), bytemuck::cast([transposed; 4]))),
                avx2 => Self::from_native(simd, _mm256_shuffle_epi8(quads.native(), bytemuck::cast([transposed; 2]))),
                neon => Self::from_native(simd, vqtbl1q_u8(quads.native(), bytemuck::cast(transposed))),
                simd128 => Self::from_native(simd, u8x16_swizzle(quads.native(), bytemuck::cast(transposed))),
                scalar => quads,
            })
        }
    }
}

/// Converts the byte at `BIT` by setting it into a float whose mantissa counts ones from that bit on.
#[inline(always)]
fn number<S: Simd, const BIT: u32>(words: I32s<S>, flip: u8, zero: u8) -> F32s<S> {
    let base = (1 << (23 - BIT)) as f32;
    let bits = I32s::splat(words.simd(), (base.to_bits() | u32::from(flip) << BIT) as i32);
    words.masked(0xff << BIT).0.xor_bits(bits.0) - (base + f32::from(zero))
}
