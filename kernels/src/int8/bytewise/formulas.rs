//! What is computed for each byte, where `a'` is `f32(a - a.zero_point)`:
//!
//! ```text
//! sum     = a' * (a.scale / output.scale) + b' * (b.scale / output.scale)
//! product = a' * b' * (a.scale * b.scale / output.scale)
//! ```

use pulp::Simd;

use crate::base::Clamp;
use crate::int8::quantization::{Quantization, Rounding};
use crate::simd::{Bytes, F32s};

/// Keeps both terms finite, so that their sum is never NaN.
const GREATEST_RATIO: f32 = f32::MAX / 256.0;

/// The quantisations of one call. Their scales are finite and not negative, and the output's is not 0.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// With their scales in steps of the output.
    inputs: [Quantization; 2],
    /// The same for the product of the scales.
    product: f32,
    rounding: Rounding,
}

impl Operands {
    #[allow(missing_docs)]
    pub fn new(inputs @ [a, b]: [Quantization; 2], output: Quantization, clamp: Clamp) -> Self {
        let relative = |input: Quantization| Quantization {
            scale: (input.scale / output.scale).min(GREATEST_RATIO),
            ..input
        };
        let product = (f64::from(a.scale) * f64::from(b.scale) / f64::from(output.scale)) as f32;
        Self {
            inputs: inputs.map(relative),
            product: product.min(f32::MAX),
            rounding: Rounding::new(output, clamp),
        }
    }

    #[inline(always)]
    pub(super) fn sum<S: Simd>(self, a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let ([[a0, a1, a2, a3], [b0, b1, b2, b3]], [s, t]) =
            (self.steps(a, b), self.inputs.map(|input| input.scale));
        self.rounding.bytes_by_place([a0 * s + b0 * t, a1 * s + b1 * t, a2 * s + b2 * t, a3 * s + b3 * t])
    }

    #[inline(always)]
    pub(super) fn product<S: Simd>(self, a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let ([[a0, a1, a2, a3], [b0, b1, b2, b3]], s) = (self.steps(a, b), self.product);
        self.rounding.bytes_by_place([a0 * b0 * s, a1 * b1 * s, a2 * b2 * s, a3 * b3 * s])
    }

    /// How far the bytes are from their zero points, by their place in a lane.
    #[inline(always)]
    fn steps<S: Simd>(self, a: Bytes<S>, b: Bytes<S>) -> [[F32s<S>; 4]; 2] {
        let [left, right] = self.inputs;
        [a.numbers_by_place(left.flip, left.zero_point), b.numbers_by_place(right.flip, right.zero_point)]
    }
}
