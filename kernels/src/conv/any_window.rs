//! Any dense layer, by direct convolution: a tile's rows are output pixels, and its steps the window's taps and channels.
//!
//! A block of pixels stays in cache while every panel of weights passes over it.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::regions::{Block, Region, Slices, for_each_block_in};
use super::upcoming::{Sequel, Stretch, Upcoming};
use super::{ConvTask, Filter};
use crate::base::order::conv::{CHUNK, direct_cycles};
use crate::base::tuning::conv as tuning;
use crate::base::{Arrangement, Axis, Clamp, DType, Image, ImageMut, Scratch, Window, parts};
use crate::elementwise::copy_image;
use crate::gemm::{
    BURST, MAX_WIDTH, NO_BIAS, Panels, Product, ROW_GRAIN, Row, Run, STEPS_PER_FETCH, TileState,
    paired_position, tallest,
};
use crate::simd::{Capable, Kernel, Target};
use crate::stage::Sink;

/// The packed weights hold, for each panel, a row of biases and then a row for each step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Direct {
    pub target: Target,
    pub filter: Filter,
    pub paired: bool,
    pub panels: Panels,
    /// The most pixels in a block.
    pub block_pixels: usize,
    /// On volumes, the filter has the rows of taps of each slice in turn.
    pub slices: Slices,
}

impl Direct {
    pub fn new(target: Target, filter: Filter, may_pair: bool) -> Self {
        let paired = may_pair
            && target.may_sum_across_lanes()
            && Self::pixel_cycles(&filter, true) < Self::pixel_cycles(&filter, false);
        let panels = Panels::new([filter.groups, filter.outputs], target, paired);
        let layer = Self { target, filter, paired, panels, block_pixels: 0, slices: Slices::ONE };
        Self { block_pixels: layer.best_block(), ..layer }
    }

    /// The modelled time for one group's pixel.
    fn pixel_cycles(filter: &Filter, paired: bool) -> f32 {
        let possible = !paired || filter.inputs.is_multiple_of(2);
        if possible { direct_cycles(filter.depth(), filter.outputs, paired) } else { f32::INFINITY }
    }

    /// The same, paired or not.
    pub fn best_pixel_cycles(filter: &Filter) -> f32 {
        Self::pixel_cycles(filter, true).min(Self::pixel_cycles(filter, false))
    }

    /// Whether the weights stay in the second-level cache from block to block.
    fn is_cached(&self) -> bool {
        self.packed_len() <= tuning::cached_weights(self.target.caches())
    }

    /// The inputs that one step takes.
    fn stride(&self) -> usize {
        1 + usize::from(self.paired)
    }

    fn steps(&self) -> usize {
        self.filter.depth() >> usize::from(self.paired)
    }

    #[inline]
    pub fn packed_len(&self) -> usize {
        self.panels.total_pitch().saturating_mul(1 + self.steps())
    }

    /// Packs OIHW `weights` into zeroed memory.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        const BATCH: usize = 64;
        let (inputs, taps, depth) = (self.filter.inputs, self.filter.window.taps(), self.filter.depth());
        let mut transposed = [0.0; BATCH * MAX_WIDTH];
        for panel in self.panels.all() {
            let (packed, width) = (&mut packed[panel.start * (1 + self.steps())..], panel.channels.len());
            let mut place = |row: usize, input: usize, values: &[f32]| {
                let row = &mut packed[row * panel.pitch..][..panel.pitch];
                if !self.paired {
                    return row[..width].copy_from_slice(values);
                }
                for (column, value) in values.iter().enumerate() {
                    row[paired_position(self.target.capabilities(), panel.pitch, column, input % 2)] = *value;
                }
            };
            place(0, 0, &bias[panel.channels.clone()]);
            let filters = Image::dense_of(
                &weights[panel.channels.start * depth..],
                [1, depth, width],
                Arrangement::Planar,
            );
            let mut steps = (0..inputs).flat_map(|input| (0..taps).map(move |tap| tap * inputs + input));
            for batch in parts(depth, BATCH) {
                let size = [1, batch.len(), width];
                copy_image(
                    self.target,
                    filters.crop(0..1, batch),
                    ImageMut::dense(&mut transposed, size, Arrangement::Interleaved),
                );
                for (values, step) in transposed.chunks_exact(width).take(size[1]).zip(&mut steps) {
                    place(1 + (step >> usize::from(self.paired)), step, values);
                }
            }
        }
    }

    /// Whether a tile can reach the quads of `image`, in groups of `channels`.
    fn reaches_quads(&self, image: &Image<'_>, channels: usize) -> bool {
        let whole_groups = self.filter.groups == 1 || channels.is_multiple_of(4);
        whole_groups && image.channels() >= 4 && image.crop(0..0, 0..0).select(0..4).is(Arrangement::Quads)
    }

    /// Whether `input` can be read where it lies.
    pub fn can_read(&self, input: &Image<'_>) -> bool {
        let strides = input.strides();
        let evenly_spaced = self.filter.groups == 1 || strides.quad == strides.lane.wrapping_mul(4);
        // Each channel of a planar image is a cache line of its own, and often in the same set.
        let few_planes = self.filter.inputs <= 8 && evenly_spaced && !self.paired;
        input.dtype() == DType::F32
            && (input.is(Arrangement::Interleaved)
                || self.reaches_quads(input, self.filter.inputs)
                || few_planes)
    }

    /// Whether `output` can be written where it lies.
    pub fn can_write(&self, output: &Image<'_>) -> bool {
        output.dtype() == DType::F32
            && (output.is(Arrangement::Interleaved) || self.reaches_quads(output, self.filter.outputs))
    }

    /// Weights that come from afar are best spread over many pixels.
    fn best_block(&self) -> usize {
        let caches = self.target.caches();
        if self.is_cached() {
            // The input stays in the first-level cache from panel to panel.
            let pixels = tuning::small_block(caches) / (self.filter.groups * self.filter.inputs);
            return (pixels / ROW_GRAIN).clamp(4, 32) * ROW_GRAIN;
        }
        let per_pixel =
            self.filter.inputs * self.filter.window.y.stride.min(2) * self.filter.window.x.stride.min(2);
        (tuning::large_block(caches) / (per_pixel + self.filter.outputs) / ROW_GRAIN).clamp(4, 36) * ROW_GRAIN
    }

    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<isize>(self.steps())
            + Scratch::bytes_for::<Row>(self.block_pixels)
            + Scratch::bytes_for::<Run>(self.filter.window.y.size)
            + TileState::SCRATCH_BYTES
    }

    /// Panics unless the images fit the filter, and can be read and written where they lie.
    pub fn run(&self, packed: &[f32], task: ConvTask<'_>, clamp: Clamp, scratch: Scratch<'_>) {
        self.run_before(&mut { Sequel::UNKNOWN }, packed, task, clamp, scratch);
    }

    /// The weights of the first pass for the output channels from `first_channel` on.
    pub fn first_pass(&self, packed: &[f32], first_channel: usize) -> Stretch {
        let mut panels = self.panels.within(first_channel..self.filter.groups * self.filter.outputs);
        let steps = 1 + self.steps().min(CHUNK >> usize::from(self.paired));
        panels.next().map_or(Stretch::EMPTY, |panel| {
            Stretch::of(&packed[panel.start * (1 + self.steps())..][..steps * panel.pitch])
        })
    }

    /// [`Self::run`], which also fetches what `sequel` needs.
    pub fn run_before(
        &self,
        sequel: &mut Sequel,
        packed: &[f32],
        mut task: ConvTask<'_>,
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        assert!(packed.len() == self.packed_len() && self.can_read(&task.input));
        let input = task.input;
        let offsets = scratch.take::<isize>(self.steps());
        let stacked = Axis { size: self.slices.taps().0 * task.window.y.size, ..task.window.y };
        assert!(self.filter.takes(&Window { y: stacked, ..task.window }));
        self.fill_offsets(&input, &task.window, offsets);

        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let output = task.output.view();
        assert!(self.can_write(&output));
        let (rows, runs) = (scratch.take(self.block_pixels), scratch.take(stacked.size));
        let (channels, state) =
            (task.first_channel..task.first_channel + output.channels(), TileState::new(&mut scratch));
        let mut call = DirectPass {
            direct: self,
            packed,
            input,
            tap_distance: input.strides().column.wrapping_mul(task.window.x.dilation as isize),
            window_height: task.window.y.size,
            output,
            channels,
            sink,
            offsets,
            runs,
            state,
            is_cold: true,
            pixels_left: output.height() * output.width(),
            sequel,
        };
        for_each_block_in(&self.slices, task.window, [input, output], rows, &mut |block| {
            DirectBlock(&mut call, block).dispatch(self.target)
        });
    }

    /// The distance of each step's input from the first channel under the window's first tap.
    fn fill_offsets(&self, input: &Image<'_>, window: &Window, offsets: &mut [isize]) {
        let strides = input.strides();
        let (between, per_tap) = (self.slices.taps().1, self.filter.inputs >> usize::from(self.paired));
        let (offsets, further) = offsets.split_at_mut(window.taps() * per_tap);
        let (first_tap, rest) = offsets.split_at_mut(per_tap);
        let interleaved = input.is(Arrangement::Interleaved);
        for (step, offset) in first_tap.iter_mut().enumerate() {
            let channel = step * self.stride();
            *offset = if interleaved { channel as isize } else { input.channel_offset(channel) };
        }
        let taps = (0..window.y.size).flat_map(|y| (0..window.x.size).map(move |x| (y, x))).skip(1);
        for ((y, x), offsets) in taps.zip(rest.chunks_mut(first_tap.len())) {
            let down = ((y * window.y.dilation) as isize).wrapping_mul(strides.row);
            let tap = down.wrapping_add(((x * window.x.dilation) as isize).wrapping_mul(strides.column));
            offsets
                .iter_mut()
                .zip(&*first_tap)
                .for_each(|(offset, channel)| *offset = tap.wrapping_add(*channel));
        }
        for (slice, further) in (1isize..).zip(further.chunks_mut(offsets.len())) {
            let deeper = slice.wrapping_mul(between);
            further
                .iter_mut()
                .zip(&*offsets)
                .for_each(|(offset, first)| *offset = deeper.wrapping_add(*first));
        }
    }
}

/// The arguments of [`Direct::run`], checked, and its scratch.
struct DirectPass<'a> {
    direct: &'a Direct,
    packed: &'a [f32],
    input: Image<'a>,
    /// Between the inputs of neighbouring taps in a row.
    tap_distance: isize,
    /// The rows of taps in one slice.
    window_height: usize,
    output: Image<'a>,
    channels: Range<usize>,
    sink: Sink,
    offsets: &'a [isize],
    runs: &'a mut [Run],
    state: TileState<'a>,
    /// Whether no block has read the weights yet.
    is_cold: bool,
    /// Those of an image that no block has had. A volume has more, and no sequel.
    pixels_left: usize,
    sequel: &'a mut Sequel,
}

struct DirectBlock<'c, 'a>(&'c mut DirectPass<'a>, Block<'c>);

impl WithSimd for DirectBlock<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(call, block) = self;
        let Direct { filter, paired, panels, .. } = *call.direct;
        let (steps, chunk) = (call.offsets.len(), CHUNK >> usize::from(paired));
        let per_tap = filter.inputs >> usize::from(paired);
        let quad_stride =
            if call.output.is(Arrangement::Interleaved) { 4 } else { call.output.strides().quad };
        let adjacent = call.input.is(Arrangement::Interleaved);
        let taps_are_bursts =
            filter.inputs.is_multiple_of(BURST) && (adjacent || call.input.strides().lane == 1);
        // Otherwise a run ends with its row of taps, in case that is one piece of memory.
        let row_is_adjacent = filter.window.x.size == 1 || call.tap_distance == filter.inputs as isize;
        let row_len = filter.window.x.size * filter.inputs;
        let row_repays = row_len.is_multiple_of(BURST) || row_len >= tuning::SHORTEST_RAGGED_RUN;
        let bursts = taps_are_bursts || adjacent && row_is_adjacent && row_repays;
        // In a network, even small weights have left the cache since the last call.
        let streamed = std::mem::take(&mut call.is_cold) || !call.direct.is_cached();
        let tiles = block.rows.len().div_ceil(tallest(S::CAPABILITIES, panels.vectors()));

        let per_row = filter.window.x.size * per_tap;
        let [top, bottom] = block.rows_of_taps(call.window_height);
        let used = top * per_row..bottom * per_row;
        let [first, last] = [block.rows[0], block.rows[block.rows.len() - 1]];
        let last_tap = call.offsets[steps - 1];
        let images = call.sequel.images.unwrap_or([
            Stretch::after(&call.input, first[0].wrapping_add(last_tap)..last[0].wrapping_add(last_tap)),
            Stretch::after(&call.output, first[1]..last[1]),
        ]);
        call.pixels_left = call.pixels_left.saturating_sub(block.rows.len());
        let next_layer = if call.pixels_left == 0 { call.sequel.weights } else { Stretch::EMPTY };
        let passes = call.channels.len().div_ceil(panels.width.min(filter.outputs)) * steps.div_ceil(chunk);
        let mut upcoming =
            Upcoming::new(if streamed { call.packed } else { &[] }, next_layer, images, passes);
        for panel in panels.within(call.channels.clone()) {
            let (bias, weights) = call.packed[panel.start * (1 + steps)..].split_at(panel.pitch);
            let input = call.input.address(0, 0, panel.group * filter.inputs);
            let sink =
                call.sink.offset(call.output.channel_offset(panel.channels.start - call.channels.start));
            for first in (0..steps).step_by(chunk) {
                let end = steps.min(first + chunk);
                // The next chunk is in the rest of this panel, or starts the next one.
                let from = if end < used.end { end.max(used.start) } else { 1 + steps + used.start };
                let len = chunk.min(if end < used.end { used.end - from } else { used.len() });
                let [from, to] =
                    [from, from + len].map(|step| weights.as_ptr().wrapping_add(step * panel.pitch));
                let fetches =
                    (end.min(used.end).saturating_sub(first.max(used.start))) * tiles / STEPS_PER_FETCH;
                call.state.ahead = upcoming.for_pass(from..to, fetches);
                for Region { rows, taps: [ys, xs], depth_taps } in block.regions {
                    let mut count = 0;
                    for z in depth_taps.clone() {
                        for y in z * call.window_height + ys.start..z * call.window_height + ys.end {
                            let step =
                                |x: usize| ((y * filter.window.x.size + x) * per_tap).clamp(first, end);
                            let run = [step(xs.start), step(xs.end)];
                            if count > 0 && (taps_are_bursts || !bursts) && call.runs[count - 1][1] == run[0]
                            {
                                call.runs[count - 1][1] = run[1];
                            } else if run[0] < run[1] {
                                call.runs[count] = run;
                                count += 1;
                            }
                        }
                    }
                    let product = Product {
                        rows: &block.rows[rows.clone()],
                        input,
                        offsets: call.offsets,
                        runs: &call.runs[..count],
                        bursts,
                        panel: weights.as_ptr(),
                        bias: if first == 0 { bias.as_ptr() } else { NO_BIAS.as_ptr() },
                        width: panel.channels.len(),
                        paired,
                        sink: sink.for_chunk(first == 0, end == steps),
                        quad_stride,
                    };
                    // SAFETY: the runs hold the taps of these pixels that lie on the input, and the
                    // panel's channels lie in the output as `can_write` has checked.
                    unsafe { product.compute(simd, &mut call.state) };
                }
            }
        }
        call.sequel.images = call.sequel.images.and(Some(upcoming.images));
    }
}
