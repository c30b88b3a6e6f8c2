//! Running an activation as an elementwise function.

use super::{Function, Operator};
use crate::base::{Activation, Clamp, ImageMut};
use crate::simd::Target;

impl Activation {
    /// The elementwise function that computes it, and that function's parameters.
    #[inline(always)]
    pub(crate) fn as_function(self) -> (Function, [f32; 2]) {
        let plain = |function| (function, [0.0; 2]);
        match self {
            Self::Clamp(Clamp { min, max }) => (Function::Clamp, [min, max]),
            Self::LeakyRelu { alpha } => (Function::LeakyRelu, [alpha, 0.0]),
            Self::Elu { alpha } => (Function::Elu, [alpha, 0.0]),
            Self::HardSigmoid { alpha, beta } => (Function::HardSigmoid, [alpha, beta]),
            Self::Sigmoid => plain(Function::Sigmoid),
            Self::Tanh => plain(Function::Tanh),
            Self::FastTanh => plain(Function::FastTanh),
            Self::Gelu => plain(Function::Gelu),
            Self::GeluTanh => plain(Function::GeluTanh),
            Self::Swish => plain(Function::Swish),
            Self::Softplus => plain(Function::Softplus),
            Self::HardSwish => plain(Function::HardSwish),
        }
    }
}

/// Applies `activation` to `image` in place.
pub fn activate(target: Target, activation: Activation, mut image: ImageMut<'_>) {
    if activation == Activation::NONE {
        return;
    }
    // Whole quads lie in long runs, which a last, partial quad must not spoil.
    let (strides, channels) = (image.strides(), image.channels());
    let whole = if strides.quad == strides.lane.wrapping_mul(4) { channels } else { channels / 4 * 4 };
    let (function, parameters) = activation.as_function();
    let operator = Operator::with_parameters(function, parameters);
    for part in [0..whole, whole..channels] {
        image.reborrow().select(part).for_each_rows(|mut rows| {
            let grid = rows.grid();
            // SAFETY: the grid is `rows`, which are borrowed exclusively.
            unsafe { operator.run(target, [1, rows.count(), rows.row_len()], &[grid], &grid) }
        });
    }
}
