//! The formula that convolutions and linear layers share.
//!
//! ```text
//! sum   = bias[c] + Σ (x - input.zero_point) * (w - zero_points[c])            in i32, which wraps
//! value = f32(sum) * (scales[c] * (input.scale / output.scale))
//!       + float_bias[c] * (1 / output.scale)
//!       + f32(r - residual.zero_point) * (residual.scale / output.scale)       from left to right
//! ```
//!
//! An `i32` output is `sum`. A float output is `activation(value)`, where the output's scale is 1, and a float
//! residual is added as it is. A byte is `value`, rounded to nearest even, moved by the zero point and clamped.

use std::ops::Range;

use super::Quantization;
use crate::base::Activation;

/// What a layer has for each output channel.
#[derive(Clone, Copy, Debug)]
pub struct Parameters<'a> {
    /// Of the weights.
    pub scales: &'a [f32],
    /// Of the weights, as they are once those are `i8`: 128 less for `u8` weights. None if all are 0.
    pub zero_points: Option<&'a [i32]>,
    /// Added to the sums.
    pub bias: &'a [i32],
    /// Added once the sums are scaled.
    pub float_bias: Option<&'a [f32]>,
}

impl Parameters<'_> {
    /// Those of a range of the channels. Panics if it reaches outside.
    #[inline]
    pub fn select(self, channels: Range<usize>) -> Self {
        Self {
            scales: &self.scales[channels.clone()],
            zero_points: self.zero_points.map(|values| &values[channels.clone()]),
            bias: &self.bias[channels.clone()],
            float_bias: self.float_bias.map(|values| &values[channels]),
        }
    }
}

/// What a call adds to the [`Parameters`]. Whatever is not bytes has [`Quantization::UNIT`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Rescaling {
    pub input: Quantization,
    pub residual: Quantization,
    pub output: Quantization,
    /// A clamp, unless the output is of floats.
    pub activation: Activation,
}
