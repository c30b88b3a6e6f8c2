//! The size of the bands in which a dense layer runs when anything passes through scratch.

use crate::base::tuning::conv as tuning;
use crate::base::{Axis, Window, even_part};
use crate::simd::Target;

/// What decides the size of a band.
pub(crate) struct Demand {
    /// The channels of the input that are staged.
    pub staged_channels: usize,
    /// The largest block of the output.
    pub output: [usize; 3],
    pub window: Window,
    /// The fewest pixels on which the kernel is efficient.
    pub pixels: usize,
    /// Bands start at multiples of this height and width.
    pub grain: [usize; 2],
}

impl Demand {
    /// The height and width of a band that stays in cache.
    pub fn band(&self, target: Target) -> [usize; 2] {
        let Self { staged_channels, output: [height, width, channels], window, grain, .. } = *self;
        let inputs = staged_channels.saturating_mul(copies(window.y)).saturating_mul(copies(window.x));
        let pixels = self.pixels.max(tuning::band(target.caches()) / channels.saturating_add(inputs).max(1));
        // Neighbouring bands convert the rows they share twice.
        let fewest_rows = if inputs > 0 { 4 * (window.y.extent() - 1) / window.y.stride } else { 1 };
        let rows = even_part(height, fewest_rows.min(16).max(pixels / width.max(1)), grain[0]);
        let columns = even_part(width, (2 * pixels / rows).max(16), grain[1]);
        [rows.min(height), columns.min(width)]
    }
}

/// The inputs that are staged for each output along `axis`.
fn copies(axis: Axis) -> usize {
    if axis.dilation < tuning::SPARSE_DILATION { axis.stride } else { axis.stride.max(axis.size) }
}
