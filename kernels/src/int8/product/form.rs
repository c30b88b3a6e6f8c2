//! How a target's products take their inputs.

use pulp::{Simd, WithSimd};

use super::WORD;
use crate::base::MAX_VECTOR_BYTES;
use crate::int8::Quantization;
use crate::simd::{Bytes, DotKernel, Extension, I32s, Kernel, Target, dot_products_take_signed_inputs};

/// What a word of inputs holds. Weights are `i8` in memory either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Four bytes, for dot products.
    Bytes,
    /// Four bytes, for a product that would saturate if the weights were not [small](are_small).
    SmallBytes,
    /// Two `i16`s.
    Pairs,
}

impl Form {
    /// The bytes after a copy in any form that the last stores of [`Self::convert`], and the last word, may reach.
    pub const SLACK: usize = 2 * MAX_VECTOR_BYTES;

    #[inline]
    pub fn of(target: Target, has_small_weights: bool) -> Self {
        if target.has(Extension::DotProduct) {
            Self::Bytes
        } else if has_small_weights && target.capabilities().small_byte_products {
            Self::SmallBytes
        } else {
            Self::Pairs
        }
    }

    /// Whether a word holds four bytes.
    #[inline(always)]
    pub const fn has_bytes(self) -> bool {
        !matches!(self, Self::Pairs)
    }

    /// The bytes that one input takes.
    #[inline(always)]
    pub const fn input_size(self) -> usize {
        if self.has_bytes() { 1 } else { 2 }
    }

    /// The inputs in a word, and so the weights of a column in one step.
    #[inline(always)]
    pub const fn per_step(self) -> usize {
        WORD / self.input_size()
    }

    /// Roughly the time for a vector of sums of so many `steps`, and for finishing it.
    #[inline]
    pub fn cycles(self, steps: usize) -> f32 {
        let per_step = match self {
            Self::Bytes => 0.5,
            Self::SmallBytes => 1.5,
            Self::Pairs => 1.0,
        };
        per_step * steps as f32 + 4.0
    }

    /// How much less than its `u8` an input counts in a product. As a byte, it has that bit flipped.
    #[inline(always)]
    pub const fn shift(self) -> u8 {
        if self.has_bytes() && dot_products_take_signed_inputs() { 0x80 } else { 0 }
    }

    /// What the zero point of `input` counts in a product.
    #[inline(always)]
    pub fn zero_point(self, input: Quantization) -> i32 {
        i32::from(input.zero_point) - i32::from(self.shift())
    }

    /// Whether bytes of `input` are in this form as they lie.
    #[inline(always)]
    pub fn is_that_of(self, input: Quantization) -> bool {
        self.has_bytes() && input.flip == self.shift()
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
            if self.has_bytes() {
                return bytes.write(to);
            }
            let [low, high] = bytes.to_pairs();
            low.write(to.cast());
            high.write(to.add(Bytes::<S>::LEN).cast());
        }
    }
}

/// Whether layers on `target` are faster if their weights [`are_small`].
pub fn favours_small_weights(target: Target) -> bool {
    Form::of(target, true) == Form::SmallBytes
}

/// Whether two of the `weights`, which are `i8` once they are xored with `flip`, times two bytes always fit an `i16`.
/// Quantisers make such weights when they are told to reduce the range.
pub fn are_small(weights: &[u8], flip: u8) -> bool {
    let largest =
        |part: &[u8]| part.iter().fold(0, |most, weight| ((weight ^ flip) as i8).unsigned_abs().max(most));
    weights.chunks(1024).all(|part| largest(part) <= 64)
}

/// A [`Form`] that is known at compile time.
pub(crate) trait Fixed {
    const FORM: Form;
    const HAS_BYTES: bool = Self::FORM.has_bytes();

    /// Runs a `kernel` with the instructions of the form.
    ///
    /// # Safety
    /// The target of `simd` has the form.
    #[inline(always)]
    unsafe fn call<S: Simd, K: WithSimd>(simd: S, kernel: K) -> K::Output {
        if const { matches!(Self::FORM, Form::Bytes) } {
            // SAFETY: the form proves the extension.
            unsafe { kernel.call_with::<S, true>(simd) }
        } else {
            kernel.call(simd)
        }
    }

    /// Adds to each lane the products of its word of `inputs` with its `weights`, which are in the same form.
    ///
    /// # Safety
    /// The kernel has been entered by [`Self::call`].
    #[inline(always)]
    unsafe fn add_products<S: Simd>(sums: I32s<S>, inputs: I32s<S>, weights: I32s<S>) -> I32s<S> {
        let [input_bytes, weight_bytes] = [Bytes::from_words(inputs), Bytes::from_words(weights)];
        if const { matches!(Self::FORM, Form::Bytes) } {
            // SAFETY: the extension is enabled.
            unsafe { sums.add_byte_products(input_bytes, weight_bytes) }
        } else if const { Self::HAS_BYTES } {
            sums.add_small_byte_products(input_bytes, weight_bytes)
        } else {
            sums.add_pair_products(inputs, weights)
        }
    }

    /// Reads a word of weights for each lane.
    ///
    /// # Safety
    /// `from` is readable for those of one step.
    #[inline(always)]
    unsafe fn read_weights<S: Simd>(simd: S, from: *const i8) -> I32s<S> {
        // SAFETY: either way reads a step for each lane.
        unsafe {
            if const { Self::HAS_BYTES } {
                I32s::read(simd, from.cast())
            } else {
                I32s::read_pairs(simd, from)
            }
        }
    }
}

pub(crate) struct InBytes;
pub(crate) struct InSmallBytes;
pub(crate) struct InPairs;

impl Fixed for InBytes {
    const FORM: Form = Form::Bytes;
}

impl Fixed for InSmallBytes {
    const FORM: Form = Form::SmallBytes;
}

impl Fixed for InPairs {
    const FORM: Form = Form::Pairs;
}

/// `with_form!(S, form, F => …)` names the [`Fixed`] type of `form`. Only the forms of the target are compiled.
macro_rules! with_form {
    ($S:ty, $form:expr, $F:ident => $body:expr) => {{
        use $crate::int8::product::form::{Form, InBytes, InPairs, InSmallBytes};
        if const { !<$S>::IS_SCALAR } && $form == Form::Bytes {
            type $F = InBytes;
            $body
        } else if const { <$S as $crate::simd::Capable>::CAPABILITIES.small_byte_products }
            && $form == Form::SmallBytes
        {
            type $F = InSmallBytes;
            $body
        } else {
            type $F = InPairs;
            $body
        }
    }};
}
pub(crate) use with_form;
