//! Pooling each window from the input itself, for windows that hardly overlap.
//!
//! The lines at each position along the sweep are folded first, and then the positions.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::{GROUP, Group, Job, Line, Vectors, combine_each};
use crate::base::{Float, with_float};
use crate::reduce::Reduction;
use crate::simd::{Kernel, Target, opaque};
use crate::sliding::channelwise::{Direction, Sweep};

/// The outputs that a group passes before the next takes its turn, so that memory is read nearly in order.
const BAND: usize = 8;

pub(super) fn run<R: Reduction>(target: Target, job: Job<'_>) {
    Direct::<R>(job, PhantomData).dispatch(target);
}

struct Direct<'a, R>(Job<'a>, PhantomData<R>);

impl<R: Reduction> WithSimd for Direct<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let sweep = *self.0.sweep;
        let job = Job { sweep: &sweep, ..self.0 };
        let (grouped, outputs) = (job.grouped::<S>(GROUP), sweep.along.outputs);
        let band = if sweep.problems > GROUP { BAND } else { outputs };
        for across in 0..sweep.across.outputs {
            let (taps, first) = sweep.taps_across(across);
            let (lines, line) = (&sweep.lines[..taps.len()], job.line::<S, R>(simd, across));
            for start in (0..outputs).step_by(band) {
                let band =
                    Band { outputs: start..outputs.min(start + band), first: first.input, lines, line };
                // SAFETY: these are the lines of one of the sweep's positions across.
                unsafe {
                    for problem in (0..grouped).step_by(GROUP) {
                        band.pool::<R, GROUP>(&sweep, Group::new(simd, &job, problem));
                    }
                    for problem in grouped..sweep.problems {
                        band.pool::<R, 1>(&sweep, Group::new(simd, &job, problem));
                    }
                }
            }
        }
    }
}

/// Some outputs of `line`, whose windows hold `lines` of the input, counted from `first`.
struct Band<'a, S: Simd> {
    outputs: Range<usize>,
    first: isize,
    lines: &'a [isize],
    line: Line<S>,
}

impl<S: Simd> Band<'_, S> {
    /// # Safety
    /// The band is part of `sweep`.
    #[inline(always)]
    unsafe fn pool<R: Reduction, const G: usize>(&self, sweep: &Sweep<'_>, group: Group<'_, S, R, G>) {
        let Direction { axis, inputs, steps, .. } = sweep.along;
        let inputs = if self.lines.is_empty() { 0 } else { inputs };
        for output in self.outputs.clone() {
            let (mut position, mut taps) = (axis.position(output, 0), axis.size);
            if position < 0 || position as usize + axis.extent() > inputs {
                let inside = axis.taps(output, inputs);
                (position, taps) = (axis.position(output, inside.start), inside.len());
            }
            let mut results = group.identity();
            with_float!(sweep.input_type, T => {
                for _ in 0..taps {
                    // SAFETY: `taps` positions from `position` on lie on the input.
                    let folded = unsafe { self.fold_lines::<R, T, G>(&group, position * steps.input) };
                    results = combine_each::<S, R, G>(results, folded);
                    position = opaque(position + axis.dilation as isize);
                }
            });
            // SAFETY: the caller's promise.
            unsafe { group.finish(results, &self.line, output) };
        }
    }

    /// # Safety
    /// There is a line, `offset` is a position along it, and the input's type is `T`.
    #[inline(always)]
    unsafe fn fold_lines<R: Reduction, T: Float, const G: usize>(
        &self,
        group: &Group<'_, S, R, G>,
        offset: isize,
    ) -> Vectors<S, G> {
        // SAFETY: the caller's promise.
        unsafe {
            let (top, others) = self.lines.split_first().unwrap_unchecked();
            let mut totals = group.read::<T>(self.first + offset + top);
            for line in others {
                totals = combine_each::<S, R, G>(totals, group.read::<T>(self.first + offset + line));
            }
            totals
        }
    }
}
