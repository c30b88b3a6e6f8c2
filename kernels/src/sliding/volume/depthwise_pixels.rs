//! A depthwise layer on volumes with enough channels to fill vectors.
//!
//! The general kernel takes a list of runs of taps, wherever they lie, so it sums the whole window in
//! registers. A piece passes through several slices, which find most of their input in cache.

use crate::base::Arrangement::Interleaved;
use crate::base::tuning::sliding::{
    FEWEST_PIECE_ROWS, MOST_PIECE_CHANNELS, STAGED_VOLUME_CHANNELS, VOLUME_COLUMNS, VOLUME_SLICES,
    volume_piece,
};
use crate::base::{Activation, Axis, MAX_LANES, ScaleShift, Scratch, Volume, VolumeTask, Window, even_part};
use crate::simd::Target;
use crate::sliding::{ChannelwiseCall, DepthwiseFilter};
use crate::stage::{Epilogue, Piece, Staging, Writer, stage_volume, staged_volume_bytes};

#[derive(Clone, Copy, Debug)]
pub(super) struct DepthwisePixels<'a> {
    target: Target,
    filter: DepthwiseFilter,
    packed: &'a [f32],
    depth: Axis,
    window: Window,
    /// The most slices in a piece.
    pub slices: usize,
    staging: Staging,
    /// The activation of an input that passes through scratch, and the bytes that it takes there.
    staged_input: Option<(Activation, usize)>,
}

impl<'a> DepthwisePixels<'a> {
    pub fn new(
        target: Target,
        (&filter, packed): (&DepthwiseFilter, &'a [f32]),
        (input, depth, slices): (Volume<'_>, Axis, usize),
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        let ChannelwiseCall { window, images: [first, output], has_addend, fusion, .. } = *call;
        let ([height, width, channels], slices) = (output.size(), even_part(slices, VOLUME_SLICES, 1));
        let stages = !first.is_interleaved_f32() || fusion.activates_input();
        let most_channels = if stages { STAGED_VOLUME_CHANNELS } else { MOST_PIECE_CHANNELS };
        let channels = even_part(channels, most_channels, MAX_LANES).min(channels);
        let columns = even_part(width, VOLUME_COLUMNS, 1);
        let cached_slices = if stages { depth.span(slices) } else { depth.size + 1 };
        let per_row = [window.y.stride, window.x.span(columns), channels]
            .into_iter()
            .fold(cached_slices, usize::saturating_mul);
        let rows = even_part(height, (volume_piece(target.caches()) / per_row).max(FEWEST_PIECE_ROWS), 1);

        let writer =
            Writer { reaches_output: output.is_interleaved_f32(), arrangement: Interleaved, adds: false };
        let epilogue = Epilogue::new(target, writer, output.dtype(), has_addend, fusion);
        let staged_bytes = staged_volume_bytes(&input, (depth, window), [slices, rows, columns, channels]);
        let staged_input = stages.then_some((fusion.input_activation, staged_bytes));
        let staging = Staging { piece: [rows, columns, channels], epilogue };
        Self { target, filter, packed, depth, window, slices, staging, staged_input }
    }

    /// Roughly the time for a task that has a block of `size` in each of its slices.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let Self { depth, window: Window { y, x }, slices, .. } = *self;
        let read = depth.span(slices) as f32 * y.span(height) as f32 * x.span(width) as f32;
        let products = (slices * depth.size * self.filter.taps) as f32 * height as f32 * width as f32;
        channels as f32 * (products / self.target.lanes() as f32 + read / 4.0)
    }

    pub fn scratch_bytes(&self) -> usize {
        (self.filter.volume_scratch_bytes(self.depth.size))
            .saturating_add(self.staging.scratch_bytes())
            .saturating_add(self.staged_input.map_or(0, |(_, bytes)| bytes))
    }

    pub fn run(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, mut scratch: Scratch<'_>) {
        task.for_each_piece(self.staging.piece, &mut |piece| {
            self.run_piece(piece, scale_shift, scratch.reborrow())
        });
    }

    fn run_piece(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, addend, mut output, first_slice, origin: [top, left, first] } = task;
        let (slices, [height, width, channels]) = (output.depth(), output.first().size());
        let outputs = [first_slice..first_slice + slices, top..top + height, left..left + width];
        let (mut input, (depth, window)) =
            input.select(first..first + channels).crop_for((self.depth, self.window), outputs);
        if let Some((activation, _)) = self.staged_input {
            input = stage_volume(self.target, input, activation, &mut scratch);
        }
        let scale_shift = scale_shift.map(|all| all.select(first..first + channels));
        for slice in 0..slices {
            let depth = Axis { start: depth.position(slice, 0), ..depth };
            let convolve = &mut |Piece { output, clamp, .. }: Piece<'_>, scratch: Scratch<'_>| {
                self.filter.run_on_volume(
                    self.target,
                    self.packed,
                    (input, depth, window),
                    (output, first),
                    clamp,
                    scratch,
                );
            };
            let addend = addend.map(|addend| addend.slice(slice));
            self.staging.run(output.slice_mut(slice), addend, scale_shift, scratch.reborrow(), convolve);
        }
    }
}
