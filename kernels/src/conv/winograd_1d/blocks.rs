//! Cutting an output into blocks of tiles that stay in cache, and computing each.

use super::Winograd1d;
use super::points::infinity;
use super::transform::{PointImages, TileColumns};
use crate::base::tuning::conv as tuning;
use crate::base::{Addend, Axis, Clamp, MAX_LANES, Scratch, Window, even_part, parts};
use crate::conv::tiling::{TILE, Tiling};
use crate::conv::{ConvTask, Filter, Sequel, Stretch};
use crate::gemm::ROW_GRAIN;

/// The output channels whose sums are finished together.
const SUMMED_CHANNELS: usize = 256;
/// The tiles in a block that repay fetching the weights from afar.
pub(super) const FEWEST_TILES: usize = 4 * ROW_GRAIN;

/// The size of the blocks: rows, groups of tiles in each, and tiles of each group.
type BlockSize = [usize; 3];

impl Winograd1d {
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
        (clamp, sequel): (Clamp, &mut Sequel),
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
            self.run_group(
                &packed[group * self.group_len()..],
                task,
                block,
                (clamp, sequel),
                scratch.reborrow(),
            );
        }
    }

    fn run_group(
        &self,
        packed: &[f32],
        mut task: ConvTask<'_>,
        block: BlockSize,
        (clamp, sequel): (Clamp, &mut Sequel),
        mut scratch: Scratch<'_>,
    ) {
        let (Window { y, x }, [height, width, _]) = (task.window, task.output.size());
        if let [first, size @ (1..)] = self.pieces.direct {
            let x = Axis { size, dilation: x.stride * x.dilation, start: x.position(0, first), ..x };
            let direct = ConvTask { window: Window { y, x }, output: task.output.reborrow(), ..task };
            let weights = &packed[self.packed_range(self.pieces.points)];
            self.layer(size).run(weights, direct, Clamp::NONE, scratch.reborrow());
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
                let columns = TileColumns { tiling, groups, phases };
                self.run_block(packed, block, &columns, (clamp, sequel), scratch.reborrow());
            }
        }
    }

    /// The weights that `point` starts with, for a group's output channels from `first_channel` on.
    pub fn first_pass(&self, packed: &[f32], point: usize, first_channel: usize) -> Stretch {
        let layer = self.layer(self.pieces.at(point).len());
        layer.first_pass(&packed[self.packed_range(point)], first_channel % self.filter.outputs)
    }

    /// Computes `columns` in each row of the task.
    fn run_block(
        &self,
        packed: &[f32],
        mut task: ConvTask<'_>,
        columns: &TileColumns,
        (clamp, sequel): (Clamp, &mut Sequel),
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
        let (last_channel, after_all) = (task.first_channel + channels, sequel.weights);
        let is_streamed = self.packed_len() > tuning::cached_weights(target.caches());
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
                let weights = &packed[self.packed_range(point)];
                sequel.weights = match first_channel + channels.len() {
                    _ if !is_streamed => Stretch::EMPTY,
                    _ if point + 1 < pieces.points => self.first_pass(packed, point + 1, first_channel),
                    next if next < last_channel => self.first_pass(packed, 0, next),
                    _ => after_all,
                };
                self.layer(x.size).run_before(sequel, weights, task, Clamp::NONE, scratch.reborrow());
            }
            let addend = task.addend.map(|addend| addend.select(channels.clone()));
            let output = task.output.reborrow().select(channels);
            sums.finish(target, columns, &packed[first_channel..self.bias_len()], (output, addend, clamp));
        }
        sequel.weights = after_all;
    }
}
