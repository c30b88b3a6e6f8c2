//! What a byte stands for, and the ways between bytes and floats in registers.
//!
//! An `i8` with its top bit flipped is a `u8` that is 128 larger. So kernels compute on `u8` alone, and
//! flip that bit, or none, as they read and write.

use pulp::Simd;

use crate::base::{Clamp, DType};
use crate::simd::{Bytes, F32s, I32s};

/// What turns bytes of `dtype` into `u8`s in the same order.
#[inline(always)]
pub(super) fn flip_of(dtype: DType) -> u8 {
    if dtype == DType::I8 { 0x80 } else { 0 }
}

/// A byte `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The distance between neighbouring values.
    pub scale: f32,
    /// The byte that stands for 0, once it is flipped.
    pub zero_point: u8,
    /// 0x80 for `i8`, and 0 for `u8`.
    pub flip: u8,
}

impl Quantization {
    /// That of `u8`s that stand for themselves, and of anything but bytes.
    pub const UNIT: Self = Self { scale: 1.0, zero_point: 0, flip: 0 };

    /// For bytes of `dtype`, whose zero point has the bits `stored_zero_point`.
    #[inline]
    pub fn new(dtype: DType, scale: f32, stored_zero_point: u8) -> Self {
        let flip = flip_of(dtype);
        Self { scale, zero_point: stored_zero_point ^ flip, flip }
    }

    /// The bits of the zero point in memory.
    #[inline(always)]
    pub fn stored_zero_point(self) -> u8 {
        self.zero_point ^ self.flip
    }

    /// `q - zero_point` for each byte, in their order.
    #[inline(always)]
    pub(crate) fn steps<S: Simd>(self, simd: S, stored: Bytes<S>) -> [F32s<S>; 4] {
        let zero_point = I32s::splat(simd, self.zero_point.into());
        let [a, b, c, d] = stored.xor(Bytes::splat(simd, self.flip)).widened();
        [
            (a - zero_point).to_f32(),
            (b - zero_point).to_f32(),
            (c - zero_point).to_f32(),
            (d - zero_point).to_f32(),
        ]
    }
}

/// Rounds numbers of steps to the bytes of a [`Quantization`], within some bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rounding {
    /// Counted from the zero point. It is applied before rounding, which it keeps from overflowing.
    highest: f32,
    highest_byte: u8,
    lowest: u8,
    zero_point: u8,
    flip: u8,
}

impl Rounding {
    /// `clamp` bounds the numbers that the bytes stand for.
    #[inline]
    pub fn new(Quantization { scale, zero_point, flip }: Quantization, clamp: Clamp) -> Self {
        let byte = |bound: f32| ((bound / scale).round_ties_even() + f32::from(zero_point)) as u8;
        let highest = byte(clamp.max);
        let lowest = byte(clamp.min).min(highest);
        Self {
            highest: f32::from(highest) - f32::from(zero_point),
            highest_byte: highest,
            lowest,
            zero_point,
            flip,
        }
    }

    /// Whether the bounds are only those of a byte.
    #[inline]
    pub fn only_saturates(self) -> bool {
        self.lowest == 0 && self.highest + f32::from(self.zero_point) == 255.0
    }

    /// [`Self::bytes`] if it [only saturates](Self::only_saturates), for values below 2^31.
    #[inline(always)]
    pub fn saturated_bytes<S: Simd>(self, [a, b, c, d]: [F32s<S>; 4]) -> Bytes<S> {
        let steps = [I32s::nearest(a), I32s::nearest(b), I32s::nearest(c), I32s::nearest(d)];
        Bytes::saturating(steps, self.zero_point).xor(Bytes::splat(a.simd, self.flip))
    }

    /// The stored bytes for four vectors of `value / scale`, none of which is NaN. Ties go to even.
    #[inline(always)]
    pub fn bytes<S: Simd>(self, values: [F32s<S>; 4]) -> Bytes<S> {
        self.stored(Bytes::saturating(self.nearest(values), self.zero_point))
    }

    /// [`Self::bytes`], where each vector fills one place of every lane.
    #[inline(always)]
    pub fn bytes_by_place<S: Simd>(self, values: [F32s<S>; 4]) -> Bytes<S> {
        self.stored(Bytes::saturating_by_place(self.nearest(values), self.zero_point))
    }

    #[inline(always)]
    fn nearest<S: Simd>(self, [a, b, c, d]: [F32s<S>; 4]) -> [I32s<S>; 4] {
        let highest = self.highest;
        [
            I32s::nearest(a.at_most(highest)),
            I32s::nearest(b.at_most(highest)),
            I32s::nearest(c.at_most(highest)),
            I32s::nearest(d.at_most(highest)),
        ]
    }

    #[inline(always)]
    fn stored<S: Simd>(self, bytes: Bytes<S>) -> Bytes<S> {
        let simd = bytes.words().simd();
        bytes.max(Bytes::splat(simd, self.lowest)).xor(Bytes::splat(simd, self.flip))
    }

    /// [`Self::bytes`] for values below 2^31, which can wait for their upper bound until they are one vector.
    #[inline(always)]
    pub fn bytes_of_small<S: Simd>(self, [a, b, c, d]: [F32s<S>; 4]) -> Bytes<S> {
        let simd = a.simd;
        let steps = [I32s::nearest(a), I32s::nearest(b), I32s::nearest(c), I32s::nearest(d)];
        let bytes = Bytes::saturating(steps, self.zero_point).max(Bytes::splat(simd, self.lowest));
        bytes.min(Bytes::splat(simd, self.highest_byte)).xor(Bytes::splat(simd, self.flip))
    }
}
