//! Volumes, whose window is a stack of 3x3 ones.
//!
//! The taps of the depth are summed between the transforms, as if they were further input channels. A block
//! has the same patches in several slices. Each slice of its input is then transformed once for all the taps
//! that read it, and small slices share one pass over the weights.
//!
//! ```text
//! for block of patches:
//!     for slice of the input: values[slice] = forward(slice)
//!     for panel:
//!         for point: sums[slice] = Σ values[slice + tap] × weights[tap], over the taps on the input
//!         for slice of the output: slice = epilogue(backward(sums[slice]))
//! ```

use std::ops::Range;

use super::Winograd;
use super::matrices::Matrices;
use super::patches::{Patches, patches_in, tilings};
use super::spectrum::{QUAD, Sums, Values};
use super::transform::TransformOutput;
use super::volume_block::{Block, Products};
use crate::base::Arrangement::Interleaved;
use crate::base::order::conv::{self as model, MAX_WINOGRAD_DEPTH};
use crate::base::tuning::conv::{VOLUME_PATCHES, VOLUME_PATCHES_ACROSS};
use crate::base::{Axis, ImageMut, Scratch, VolumeTask, Window, even_part, parts};
use crate::conv::tiling::TILE;
use crate::conv::{DenseKernel, Filter, Problem, VolumeCall, VolumeProblem};
use crate::gemm::{Panel, Row, TileState};
use crate::simd::{Kernel, Target, Vouched};
use crate::stage::{Piece, Sink, Staging, stage_input};

/// The weights are those of a layer on images whose input channels are each tap's in turn.
#[derive(Clone, Copy, Debug)]
pub(in crate::conv) struct WinogradVolumes {
    pub(super) stacked: Winograd,
    /// The input channels of one group.
    pub(super) inputs: usize,
    depth: Axis,
}

/// The size of an image with as many patches as the output of `problem`.
fn as_image(problem: &VolumeProblem) -> [usize; 2] {
    let [height, width] = problem.slice.output;
    [problem.depth.saturating_mul(height.next_multiple_of(TILE)), width]
}

impl WinogradVolumes {
    /// None if the window does not allow it.
    pub fn new(target: Target, filter: Filter, depth: Axis, likely: &VolumeProblem) -> Option<Self> {
        let Filter { inputs, window: Window { y, x }, .. } = filter;
        if [depth.stride, y.dilation, x.dilation] != [1; 3] || depth.extent() > MAX_WINOGRAD_DEPTH {
            return None;
        }
        let stacked =
            Winograd::new(target, Filter { inputs: depth.size * inputs, ..filter }, as_image(likely))?;
        Some(Self { stacked, inputs, depth })
    }

    pub fn stacked_filter(&self) -> Filter {
        self.stacked.filter
    }

    /// The modelled time for one group of `problem`.
    pub fn cycles(&self, problem: &VolumeProblem) -> f32 {
        let (Filter { groups, inputs, outputs, window }, output) = (self.stacked.filter, as_image(problem));
        let patches = patches_in(tilings(&window, output)) as f32;
        let transforms = |inputs| model::transform_3x3_cycles(patches, [inputs, outputs], groups);
        self.stacked.cycles(&Problem { output, ..problem.slice }) - transforms(inputs)
            + transforms(self.inputs)
    }

    /// Roughly the time for a task whose output has so many `slices` of `size`.
    pub fn task_cycles(&self, slices: usize, size: [usize; 3]) -> f32 {
        let Winograd { target, filter, .. } = self.stacked;
        let weights = self.packed_len() as f32 * size[2] as f32 / (filter.groups * filter.outputs) as f32;
        (slices as f32 * self.stacked.operations(size) / target.lanes() as f32 + weights) / 2.0
    }

    pub fn packed_len(&self) -> usize {
        self.stacked.packed_len()
    }

    /// Room for the weights in their stacked order.
    pub fn spare_len(&self) -> usize {
        let filter = self.stacked.filter;
        filter.groups * filter.outputs * filter.depth()
    }

    /// Packs OIDHW `weights`.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        let (taps, per_output) = (self.depth.size, self.stacked.filter.inputs);
        let filters = weights.as_chunks::<9>().0.chunks_exact(per_output);
        for (filter, stacked) in filters.zip(spare.as_chunks_mut::<9>().0.chunks_exact_mut(per_output)) {
            for (index, window) in filter.iter().enumerate() {
                stacked[index % taps * self.inputs + index / taps] = *window;
            }
        }
        self.stacked.pack(spare, bias, packed);
    }

    pub fn grain(&self) -> [usize; 3] {
        self.stacked.grain()
    }

    pub fn kernel(&self) -> DenseKernel {
        if self.stacked.is_compact() { DenseKernel::Winograd3x3SmallMaps } else { DenseKernel::Winograd3x3 }
    }

    /// The patches side by side in a block.
    fn across(width: usize) -> usize {
        even_part(width.div_ceil(TILE), VOLUME_PATCHES_ACROSS, 1)
    }

    /// The slices in a block. Neighbouring blocks both transform those that they share, so there are many.
    pub fn slices(depth: usize, width: usize) -> usize {
        even_part(depth, VOLUME_PATCHES / Self::across(width).max(QUAD), 1)
    }

    /// The height and width of a block, and how one panel of it is finished in each slice.
    fn staging(&self, call: &VolumeCall<'_>) -> Staging {
        let VolumeCall { slices, largest: [height, width, _], .. } = *call;
        let across = Self::across(width);
        let down = even_part(height.div_ceil(TILE), VOLUME_PATCHES / (slices * across), 1);
        let epilogue = call.epilogue(self.stacked.target);
        Staging { piece: [TILE * down, TILE * across, self.stacked.panels.width], epilogue }
    }

    pub(super) fn sums_pitch(&self) -> usize {
        self.stacked.panels.vectors() * self.stacked.target.lanes()
    }

    pub fn scratch_bytes(&self, call: &VolumeCall<'_>) -> usize {
        let staging @ Staging { piece: [height, width, _], .. } = self.staging(call);
        let (patches, inputs) = ((height / TILE * (width / TILE)).next_multiple_of(QUAD), self.inputs);
        let slices_read = self.depth.span(call.slices).min(call.input.depth());
        let staged = ImageMut::dense_len([height + 2, width + 2, inputs], Interleaved);
        let pieces = [
            Scratch::bytes_for::<f32>(Values::len(slices_read * patches, inputs)),
            Scratch::bytes_for::<f32>(Sums::len(call.slices * patches, self.sums_pitch())),
            Scratch::bytes_for::<f32>(inputs),
            Scratch::bytes_for::<isize>(self.depth.size * inputs),
            Scratch::bytes_for::<Row>(call.slices * patches),
            Matrices::scratch_bytes(&self.stacked),
            TileState::SCRATCH_BYTES,
            Scratch::bytes_for::<f32>(staged).max(staging.scratch_bytes()),
        ];
        pieces.into_iter().fold(0, usize::saturating_add)
    }

    /// Panics unless the task fits the call, and that the filter.
    pub fn run(
        &self,
        packed: &[f32],
        call: &VolumeCall<'_>,
        mut task: VolumeTask<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let Filter { groups, window: Window { y, x }, .. } = self.stacked.filter;
        let moved = |axis: Axis, to: Axis| Axis { start: to.start, ..axis };
        assert!(call.depth == moved(self.depth, call.depth));
        assert!(call.window == Window { y: moved(y, call.window.y), x: moved(x, call.window.x) });
        assert!(packed.len() == self.packed_len() && task.input.first().channels() == groups * self.inputs);
        let (staging, [height, width, _]) = (self.staging(call), task.output.first().size());
        for rows in parts(height, staging.piece[0]) {
            for columns in parts(width, staging.piece[1]) {
                self.run_block(
                    packed,
                    (call, &staging),
                    &mut task,
                    [rows.clone(), columns],
                    scratch.reborrow(),
                );
            }
        }
    }

    /// Computes `rows` and `columns` in each slice of the task.
    fn run_block(
        &self,
        packed: &[f32],
        (call, staging): (&VolumeCall<'_>, &Staging),
        task: &mut VolumeTask<'_>,
        [rows, columns]: [Range<usize>; 2],
        mut scratch: Scratch<'_>,
    ) {
        let (Winograd { target, panels, .. }, inputs) = (self.stacked, self.inputs);
        let ([top, left, first_channel], slices) = (task.origin, task.output.depth());
        let (read, depth) = call.depth.crop(task.first_slice..task.first_slice + slices, task.input.depth());
        let patches = Patches::new(tilings(&call.window, [rows.len(), columns.len()]), 0, usize::MAX);
        let mut block = Block::new(self, depth, [read.len(), slices], patches, &mut scratch);
        let (window, mut transformed) = (call.window.from(top, left), None);
        for panel in panels.within(first_channel..first_channel + task.output.first().channels()) {
            let Panel { group, pitch, .. } = panel;
            if transformed.replace(group) != Some(group) {
                for (index, slice) in read.clone().enumerate() {
                    let input = task.input.slice(slice).select(group * inputs..(group + 1) * inputs);
                    let (mut input, window) = input.crop_for(&window, rows.clone(), columns.clone());
                    let mut scratch = scratch.reborrow();
                    if !input.is_interleaved_f32() || call.fusion.activates_input() {
                        input = stage_input(
                            target,
                            input,
                            (Interleaved, call.fusion.input_activation),
                            &mut scratch,
                        );
                    }
                    block.transform(index, input, window);
                }
            }
            let (bias, weights) = packed[panel.start * self.stacked.rows()..].split_at(pitch);
            // SAFETY: every slice that the block reads has been transformed, and these are a panel's weights.
            let _vouched = unsafe { Vouched::new() };
            Products { block: &mut block, weights, pitch, _vouched }.dispatch(target);

            let scale_shift = call.fusion.scale_shift.map(|all| all.select(panel.channels.clone()));
            let channels = panel.channels.start - first_channel..panel.channels.end - first_channel;
            for slice in 0..slices {
                let sums = block.sums.from(slice * block.pitch);
                let finish = &mut |Piece { mut output, addend, clamp, .. }: Piece<'_>, _: Scratch<'_>| {
                    assert!(output.is_interleaved_f32() && output.size()[..2] == [rows.len(), columns.len()]);
                    let (sink, strides) = (Sink::new(&mut output, addend, clamp), output.strides());
                    // SAFETY: the sums are complete, and the output is their patches and channels.
                    let _vouched = unsafe { Vouched::new() };
                    TransformOutput {
                        sums,
                        bias,
                        channels: output.channels(),
                        patches,
                        sink,
                        strides,
                        _vouched,
                    }
                    .dispatch(target);
                };
                let addend = (task.addend)
                    .map(|all| all.slice(slice).crop(rows.clone(), columns.clone()).select(channels.clone()));
                let output =
                    task.output.slice_mut(slice).crop(rows.clone(), columns.clone()).select(channels.clone());
                staging.run(output, addend, scale_shift, scratch.reborrow(), finish);
            }
        }
    }
}
