//! A pool on volumes is the maximum, or the average, of the pools on each slice under its window.

use super::terms::{SliceTask, Terms};
use crate::base::{Addend, Axis, Scratch, VolumeTask};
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
        let counts = (pooling != Pooling::Max).then(|| Counts::new(depth, slices, padding));
        let terms = Terms::new(target, call, most_taps);
        Self {
            depth,
            most_taps,
            counts,
            plan: terms.plan(call, |call| PoolPlan::new(target, pooling, call)),
            terms,
        }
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
        self.plan.scratch_bytes().saturating_add(self.terms.scratch_bytes())
    }

    /// Pools a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: VolumeTask<'_>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, mut output, first_slice, origin, .. } = task;
        let run = if self.counts.is_some() { Terms::run::<Sum> } else { Terms::run::<Max> };
        for (index, slice) in (first_slice..first_slice + output.depth()).enumerate() {
            let (taps, output) = (self.depth.taps(slice, input.depth()), output.slice_mut(index));
            let scale = self.counts.map_or(1.0, |counts| 1.0 / counts.of(slice) as f32);
            let task = SliceTask {
                addend: Addend::None,
                output,
                origin,
                terms: taps.len(),
                scale,
                scale_shift: None,
            };
            run(&self.terms, task, scratch.reborrow(), &mut |term, origin, output, scratch| {
                let input = input.slice(self.depth.position(slice, taps.start + term) as usize);
                self.plan.run(ChannelwiseTask { input, addend: Addend::None, output, origin }, scratch);
            });
        }
    }
}
