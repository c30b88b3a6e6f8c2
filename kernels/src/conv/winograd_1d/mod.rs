//! Winograd's algorithm along one axis, for any number of taps: 1-D layers, 1x7, 7x1, 5x5, and stride 2.
//!
//! The taps are cut into [`pieces`] that each take 5 to 8 [`points`]. At one point, the transformed tiles
//! form an image, and the rest is an ordinary convolution of it. Its window has the pieces for columns,
//! and the layer's own rows.
//!
//! ```text
//! for block of tiles:
//!     values[point] = forward(input)
//!     for point: sums[point] = direct convolution of values[point]
//!     output = backward(sums)
//! ```
//!
//! A layer that is transformed down its columns sees its images transposed.

mod blocks;
mod pieces;
mod points;
mod transform;
mod weights;

use self::blocks::FEWEST_TILES;
use self::pieces::TapPieces;
use super::any_window::Direct;
use super::tiling::{TILE, Tiling};
use super::{Filter, Problem};
use crate::base::order::conv::{self as model, MAX_WINOGRAD_DILATION};
use crate::base::{Axis, Window};
use crate::simd::Target;

/// A layer, as the sum of its pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Winograd1d {
    /// As the transposed images see it, if they are.
    filter: Filter,
    pub transposed: bool,
    pieces: TapPieces,
    /// One group's layer at the finite points. The others differ in their number of columns.
    layer: Direct,
}

impl Winograd1d {
    /// Transforms along the rows, or down the columns if `transposed`. None if the window does not allow it.
    pub fn new(target: Target, filter: Filter, transposed: bool) -> Option<Self> {
        let window @ Window { y, x } = if transposed { filter.window.transposed() } else { filter.window };
        // Every row that a block spans is transformed.
        let reads_most_rows = y.stride <= 2 && (y.size == 1 || y.dilation <= MAX_WINOGRAD_DILATION);
        let pieces = TapPieces::new(x).filter(|_| reads_most_rows)?;
        let columns = Axis { size: pieces.count, ..Axis::POINT };
        let layer =
            Direct::new(target, Filter { groups: 1, window: Window { y, x: columns }, ..filter }, true);
        Some(Self { filter: Filter { window, ..filter }, transposed, pieces, layer })
    }

    /// The modelled time for one group of `problem`.
    pub fn cycles(&self, problem: &Problem) -> f32 {
        let (Filter { groups, inputs, outputs, window }, pieces) = (self.filter, self.pieces);
        let [down, along] = if self.transposed { [1, 0] } else { [0, 1] };
        let [rows, width] = [problem.output[down] as f32, problem.output[along] as f32];
        let tiles = Tiling { len: problem.output[along], dilation: window.x.dilation }.count() as f32;
        let ([row_taps, used_rows], direct_taps) = (problem.taps_on_input(down), pieces.direct[1] as f32);

        let per_tap = Direct::best_pixel_cycles(&self.layer.filter) / self.layer.filter.window.taps() as f32;
        let arithmetic = row_taps * (tiles * pieces.products() as f32 + width * direct_taps) * per_tap;
        let weights = used_rows * (pieces.products() as f32 + direct_taps) * inputs as f32 * outputs as f32;
        // Neighbouring blocks both transform the rows that they share.
        let shared = (window.y.extent() - 1) as f32;
        let blocks = (rows / (2.0 * shared + 1.0).max(FEWEST_TILES as f32 / tiles)).ceil();
        let further_tiles = (pieces.count - 1) as f32 * width.min(window.x.dilation as f32);
        let inwards = (problem.input[down] as f32 + (blocks - 1.0) * shared) * (tiles + further_tiles);
        model::product_cycles(arithmetic, rows * tiles, weights, groups)
            + model::transform_1d_cycles(pieces.points, [inwards, rows * tiles], [inputs, outputs], groups)
            + if direct_taps > 0.0 { model::store_cycles(rows * width, outputs) } else { 0.0 }
    }

    /// The layer that has `columns` taps in each row.
    fn layer(&self, columns: usize) -> Direct {
        let mut layer = self.layer;
        layer.filter.window.x.size = columns;
        layer
    }

    /// The rows, columns and channels at whose multiples a task may start.
    pub fn grain(&self) -> [usize; 3] {
        let group = TILE * self.filter.window.x.dilation;
        let channels = if self.filter.groups > 1 { self.filter.outputs } else { self.layer.panels.grain() };
        if self.transposed { [group, 1, channels] } else { [1, group, channels] }
    }

    /// Roughly the products for each output.
    pub fn products_per_output(&self) -> f32 {
        let per_tile = self.pieces.products() + TILE * self.pieces.direct[1];
        (per_tile * self.filter.window.y.size * self.filter.inputs) as f32 / TILE as f32 + 50.0
    }
}
