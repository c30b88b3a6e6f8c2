//! Running an activation as an elementwise function.

use super::operator::Operator;
use crate::base::{Activation, ImageMut};
use crate::simd::Target;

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
