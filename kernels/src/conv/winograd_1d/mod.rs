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

mod pieces;
mod points;
mod transform;

use std::ops::Range;

use self::pieces::TapPieces;
use self::points::{infinity, tap_factors};
use self::transform::{PointImages, TileColumns};
use super::any_window::Direct;
use super::tiling::{TILE, Tiling};
use super::{ConvTask, Filter, Problem};
use crate::base::order::conv::{self as model, MAX_WINOGRAD_DILATION};
use crate::base::tuning::conv as tuning;
use crate::base::{Addend, Axis, Clamp, MAX_LANES, Scratch, Window, even_part, parts};
use crate::gemm::ROW_GRAIN;
use crate::simd::Target;

/// The output channels whose sums are finished together.
const SUMMED_CHANNELS: usize = 256;
/// The tiles in a block that repay fetching the weights from afar.
const FEWEST_TILES: usize = 4 * ROW_GRAIN;

/// The packed weights hold, for each group, its biases, a direct layer for each point, and one for the
/// taps that are not transformed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Winograd1d {
    /// As the transposed images see it, if they are.
    filter: Filter,
    pub transposed: bool,
    pieces: TapPieces,
    /// One group's layer at the finite points. The others differ in their number of columns.
    layer: Direct,
}

/// The size of the blocks: rows, groups of tiles in each, and tiles of each group.
type BlockSize = [usize; 3];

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

    /// The length of a group's biases.
    fn bias_len(&self) -> usize {
        self.filter.outputs.next_multiple_of(MAX_LANES) + MAX_LANES
    }

    /// Where a group's weights hold the layer of `point`. That of the direct taps follows the last.
    fn packed_range(&self, point: usize) -> Range<usize> {
        let len = |columns: usize| if columns == 0 { 0 } else { self.layer(columns).packed_len() };
        let (finite, infinite) =
            (len(self.pieces.count), len(self.pieces.at(infinity(self.pieces.points)).len()));
        let past_infinity = usize::from(point > infinity(self.pieces.points));
        let start = finite
            .saturating_mul(point - past_infinity)
            .saturating_add(past_infinity * infinite)
            .saturating_add(self.bias_len());
        let columns =
            if point < self.pieces.points { self.pieces.at(point).len() } else { self.pieces.direct[1] };
        start..start.saturating_add(len(columns))
    }

    fn group_len(&self) -> usize {
        self.packed_range(self.pieces.points).end
    }

    pub fn packed_len(&self) -> usize {
        self.group_len().saturating_mul(self.filter.groups)
    }

    /// The elements that [`Self::pack`] needs for one layer's weights and its bias of zeros.
    pub fn spare_len(&self) -> usize {
        let layer = self.layer(self.pieces.count.max(self.pieces.direct[1])).filter;
        (layer.depth() + 1) * layer.outputs
    }

    /// Packs OIHW `weights` into zeroed memory. `spare` starts as zeros too.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        let (Filter { outputs, window: Window { y, x }, .. }, pieces) = (self.filter, self.pieces);
        let (no_bias, spare) = spare.split_at_mut(outputs);
        // The distances between a window's weights, down and along as the images are seen.
        let [down, along] = if self.transposed { [1, y.size] } else { [x.size, 1] };
        let groups = weights.chunks_exact(outputs * self.filter.depth()).zip(bias.chunks_exact(outputs));
        for ((weights, bias), packed) in groups.zip(packed.chunks_exact_mut(self.group_len())) {
            packed[..outputs].copy_from_slice(bias);
            let mut pack = |point: usize, columns: usize, weight: &dyn Fn(&[f32], usize) -> f32| {
                let rows = weights
                    .chunks_exact(y.size * x.size)
                    .flat_map(|window| (0..y.size).map(|row| &window[row * down..]));
                for (row, to) in rows.zip(spare.chunks_exact_mut(columns)) {
                    to.iter_mut().enumerate().for_each(|(column, to)| *to = weight(row, column));
                }
                self.layer(columns).pack(spare, no_bias, &mut packed[self.packed_range(point)]);
            };
            for point in 0..pieces.points {
                let (present, factors) = (pieces.at(point), tap_factors(pieces.points, point));
                pack(point, present.len(), &|row, column| {
                    let taps = pieces
                        .taps_of(present.start + column)
                        .map(|tap| f64::from(row[tap * x.stride * along]));
                    taps.zip(factors).map(|(tap, factor)| tap * factor).sum::<f64>() as f32
                });
            }
            if let [first, count @ (1..)] = pieces.direct {
                pack(pieces.points, count, &|row, column| row[(first + column * x.stride) * along]);
            }
        }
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

    fn summed_channels(&self) -> usize {
        even_part(self.filter.outputs, SUMMED_CHANNELS, self.layer.panels.grain())
    }

    /// The tiles in a block whose values and sums stay in cache.
    fn block_tiles(&self) -> usize {
        let per_tile =
            self.pieces.points * (self.filter.inputs * self.filter.window.y.stride + self.summed_channels());
        let is_cached = self.packed_len() <= tuning::cached_weights(self.layer.target.caches());
        let fewest = if is_cached { FEWEST_TILES / 2 } else { FEWEST_TILES };
        (tuning::large_block(self.layer.target.caches()) / per_tile / ROW_GRAIN).clamp(fewest / ROW_GRAIN, 16)
            * ROW_GRAIN
    }

    /// Half a block, since a band of one row is twice this long, and its copies share the cache.
    pub fn block_pixels(&self) -> usize {
        TILE * self.block_tiles() / 2
    }

    /// The most that a block can be, on an output of at most `height` and `width` as the images are seen.
    fn largest_block(&self, [height, width]: [usize; 2]) -> BlockSize {
        let (Window { y, x }, tiles) = (self.filter.window, self.block_tiles());
        // Enough rows and groups that few inputs are transformed for two blocks.
        let (fewest_rows, fewest_groups) = (2 * (y.extent() - 1) / y.stride + 1, 2 * self.pieces.count - 1);
        let per_row = (tiles / fewest_rows.min(height)).max(1);
        let phases = x.dilation.min(width).min((per_row / fewest_groups).max(MAX_LANES));
        let groups = (per_row / phases).max(fewest_groups).min(width.div_ceil(TILE * x.dilation));
        [(tiles / (groups * phases)).max(fewest_rows).min(height), groups, phases]
    }

    /// For outputs of at most the size `largest`. Saturates.
    pub fn scratch_bytes(&self, [height, width]: [usize; 2]) -> usize {
        let (Filter { inputs, window, .. }, pieces) = (self.filter, self.pieces);
        let [rows, groups, phases] =
            self.largest_block(if self.transposed { [width, height] } else { [height, width] });
        let values = [window.y.span(rows), (groups + pieces.count - 1) * phases, inputs];
        let [values, sums] = [values, [rows, groups * phases, self.summed_channels()]]
            .map(|size| PointImages::scratch_bytes(pieces.points, size));
        let layers = [pieces.count, pieces.at(infinity(pieces.points)).len(), pieces.direct[1].max(1)];
        let layer = layers.into_iter().map(|columns| self.layer(columns).scratch_bytes()).max();
        values.saturating_add(sums).saturating_add(layer.unwrap_or(0))
    }

    /// Panics unless the images fit the filter, are interleaved f32, and the output is at most `largest`.
    pub fn run(
        &self,
        packed: &[f32],
        task: ConvTask<'_>,
        largest: [usize; 2],
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        assert!(packed.len() == self.packed_len());
        let (mut task, [height, width]) = (if self.transposed { task.transposed() } else { task }, largest);
        let block = self.largest_block(if self.transposed { [width, height] } else { largest });
        let Filter { inputs, outputs, .. } = self.filter;
        for channels in parts(task.output.channels(), outputs) {
            let (group, first_channel) =
                ((task.first_channel + channels.start) / outputs, task.first_channel % outputs);
            let task = ConvTask {
                input: task.input.select(group * inputs..(group + 1) * inputs),
                window: task.window,
                addend: task.addend.map(|addend| addend.select(channels.clone())),
                output: task.output.reborrow().select(channels),
                first_channel,
            };
            self.run_group(&packed[group * self.group_len()..], task, block, clamp, scratch.reborrow());
        }
    }

    fn run_group(
        &self,
        packed: &[f32],
        mut task: ConvTask<'_>,
        block: BlockSize,
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        let (Window { y, x }, [height, width, _]) = (task.window, task.output.size());
        if let [first, size @ (1..)] = self.pieces.direct {
            let x = Axis { size, dilation: x.stride * x.dilation, start: x.position(0, first), ..x };
            let direct = ConvTask { window: Window { y, x }, output: task.output.reborrow(), ..task };
            self.layer(size).run(
                &packed[self.packed_range(self.pieces.points)],
                direct,
                Clamp::NONE,
                scratch.reborrow(),
            );
            task.addend = Addend::Output;
        }
        let tiling = Tiling { len: width, dilation: x.dilation };
        let lens = [height, width.div_ceil(tiling.group()), x.dilation.min(width)];
        let [all_rows, all_groups, all_phases] =
            [0, 1, 2].map(|axis| parts(lens[axis], even_part(lens[axis], block[axis], 1)));
        for rows in all_rows {
            for (groups, phases) in all_groups
                .clone()
                .flat_map(|groups| all_phases.clone().map(move |phases| (groups.clone(), phases)))
            {
                let (read, y) = y.crop(rows.clone(), task.input.height());
                let block = ConvTask {
                    input: task.input.crop(read, 0..task.input.width()),
                    window: Window { y, x },
                    addend: task.addend.map(|addend| addend.crop(rows.clone(), 0..width)),
                    output: task.output.reborrow().crop(rows.clone(), 0..width),
                    first_channel: task.first_channel,
                };
                self.run_block(
                    packed,
                    block,
                    &TileColumns { tiling, groups, phases },
                    clamp,
                    scratch.reborrow(),
                );
            }
        }
    }

    /// Computes `columns` in each row of the task.
    fn run_block(
        &self,
        packed: &[f32],
        mut task: ConvTask<'_>,
        columns: &TileColumns,
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        let (Window { y, x }, [height, _, channels], pieces) = (task.window, task.output.size(), self.pieces);
        let (target, tiles, phases) = (self.layer.target, columns.count(), columns.phases.len());
        if tiles == 0 {
            return;
        }
        let size = [task.input.height(), tiles + (pieces.count - 1) * phases, self.filter.inputs];
        let mut values = PointImages::new(&mut scratch, pieces.points, size);
        values.fill(target, task.input, Axis { dilation: x.stride * x.dilation, ..x }, columns);
        for channels in parts(channels, self.summed_channels()) {
            let (first_channel, mut scratch) = (task.first_channel + channels.start, scratch.reborrow());
            let mut sums = PointImages::new(&mut scratch, pieces.points, [height, tiles, channels.len()]);
            for point in 0..pieces.points {
                let present = pieces.at(point);
                let x = Axis {
                    size: present.len(),
                    stride: 1,
                    dilation: phases,
                    start: (present.start * phases) as isize,
                };
                let (input, output) = (values.of(point).into_shared(), sums.of(point));
                let task =
                    ConvTask { input, window: Window { y, x }, addend: Addend::None, output, first_channel };
                self.layer(x.size).run(
                    &packed[self.packed_range(point)],
                    task,
                    Clamp::NONE,
                    scratch.reborrow(),
                );
            }
            let addend = task.addend.map(|addend| addend.select(channels.clone()));
            let output = task.output.reborrow().select(channels);
            sums.finish(target, columns, &packed[first_channel..self.bias_len()], (output, addend, clamp));
        }
    }
}
