//! Cutting a walk over elementwise operands into tasks.

use kernlet_kernels::base::Scratch;

use super::context::Context;
use super::share::{share, workers_for};
use crate::Result;
use crate::tensor::{Grids, Walk};

/// Threads share a dense axis in runs of this many elements, which are whole cache lines.
const GRAIN: usize = 64;

impl Walk {
    /// Calls `task` on grids that cover every element once, on as many threads as `cycles` for
    /// each element keep busy.
    pub fn for_each(
        &self,
        cx: &mut Context,
        cycles: f32,
        scratch_bytes: usize,
        task: impl Fn([usize; 3], &Grids, Scratch<'_>) + Sync,
    ) -> Result<()> {
        self.for_each_in_runs(cx, GRAIN, cycles, scratch_bytes, task)
    }

    /// [`Self::for_each`], where threads share a dense axis in runs of `run_len` elements.
    #[inline]
    pub fn for_each_in_runs(
        &self,
        cx: &mut Context,
        run_len: usize,
        cycles: f32,
        scratch_bytes: usize,
        task: impl Fn([usize; 3], &Grids, Scratch<'_>) + Sync,
    ) -> Result<()> {
        self.for_each_part(cx, run_len, cycles, scratch_bytes, |part, mut scratch| {
            part.visit(|size, grids| task(size, grids, scratch.reborrow()));
        })
    }

    /// [`Self::for_each`] for a task that needs no scratch, and takes a thread's whole share at once.
    pub fn for_each_share(&self, cx: &mut Context, cycles: f32, task: impl Fn(&Self) + Sync) -> Result<()> {
        self.for_each_part(cx, GRAIN, cycles, 0, |part, _| task(part))
    }

    #[inline]
    fn for_each_part(
        &self,
        cx: &mut Context,
        run_len: usize,
        cycles: f32,
        scratch_bytes: usize,
        run: impl Fn(&Self, Scratch<'_>) + Sync,
    ) -> Result<()> {
        let workers = workers_for(self.elements() as f32 * cycles, cx.threads());
        if workers == 1 && scratch_bytes == 0 {
            run(self, Scratch::new(&mut []));
            return Ok(());
        }
        if workers == 1 {
            return cx.for_each(1, 1, scratch_bytes, |_, scratch| run(self, scratch));
        }

        // The outermost axis that divides about evenly, or else the one with the most pieces.
        let grain = |axis: usize| if self.is_dense(axis) { run_len } else { 1 };
        let pieces = |axis: usize| self.len_of(axis).div_ceil(grain(axis));
        let even = |&axis: &usize| pieces(axis) >= 8 * workers || pieces(axis).is_multiple_of(workers);
        let most = self.divisible_axes().max_by_key(|&axis| pieces(axis));
        let cut = self.divisible_axes().find(even).or(most).unwrap_or(0);
        let tasks = workers.min(pieces(cut));
        cx.for_each(workers, tasks, scratch_bytes, |index, scratch| {
            let mine = share(pieces(cut), tasks, index);
            let range = mine.start * grain(cut)..self.len_of(cut).min(mine.end * grain(cut));
            run(&self.narrow(cut, range), scratch);
        })
    }
}
