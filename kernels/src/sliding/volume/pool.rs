//! A pool on volumes is the maximum, or the average, of the pools on each slice under its window.
//!
//! Where windows overlap in depth, a piece passes through several slices and keeps the pools that it will
//! need again.

use super::terms::{SliceTask, Terms};
use crate::base::order::sliding::SMALLEST_JOINED_SLICE;
use crate::base::tuning::sliding::VOLUME_SLICES;
use crate::base::{Addend, Axis, Image, ImageMut, Scratch, VolumeTask, Window, even_part};
use crate::elementwise::copy_image;
use crate::reduce::{Max, Sum};
use crate::simd::Target;
use crate::sliding::pool::Counts;
use crate::sliding::{ChannelwiseCall, PoolKernel, PoolPlan, Pooling};
use crate::stage::ChannelwiseTask;

/// One call of a pool on volumes.
#[derive(Clone, Copy, Debug)]
pub struct PoolVolumePlan {
    depth: Axis,
    /// The most slices that a window meets.
    most_taps: usize,
    /// The pooled slices that are kept: that many, or none.
    kept: usize,
    /// Whether a pooled slice is the slice itself.
    copies: bool,
    /// None for a maximum.
    counts: Option<Counts>,
    plan: PoolPlan,
    terms: Terms,
}

impl PoolVolumePlan {
    /// For a window that passes through so many `slices` as `depth` says. An average counts `padding` before
    /// and after them. `call` has the first slices. Panics if the arguments do not fit together.
    pub fn new(
        target: Target,
        pooling: Pooling,
        (depth, slices, padding): (Axis, usize, [usize; 2]),
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        let most_taps = depth.size.min(slices);
        let overlaps = depth.size > depth.stride && depth.dilation == 1 && most_taps <= VOLUME_SLICES;
        let (kept, copies) = (if overlaps { most_taps } else { 0 }, Self::is_only_in_depth(call));
        let counts = (pooling != Pooling::Max).then(|| Counts::new(depth, slices, padding));
        let terms = Terms::new(target, call, most_taps);
        Self {
            depth,
            most_taps,
            kept,
            copies,
            counts,
            plan: terms.plan(call, |call| PoolPlan::new(target, pooling, call)),
            terms,
        }
    }

    /// Whether the window leaves each slice as it is, and the slices are large enough to be joined one by one.
    pub fn is_only_in_depth(call: &ChannelwiseCall<'_>) -> bool {
        let [input, output] = call.images.map(|image| image.size());
        call.window == Window::POINT && input == output && input[0] * input[1] >= SMALLEST_JOINED_SLICE
    }

    /// The most slices in a task, for an output of that `depth`.
    pub fn slices(&self, depth: usize) -> usize {
        if self.kept > 0 { even_part(depth, VOLUME_SLICES, 1) } else { 1 }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> PoolKernel {
        self.plan.kernel()
    }

    /// Roughly the time for a block of one slice.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        self.terms.cycles(size, self.most_taps, self.plan.cycles(size))
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let kept = Scratch::bytes_for::<f32>(self.kept * self.terms.pitch());
        self.plan.scratch_bytes().saturating_add(self.terms.scratch_bytes() + kept)
    }

    /// Pools a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: VolumeTask<'_>, mut scratch: Scratch<'_>) {
        task.for_each_piece(self.terms.piece, &mut |piece| self.run_piece(piece, scratch.reborrow()));
    }

    fn run_piece(&self, task: VolumeTask<'_>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, mut output, first_slice, origin, .. } = task;
        let run = if self.counts.is_some() { Terms::run::<Sum> } else { Terms::run::<Max> };
        let (pitch, mut next_to_pool) = (self.terms.pitch(), 0);
        let ring = scratch.take::<f32>(self.kept * pitch);
        for (index, slice) in (first_slice..first_slice + output.depth()).enumerate() {
            let (taps, output) = (self.depth.taps(slice, input.depth()), output.slice_mut(index));
            let scale = self.counts.map_or(1.0, |counts| 1.0 / counts.of(slice) as f32);
            let task =
                SliceTask { addend: Addend::None, output, terms: taps.len(), scale, scale_shift: None };
            run(&self.terms, task, scratch.reborrow(), &mut |term, output, scratch| {
                let source = self.depth.position(slice, taps.start + term) as usize;
                if self.kept == 0 {
                    return self.pool(input.slice(source), output, origin, scratch);
                }
                let mut pooled = self.terms.image(&mut ring[source % self.kept * pitch..], output.size());
                if source >= next_to_pool {
                    self.pool(input.slice(source), pooled.reborrow(), origin, scratch);
                    next_to_pool = source + 1;
                }
                copy_image(self.terms.target, pooled.view(), output);
            });
        }
    }

    /// Pools the piece of one slice that starts at `origin`.
    fn pool(&self, input: Image<'_>, output: ImageMut<'_>, origin: [usize; 3], scratch: Scratch<'_>) {
        if self.copies {
            let [rows, columns, channels] =
                [0, 1, 2].map(|axis| origin[axis]..origin[axis] + output.size()[axis]);
            copy_image(self.terms.target, input.crop(rows, columns).select(channels), output);
        } else {
            self.plan.run(ChannelwiseTask { input, addend: Addend::None, output, origin }, scratch);
        }
    }
}
