//! Pooling each window from the input itself, for windows that hardly overlap.
//!
//! The lines at each position along the sweep are folded first, and then the positions. A window
//! that starts where the last one ended, as 3x3 does at stride 2, takes that position over.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::group::{GROUP, Group, Job, Line, Vectors, combine_each};
use super::reduction::Reduction;
use crate::element::with_element;
use crate::simd::Kernel;
use crate::{Element, Target};

pub(super) fn run<R: Reduction>(target: Target, job: Job<'_>) {
    with_element!(job.sweep.input_type, T => Direct::<R, T> { job, types: PhantomData }.dispatch(target));
}

struct Direct<'a, R, T> {
    job: Job<'a>,
    types: PhantomData<(R, T)>,
}

impl<R: Reduction, T: Element> WithSimd for Direct<'_, R, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let sweep = *self.job.sweep;
        let job = Job { sweep: &sweep, ..self.job };
        let grouped = job.grouped(GROUP);
        for across in 0..sweep.across.outputs {
            let (taps, first) = sweep.taps_across(across);
            let (lines, line) = (&sweep.lines[..taps.len()], job.line::<S, R>(simd, across));
            // SAFETY: these are the lines of one of the sweep's positions across.
            unsafe {
                for problem in (0..grouped).step_by(GROUP) {
                    Self::pool_line::<S, GROUP>(
                        &job,
                        Group::new(simd, &job, problem),
                        first.input,
                        lines,
                        &line,
                    );
                }
                for problem in grouped..sweep.problems {
                    Self::pool_line::<S, 1>(&job, Group::new(simd, &job, problem), first.input, lines, &line);
                }
            }
        }
    }
}

impl<R: Reduction, T: Element> Direct<'_, R, T> {
    /// # Safety
    /// The windows of `line` hold `lines` of the input, counted from `first`.
    #[inline(always)]
    unsafe fn pool_line<S: Simd, const G: usize>(
        job: &Job<'_>,
        group: Group<'_, S, R, T, G>,
        first: isize,
        lines: &[isize],
        line: &Line<S>,
    ) {
        let along = job.sweep.along;
        let (axis, inputs) = (along.axis, if lines.is_empty() { 0 } else { along.inputs });
        let (mut last, mut last_position) = (group.identity(), -1);
        for output in 0..along.outputs {
            let (mut position, mut taps) = (axis.position(output, 0), axis.size);
            if position < 0 || position as usize + axis.extent() > inputs {
                let inside = axis.taps(output, inputs);
                (position, taps) = (axis.position(output, inside.start), inside.len());
            }
            let mut results = group.identity();
            // SAFETY: `taps` positions from `position` on lie on the input, and the output exists.
            unsafe {
                if taps > 0 {
                    if position != last_position {
                        last = Self::fold_lines(&group, first + position * along.steps.input, lines);
                    }
                    results = last;
                    for _ in 1..taps {
                        position += axis.dilation as isize;
                        last = Self::fold_lines(&group, first + position * along.steps.input, lines);
                        results = combine_each::<S, R, G>(results, last);
                    }
                    last_position = position;
                }
                group.finish(results, line, output);
            }
        }
    }

    /// # Safety
    /// There is a line, and each is a position of the input, counted from `first`.
    #[inline(always)]
    unsafe fn fold_lines<S: Simd, const G: usize>(
        group: &Group<'_, S, R, T, G>,
        first: isize,
        lines: &[isize],
    ) -> Vectors<S, G> {
        // SAFETY: the caller's promise.
        unsafe {
            let (top, others) = lines.split_first().unwrap_unchecked();
            let mut totals = group.read(first + top);
            for line in others {
                totals = combine_each::<S, R, G>(totals, group.read(first + line));
            }
            totals
        }
    }
}
