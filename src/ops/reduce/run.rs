//! Checking a reduction, and sharing it among threads.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use kernlet_kernels::base::Grid;
use kernlet_kernels::reduce::{Line, ReducePlan, Sections, Statistic};

use super::reduced::Reduced;
use crate::error::ensure;
use crate::schedule::workers_for;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Walk};
use crate::{Context, Result};

pub(super) fn run(
    cx: &mut Context,
    statistic: Statistic,
    input: AnyRef<'_>,
    output: AnyMut<'_>,
    axes: &[usize],
) -> Result<()> {
    let (from, to) = (input.shape(), output.shape());
    let reduced = Reduced::new(from, axes)?;
    ensure!(
        reduced.gives(from, to),
        Shape,
        "the output has shape {to:?}, but reducing axes {axes:?} of {from:?} gives {:?} or {:?}",
        reduced.shape(from, true),
        reduced.shape(from, false)
    );
    let line = Line::new(from, input.strides(), &reduced.0);
    let has_result = line.elements() > 0 || !matches!(statistic, Statistic::Place { .. });
    ensure!(has_result, Shape, "axis {} of shape {from:?} is empty", axes[0]);
    if to.elements() == 0 {
        return Ok(());
    }

    // Doing without a walk spares a small call most of its cost.
    if input.is_contiguous()
        && output.is_contiguous()
        && let Some([outer, inner]) = reduced.around(from)
    {
        let (size, len) = ([1, outer, inner], line.elements());
        let x =
            || Grid { first: input.first(), dtype: input.dtype(), strides: [0, (len * inner) as isize, 1] };
        let y = || Grid { first: output.first(), dtype: output.dtype(), strides: [0, inner as isize, 1] };
        let plan = ReducePlan::new(cx.kernel_target(), statistic, line, size, x());
        if workers_for(to.elements() as f32 * plan.cycles(), cx.threads()) == 1 {
            cx.record(Selected::Reduce(plan.kernel()));
            // SAFETY: the grids cover the tensors, and the output is borrowed exclusively.
            return cx.for_each(1, 1, plan.scratch_bytes(), |_, scratch| unsafe {
                plan.run(size, x(), y(), scratch)
            });
        }
    }
    run_walk(cx, statistic, line, input, output.reshape(&reduced.shape(from, true))?)
}

/// For an output that is not empty, and has the axes of `line` with length 1.
#[inline(never)]
fn run_walk(
    cx: &mut Context,
    statistic: Statistic,
    line: Line,
    input: AnyRef<'_>,
    output: AnyMut<'_>,
) -> Result<()> {
    let lines = output.shape().elements();
    let walk = Walk::new(&output, &[input], None);
    let (size, [_, x, ..]) = walk.inner();
    let plan = ReducePlan::new(cx.kernel_target(), statistic, line, size, x);
    cx.record(Selected::Reduce(plan.kernel()));
    let workers = workers_for(lines as f32 * plan.cycles(), cx.threads());
    if size[0] * size[1] * size[2] == lines
        && let Some(sections) = Sections::new(&plan, size, workers)
    {
        // SAFETY: the walk is one grid of the input's lines and of the output, which is borrowed exclusively.
        return unsafe { run_in_sections(cx, workers, &sections, plan.scratch_bytes(), &walk) };
    }
    walk.for_each_in_runs(
        cx,
        plan.grain(),
        plan.cycles(),
        plan.scratch_bytes(),
        |size, &[y, x, ..], scratch| {
            // SAFETY: each task has its own part of the output, which is borrowed exclusively.
            unsafe { plan.run(size, x, y, scratch) }
        },
    )
}

/// # Safety
/// The walk's inner grids are those of the sections: its input is readable, and its output writable.
#[inline(never)]
unsafe fn run_in_sections(
    cx: &mut Context,
    workers: usize,
    sections: &Sections<'_>,
    scratch_bytes: usize,
    walk: &Walk,
) -> Result<()> {
    let mut totals = [0.0; Sections::TOTALS];
    let shared = AtomicPtr::new(totals.as_mut_ptr());
    cx.for_each(workers, sections.count(), scratch_bytes, |index, scratch| {
        let (_, [_, x, ..]) = walk.inner();
        // SAFETY: each section is folded once, and nothing else uses the totals meanwhile.
        unsafe { sections.fold(index, x, shared.load(Relaxed), scratch) }
    })?;
    let (_, [y, ..]) = walk.inner();
    // SAFETY: the output is writable.
    unsafe { sections.finish(&mut totals, y) };
    Ok(())
}
