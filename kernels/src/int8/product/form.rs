//! How a target's products take their inputs.

use pulp::Simd;

use super::WORD;
use crate::base::MAX_VECTOR_BYTES;
use crate::int8::Quantization;
use crate::simd::{Bytes, Extension, I32s, Target, dot_products_take_signed_inputs};

/// What a word of inputs holds. Weights are `i8` in memory either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Four bytes, for dot products.
    Bytes,
    /// Two `i16`s.
    Pairs,
}

impl Form {
    /// The bytes after a copy in any form that the last stores of [`Self::convert`], and the last word, may reach.
    pub const SLACK: usize = 2 * MAX_VECTOR_BYTES;

    #[inline]
    pub fn of(target: Target) -> Self {
        if target.has(Extension::DotProduct) { Self::Bytes } else { Self::Pairs }
    }

    /// The bytes that one input takes.
    #[inline(always)]
    pub const fn input_size(self) -> usize {
        if matches!(self, Self::Bytes) { 1 } else { 2 }
    }

    /// The inputs in a word, and so the weights of a column in one step.
    #[inline(always)]
    pub const fn per_step(self) -> usize {
        WORD / self.input_size()
    }

    /// Roughly the time for a vector of sums of so many `steps`, and for finishing it.
    #[inline]
    pub fn cycles(self, steps: usize) -> f32 {
        let per_step = if self == Self::Bytes { 0.5 } else { 1.0 };
        per_step * steps as f32 + 4.0
    }

    /// How much less than its `u8` an input counts in a product. As a byte, it has that bit flipped.
    #[inline(always)]
    pub const fn shift(self) -> u8 {
        if matches!(self, Self::Bytes) && dot_products_take_signed_inputs() { 0x80 } else { 0 }
    }

    /// What the zero point of `input` counts in a product.
    #[inline(always)]
    pub fn zero_point(self, input: Quantization) -> i32 {
        i32::from(input.zero_point) - i32::from(self.shift())
    }

    /// Whether bytes of `input` are in this form as they lie.
    #[inline(always)]
    pub fn is_that_of(self, input: Quantization) -> bool {
        self == Self::Bytes && input.flip == self.shift()
    }

    /// Brings `len` bytes of a tensor whose [`Quantization`] has `flip` into this form.
    ///
    /// # Safety
    /// `from` is readable for `len` bytes, and `to` is writable for as many inputs and two vectors more.
    #[inline(always)]
    pub unsafe fn convert<S: Simd>(self, simd: S, from: *const u8, flip: u8, to: *mut u8, len: usize) {
        let (flip, whole) = (Bytes::splat(simd, flip ^ self.shift()), len - len % Bytes::<S>::LEN);
        // SAFETY: the reads add up to `len` bytes, and only the last write passes the end.
        unsafe {
            for at in (0..whole).step_by(Bytes::<S>::LEN) {
                self.write(Bytes::read(simd, from.add(at)).xor(flip), to.add(at * self.input_size()));
            }
            if whole < len {
                let rest = Bytes::read_partial(simd, from.add(whole), len - whole);
                self.write(rest.xor(flip), to.add(whole * self.input_size()));
            }
        }
    }

    /// # Safety
    /// `to` is writable for as many inputs as there are `bytes`.
    #[inline(always)]
    pub unsafe fn write<S: Simd>(self, bytes: Bytes<S>, to: *mut u8) {
        // SAFETY: `to` has room for as many inputs as there are bytes.
        unsafe {
            if self == Self::Bytes {
                return bytes.write(to);
            }
            let [low, high] = bytes.to_pairs();
            low.write(to.cast());
            high.write(to.add(Bytes::<S>::LEN).cast());
        }
    }

    /// Adds to each lane the products of its word of `inputs` with its `weights`, which are in the same form.
    ///
    /// # Safety
    /// If `DOT`, the CPU has dot products, and they are enabled.
    #[inline(always)]
    pub unsafe fn add_products<S: Simd, const DOT: bool>(
        sums: I32s<S>,
        inputs: I32s<S>,
        weights: I32s<S>,
    ) -> I32s<S> {
        if const { DOT } {
            // SAFETY: the caller vouches for the extension.
            unsafe { sums.add_byte_products(Bytes::from_words(inputs), Bytes::from_words(weights)) }
        } else {
            sums.add_pair_products(inputs, weights)
        }
    }
}
