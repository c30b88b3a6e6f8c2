//! Cutting a transposed layer's output into tasks, and those into pieces that stay in cache.
//!
//! All bundles meet a piece's input, and fill its output, before the next piece starts. Other layouts and
//! types are thus converted once, in whole rows, and the usual epilogue finishes the piece.

use std::ops::Range;

use super::Bundle;
use super::phases::{greatest_common_divisor, overlapping};
use crate::base::Arrangement::Interleaved;
use crate::base::tuning::conv as tuning;
use crate::base::{Activation, Axis, Fusion, Image, ImageMut, Scratch, Window};
use crate::conv::{Demand, Stretch};
use crate::simd::Target;
use crate::stage::{ChannelwiseTask, Epilogue, Piece, Staging, Writer, staged_taps_size};

/// A transposed convolution with packed weights.
#[derive(Clone, Copy)]
pub struct TransposedLayer<'a> {
    /// The target of all but the dense kernels, which have their own.
    pub target: Target,
    /// The window, as it slides over the output.
    pub window: Window,
    /// One for each output channel.
    pub bias: &'a [f32],
    /// The number of bundles.
    pub bundles: usize,
    /// Gives the same bundle whenever it is asked for an index.
    pub bundle: &'a (dyn Fn(usize) -> Bundle<'a> + Sync),
}

impl<'a> TransposedLayer<'a> {
    pub(super) fn bundles(&self) -> impl Iterator<Item = Bundle<'a>> {
        (0..self.bundles).map(self.bundle)
    }

    /// Whether the inputs of an output are neighbours, so that one copy of them serves all bundles.
    pub(super) fn is_compact(&self) -> bool {
        [self.window.y, self.window.x].iter().all(|axis| axis.dilation == 1)
    }
}

/// A layer on images of a known size.
#[derive(Clone, Copy)]
pub struct TransposedPlan<'a> {
    layer: TransposedLayer<'a>,
    /// The sizes of the input and of the output.
    sizes: [[usize; 3]; 2],
    /// The cells that the kernels compute together, and the channels.
    tile: [usize; 3],
    block_cells: usize,
    copies_input: bool,
    /// The time for the whole image.
    cycles: f32,
    /// The packed elements of all bundles.
    weights: usize,
}

/// How the tasks of one call run.
#[derive(Clone, Copy)]
pub struct TransposedCall<'a> {
    pub(super) layer: TransposedLayer<'a>,
    pub(super) fusion: Fusion<'a>,
    pub(super) staging: Staging,
    pub(super) stages_input: bool,
    /// Whether there may be outputs that no bundle writes.
    pub(super) has_gaps: bool,
    /// Whether the weights leave the cache between pieces.
    pub(super) streams_weights: bool,
    input: [usize; 3],
}

impl<'a> TransposedPlan<'a> {
    /// For an input and an output of these `sizes`, neither of them empty.
    pub fn new(layer: TransposedLayer<'a>, sizes @ [_, output]: [[usize; 3]; 2]) -> Self {
        let ([height, width, channels], Window { y, x }) = (output, layer.window);
        let cells = [height.div_ceil(y.stride), width.div_ceil(x.stride)];
        let cycles = (height * width * channels) as f32 / layer.target.lanes() as f32;
        let mut plan =
            Self { layer, sizes, tile: [1; 3], block_cells: 1, copies_input: false, cycles, weights: 0 };
        for bundle in layer.bundles() {
            let [rows, columns, grain] = bundle.grain();
            let common = plan.tile[2] / greatest_common_divisor(plan.tile[2], grain) * grain;
            let common = if bundle.is_separable(channels) { common.min(channels) } else { channels };
            plan.tile = [plan.tile[0].max(rows), plan.tile[1].max(columns), common];
            plan.block_cells = plan.block_cells.max(bundle.block_cells());
            plan.copies_input |= bundle.copies_input();
            plan.cycles += bundle.cycles(layer.target, cells, channels);
            plan.weights += bundle.packed.len();
        }
        plan
    }

    /// The rows, columns and channels at whose multiples a task may start.
    pub fn grain(&self) -> [usize; 3] {
        let Window { y, x } = self.layer.window;
        [self.tile[0] * y.stride, self.tile[1] * x.stride, self.tile[2]]
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let [rows, columns, channels] = [0, 1, 2].map(|axis| size[axis] as f32 / self.sizes[1][axis] as f32);
        let inputs = self.sizes[0].iter().product::<usize>() as f32;
        let fetched = rows * columns * inputs + channels * self.weights as f32;
        rows * columns * channels * self.cycles + fetched / 2.0
    }

    /// Prepares a call on images laid out like these, in tasks with outputs of at most `largest`.
    pub fn call(
        &self,
        [input, output]: &[Image<'_>; 2],
        largest: [usize; 3],
        has_addend: bool,
        fusion: Fusion<'a>,
    ) -> TransposedCall<'a> {
        let (layer, Window { y, x }) = (self.layer, self.layer.window);
        let writer =
            Writer { reaches_output: output.is_interleaved_f32(), arrangement: Interleaved, adds: false };
        let epilogue = Epilogue::new(layer.target, writer, output.dtype(), has_addend, fusion);
        let stages_input = !input.is_interleaved_f32() || fusion.input_activation != Activation::NONE;
        let piece = self.piece(largest, stages_input || !epilogue.is_idle() || self.copies_input);
        let has_gaps = |axis: Axis, inputs: usize, outputs: usize| {
            let skips = axis.stride > 1 && (axis.size < axis.stride || axis.dilation > 1);
            skips || axis.start + (axis.span(inputs) as isize) < outputs as isize
        };
        let has_gaps =
            has_gaps(y, input.height(), output.height()) || has_gaps(x, input.width(), output.width());
        let staging = Staging { piece, epilogue };
        let streams_weights = self.streams_weights();
        TransposedCall {
            layer,
            fusion,
            staging,
            stages_input,
            has_gaps,
            streams_weights,
            input: input.size(),
        }
    }

    /// Whether the weights leave the cache between pieces.
    fn streams_weights(&self) -> bool {
        self.weights > tuning::resident_weights(self.layer.target.caches())
    }

    /// The cells to ask of a band, each with so many `outputs`. A band of one row is twice as long anyway.
    fn piece_cells(&self, has_rows: bool, outputs: usize, is_copied: bool) -> usize {
        if self.streams_weights() && !is_copied {
            return self.block_cells * tuning::STREAMED_BLOCKS;
        }
        let elements = tuning::band(self.layer.target.caches()) << usize::from(has_rows);
        self.block_cells.max(elements / (self.sizes[0][2] + outputs))
    }

    /// The size of the pieces of a task.
    fn piece(&self, [height, width, channels]: [usize; 3], is_copied: bool) -> [usize; 3] {
        let (target, Window { y, x }) = (self.layer.target, self.layer.window);
        let per_cell = (y.stride.min(height) * x.stride.min(width)) * channels;
        let taps = |axis: Axis| Axis { size: axis.size.div_ceil(axis.stride), ..Axis::POINT };
        let cells = Demand {
            staged_channels: self.sizes[0][2],
            output: [height.div_ceil(y.stride), width.div_ceil(x.stride), per_cell],
            window: Window { y: taps(y), x: taps(x) },
            pixels: self.piece_cells(height > y.stride, per_cell, is_copied),
            grain: [self.tile[0], self.tile[1]],
        }
        .band(target);
        let mut piece = [(cells[0] * y.stride).min(height), (cells[1] * x.stride).min(width), channels];
        // With a large stride a few cells overflow the cache. Only Winograd's tiles must stay whole.
        for (axis, stride) in [y.stride, x.stride].into_iter().enumerate() {
            let fitting = tuning::largest_piece(target.caches()) / (piece[1 - axis] * channels);
            let is_whole = self.tile[axis] > 1 || fitting >= stride;
            let grain = if is_whole { self.tile[axis] * stride } else { 1 };
            if fitting < piece[axis] {
                piece[axis] = piece[axis].min((fitting / grain).max(1) * grain);
            }
        }
        piece
    }
}

impl TransposedCall<'_> {
    /// The most cells of `bundle` in a piece.
    pub(super) fn most_cells(&self, bundle: &Bundle<'_>) -> [usize; 2] {
        [0, 1].map(|axis| bundle.phases[axis].most_cells(self.staging.piece[axis]))
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let (layer, piece, [height, width, inputs]) = (self.layer, self.staging.piece, self.input);
        let image = |[height, width]: [usize; 2], channels: usize| {
            Scratch::bytes_for::<f32>(ImageMut::dense_len([height, width, channels], Interleaved))
        };
        let copy = |size: [usize; 2], is_made: bool| if is_made { image(size, inputs) } else { 0 };
        let for_bundle = |bundle: Bundle<'_>| {
            let cells = self.most_cells(&bundle);
            let read = staged_taps_size(&bundle.window(), [height, width], cells);
            let sums =
                if bundle.phase_count() > 1 { image(cells, bundle.phase_count() * piece[2]) } else { 0 };
            (bundle.scratch_bytes(read, cells).saturating_add(sums))
                .saturating_add(copy(read, self.copies_taps(&bundle)))
        };
        let touching = |axis: Axis, outputs: usize| (outputs + axis.size - 1).div_ceil(axis.stride);
        let shared =
            [touching(layer.window.y, piece[0]).min(height), touching(layer.window.x, piece[1]).min(width)];
        (layer.bundles().map(for_bundle).fold(image([1, 1], piece[2]), usize::max))
            .saturating_add(copy(shared, self.stages_input && layer.is_compact()))
            .saturating_add(self.staging.scratch_bytes())
    }

    /// Whether `bundle` makes its own copy of what a dilated window reads.
    pub(super) fn copies_taps(&self, bundle: &Bundle<'_>) -> bool {
        !self.layer.is_compact() && (self.stages_input || bundle.copies_input())
    }

    /// The rows and columns of the input whose windows overlap the outputs of `size` from `origin` on.
    pub(super) fn inputs_of(&self, origin: [usize; 3], size: [usize; 3]) -> [Range<usize>; 2] {
        let axes = [self.layer.window.y, self.layer.window.x];
        [0, 1].map(|axis| overlapping(axes[axis], origin[axis]..origin[axis] + size[axis], self.input[axis]))
    }

    /// The input and the output of the piece that follows `piece` in a `block` at `origin`.
    fn after(&self, piece: &Piece<'_>, [input, block]: [Image<'_>; 2], origin: [usize; 3]) -> [Stretch; 2] {
        let ([top, left, _], [height, width, _]) = (piece.origin, self.staging.piece);
        let [top, left] = if left + width < block.width() { [top, left + width] } else { [top + height, 0] };
        // Weights from afar need the fetches, and the room in the cache, themselves.
        if top >= block.height() || self.streams_weights || !self.layer.is_compact() {
            return [Stretch::EMPTY; 2];
        }
        let output = block.crop(top..block.height().min(top + height), left..block.width().min(left + width));
        let [rows, columns] = self.inputs_of([origin[0] + top, origin[1] + left, 0], output.size());
        [input.crop(rows, columns), output].map(|image| Stretch::whole(&image))
    }

    /// Computes a block of the output. Panics if it does not fit the call.
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        let ChannelwiseTask { input, addend, output, origin } = task;
        assert!(input.size() == self.input);
        let scale_shift =
            self.fusion.scale_shift.map(|all| all.select(origin[2]..origin[2] + output.channels()));
        // SAFETY: the view reaches no element. It only tells where the next piece lies.
        let block: Image<'_> = unsafe { output.alias(0) };
        self.staging.run(output, addend, scale_shift, scratch, &mut |mut piece, scratch| {
            let upcoming = self.after(&piece, [input, block], origin);
            piece.origin = [0, 1, 2].map(|axis| origin[axis] + piece.origin[axis]);
            self.compute(input, piece, upcoming, scratch);
        });
    }
}
