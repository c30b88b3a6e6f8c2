//! Cutting a few long lines into sections, which threads fold apart.
//!
//! A section is a power of two of blocks, and their totals are joined pairwise. Either order of a sum
//! joins its blocks in that way, so the cut changes no value.

use super::totals::Step;
use super::{ReducePlan, Statistic};
use crate::base::order::reduce::BLOCK;
use crate::base::tuning::reduce::{SECTION_TOTALS, SECTIONS_PER_WORKER};
use crate::base::{DType, Grid, Scratch};
use crate::elementwise::copy_grid;

/// The sections of the lines of one grid.
#[derive(Clone, Copy, Debug)]
pub struct Sections<'a> {
    plan: &'a ReducePlan,
    size: [usize; 3],
    lines: usize,
    len: usize,
}

impl<'a> Sections<'a> {
    /// The most totals that sections leave.
    pub const TOTALS: usize = SECTION_TOTALS;

    /// `None` if the `size` lines of the plan are enough for `workers`, or cannot be cut.
    #[inline]
    pub fn new(plan: &'a ReducePlan, size: [usize; 3], workers: usize) -> Option<Self> {
        let (lines, wanted) = (size[0] * size[1] * size[2], SECTIONS_PER_WORKER * workers);
        let is_one_fold = !matches!(plan.statistic, Statistic::LogSumExp | Statistic::Place { .. });
        if workers == 1 || !is_one_fold || lines >= wanted * plan.grain() || lines * workers > Self::TOTALS {
            return None;
        }
        let len = plan.line.elements().div_ceil(wanted.min(Self::TOTALS / lines)).next_power_of_two();
        Some(Self { plan, size, lines, len: len.max(BLOCK) }).filter(|sections| sections.count() >= workers)
    }

    /// The number of sections in each line.
    pub fn count(&self) -> usize {
        self.plan.line.elements().div_ceil(self.len)
    }

    /// Folds section `index` of each line, into a part of `totals` that is its own.
    ///
    /// # Safety
    /// - `index` is below the count, and the input is as [`ReducePlan::run`] needs it.
    /// - `totals` is writable for [`Self::TOTALS`] numbers, and is shared only with other sections.
    pub unsafe fn fold(&self, index: usize, input: Grid, totals: *mut f32, scratch: Scratch<'_>) {
        debug_assert!(index < self.count() && self.count() * self.lines <= Self::TOTALS);
        let section = index * self.len..self.plan.line.elements().min((index + 1) * self.len);
        // SAFETY: the totals hold the results of every section.
        unsafe {
            let output = Grid::dense(totals.add(index * self.lines).cast(), DType::F32, self.size);
            self.plan.for_section(section).run(self.size, input, output, scratch);
        }
    }

    /// Joins the totals of all sections, and writes the results. Panics if some are missing.
    ///
    /// # Safety
    /// The output is as [`ReducePlan::run`] needs it.
    pub unsafe fn finish(&self, totals: &mut [f32], output: Grid) {
        let (ReducePlan { target, statistic, line, .. }, count) = (*self.plan, self.count());
        for distance in (0..count.next_power_of_two().ilog2()).map(|level| 1 << level) {
            for index in (0..count - distance).step_by(2 * distance) {
                let (earlier, later) = totals[index * self.lines..].split_at_mut(distance * self.lines);
                Step::joining(statistic, &later[..self.lines]).apply(target, &mut earlier[..self.lines]);
            }
        }
        let results = &mut totals[..self.lines];
        if let Some(step) = Step::finishing(statistic, line.elements(), &[]) {
            step.apply(target, results);
        }
        let results = Grid::dense(results.as_mut_ptr().cast(), DType::F32, self.size);
        // SAFETY: both grids hold a result for each line.
        unsafe { copy_grid(target, self.size, results, output) };
    }
}
