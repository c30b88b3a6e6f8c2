//! Pooling each window from the input itself, for windows that hardly overlap.
//!
//! The lines at each position along the sweep are folded first, and then the positions.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::{GROUP, GroupVectors, OutputLine, PoolSweep, ProblemGroup, combine_each};
use crate::base::tuning::sliding::POOL_BAND_OUTPUTS;
use crate::base::{DType, Float, with_float};
use crate::reduce::Reduction;
use crate::simd::{Kernel, Target, Vouched, opaque};
use crate::sliding::channelwise::{Direction, Sweep};

/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`.
/// - On the scalar target, its input is `f32`.
pub(super) unsafe fn run<R: Reduction>(target: Target, pool: PoolSweep<'_>) {
    debug_assert!(pool.sweep.suits_lanes(target.lanes()));
    debug_assert!(!target.is_scalar() || pool.sweep.input_type == DType::F32);
    // SAFETY: the kernel's conditions are this function's.
    PoolAnyWindow::<R>(pool, unsafe { Vouched::new() }).dispatch(target);
}

/// Under the conditions of [`run`].
struct PoolAnyWindow<'a, R>(PoolSweep<'a>, Vouched<R>);

impl<R: Reduction> WithSimd for PoolAnyWindow<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let sweep = *self.0.sweep;
        let pool = PoolSweep { sweep: &sweep, ..self.0 };
        let (grouped, outputs) = (pool.grouped::<S>(GROUP), sweep.along.outputs);
        let band = if sweep.problems > GROUP { POOL_BAND_OUTPUTS } else { outputs };
        for across in 0..sweep.across.outputs {
            let (taps, first) = sweep.taps_across(across);
            let (lines, line) = (&sweep.lines[..taps.len()], pool.line::<S, R>(simd, across));
            for start in (0..outputs).step_by(band) {
                let band =
                    WindowBand { outputs: start..outputs.min(start + band), first: first.input, lines, line };
                // SAFETY: these are the lines of one of the sweep's positions across.
                unsafe {
                    if const { !S::IS_SCALAR } {
                        for problem in (0..grouped).step_by(GROUP) {
                            band.pool::<R, GROUP>(&sweep, ProblemGroup::new(simd, &pool, problem));
                        }
                    }
                    for problem in grouped..sweep.problems {
                        band.pool::<R, 1>(&sweep, ProblemGroup::new(simd, &pool, problem));
                    }
                }
            }
        }
    }
}

/// Some outputs of `line`, whose windows hold `lines` of the input, counted from `first`.
struct WindowBand<'a, S: Simd> {
    outputs: Range<usize>,
    first: isize,
    lines: &'a [isize],
    line: OutputLine<S>,
}

impl<S: Simd> WindowBand<'_, S> {
    /// # Safety
    /// `sweep` meets the conditions of [`run`], and the band and the group are part of it.
    #[inline(always)]
    unsafe fn pool<R: Reduction, const G: usize>(&self, sweep: &Sweep<'_>, group: ProblemGroup<'_, S, R, G>) {
        debug_assert!(self.outputs.end <= sweep.along.outputs);
        let Direction { axis, inputs, .. } = sweep.along;
        let inputs = if self.lines.is_empty() { 0 } else { inputs };
        for output in self.outputs.clone() {
            let (mut position, mut taps) = (axis.position(output, 0), axis.size);
            if position < 0 || position as usize + axis.extent() > inputs {
                let inside = axis.taps(output, inputs);
                (position, taps) = (axis.position(output, inside.start), inside.len());
            }
            // SAFETY: `taps` positions from `position` on lie on the input, and the sweep has this output.
            unsafe {
                let results = if const { S::IS_SCALAR } {
                    self.fold_window::<R, f32, G>(sweep, &group, position, taps)
                } else {
                    with_float!(sweep.input_type, T => {
                        self.fold_window::<R, T, G>(sweep, &group, position, taps)
                    })
                };
                group.finish(results, &self.line, output);
            }
        }
    }

    /// # Safety
    /// The input is of `T`, and the band's lines have `taps` positions from `position` on, a dilation apart.
    #[inline(always)]
    unsafe fn fold_window<R: Reduction, T: Float, const G: usize>(
        &self,
        sweep: &Sweep<'_>,
        group: &ProblemGroup<'_, S, R, G>,
        mut position: isize,
        taps: usize,
    ) -> GroupVectors<S, G> {
        let (Direction { axis, inputs, steps, .. }, mut results) = (sweep.along, group.identity());
        for _ in 0..taps {
            debug_assert!((position as usize) < inputs);
            // SAFETY: a window with a tap on the input has a line, and this is one of its positions.
            let folded = unsafe { self.fold_lines::<R, T, G>(group, position * steps.input) };
            results = combine_each::<S, R, G>(results, folded);
            position = opaque(position + axis.dilation as isize);
        }
        results
    }

    /// # Safety
    /// There is a line, `offset` is a position along it, and the input's type is `T`.
    #[inline(always)]
    unsafe fn fold_lines<R: Reduction, T: Float, const G: usize>(
        &self,
        group: &ProblemGroup<'_, S, R, G>,
        offset: isize,
    ) -> GroupVectors<S, G> {
        debug_assert!(!self.lines.is_empty());
        // SAFETY: there is a first line, and every line lies on the input.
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
