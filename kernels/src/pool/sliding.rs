//! Separable pooling.
//!
//! The lines of a window are first folded into one vector at each position along the sweep. Those
//! wait in a small ring, where every window that covers them finds them. A running sum would be
//! cheaper still, but it drifts and smears NaN.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::{Max, PoolPlan, Pooling, Reduction, Sum};
use crate::channelwise::{Operator, Sweep};
use crate::element::with_element;
use crate::simd::{F32s, Kernel, MAX_LANES};
use crate::{Arrangement, Axis, Element, Scratch, Target};

/// The problems that are pooled side by side, to share the loops' overhead and hide latency.
pub(super) const GROUP: usize = 4;

type Group<S> = [F32s<S>; GROUP];

impl PoolPlan {
    pub(super) fn sliding_scratch_bytes(&self) -> usize {
        let (window, [height, width, _]) = (self.route.problem.window, self.route.input);
        let slots = match self.route.arrangement {
            Arrangement::Interleaved => ring_slots(window.x, width),
            _ => ring_slots(window.y, height),
        };
        Scratch::bytes_for::<[[f32; MAX_LANES]; GROUP]>(slots)
    }

    /// The number of taps that output `index` is divided by, down the rows (0) or along them (1).
    #[inline(always)]
    fn count(&self, side: usize, index: usize) -> f32 {
        let Pooling::Average { counted_padding } = self.pooling else { return 1.0 };
        let window = &self.route.problem.window;
        let axis = if side == 0 { &window.y } else { &window.x };
        let (before, after) = (counted_padding[side], counted_padding[side + 2]);
        let counted = Axis { start: axis.start + before as isize, ..*axis };
        counted.taps(index, before + self.route.input[side] + after).len().max(1) as f32
    }
}

/// A power of two, or 0 if no two windows share a position.
fn ring_slots(axis: Axis, inputs: usize) -> usize {
    if axis.stride < axis.extent() { axis.extent().min(inputs).next_power_of_two() } else { 0 }
}

impl Operator for PoolPlan {
    unsafe fn sweep(&self, target: Target, sweep: &Sweep<'_>, mut scratch: Scratch<'_>) {
        fn run<R: Reduction>(plan: &PoolPlan, target: Target, sweep: &Sweep<'_>, ring: &mut [f32]) {
            with_element!(sweep.input_type, T => if sweep.width < target.lanes() {
                Sliding::<R, T, true> { plan, sweep, ring, types: PhantomData }.dispatch(target)
            } else {
                Sliding::<R, T, false> { plan, sweep, ring, types: PhantomData }.dispatch(target)
            })
        }
        let ring = scratch.take(ring_slots(sweep.along.axis, sweep.along.inputs) * GROUP * target.lanes());
        match self.pooling {
            Pooling::Max => run::<Max>(self, target, sweep, ring),
            Pooling::Average { .. } => run::<Sum>(self, target, sweep, ring),
        }
    }
}

/// Made only under the conditions of [`Operator::sweep`].
struct Sliding<'a, R, T, const NARROW: bool> {
    plan: &'a PoolPlan,
    sweep: &'a Sweep<'a>,
    ring: &'a mut [f32],
    types: PhantomData<(R, T)>,
}

impl<R: Reduction, T: Element, const NARROW: bool> WithSimd for Sliding<'_, R, T, NARROW> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let sweep = self.sweep;
        for across in 0..sweep.across.outputs {
            let counts = self.counts_across(simd, across);
            for first in (0..sweep.problems).step_by(GROUP) {
                // SAFETY: the sweep has this position and this problem.
                unsafe { self.pool_line(simd, across, first, counts) };
            }
        }
    }
}

impl<R: Reduction, T: Element, const NARROW: bool> Sliding<'_, R, T, NARROW> {
    /// Each lane's share of the divisor at position `index` across.
    #[inline(always)]
    fn counts_across<S: Simd>(&self, simd: S, index: usize) -> F32s<S> {
        let [row, column, _] = self.sweep.origin;
        let shift = match self.sweep.arrangement {
            _ if !R::AVERAGES => return F32s::zero(simd),
            Arrangement::Interleaved => return F32s::splat(simd, self.plan.count(0, row + index)),
            Arrangement::Planar => 0,
            Arrangement::Quads => 2,
        };
        let mut counts = [0.0; MAX_LANES];
        for (lane, count) in counts[..S::F32_LANES].iter_mut().enumerate() {
            *count = self.plan.count(1, column + ((index * S::F32_LANES + lane) >> shift));
        }
        F32s::load(simd, &counts)
    }

    /// Computes every output along the sweep, at one position across, for a group of problems.
    ///
    /// # Safety
    /// The sweep has position `across` and problem `first`.
    #[inline(always)]
    unsafe fn pool_line<S: Simd>(&mut self, simd: S, across: usize, first: usize, counts: F32s<S>) {
        let (sweep, along) = (self.sweep, self.sweep.along);
        let (taps, line) = sweep.taps_across(across);
        let lines = &sweep.lines[..taps.len()];
        let (mut inputs, mut outputs) = ([sweep.input.cast::<T>(); GROUP], [0; GROUP]);
        for i in 0..GROUP {
            let problem = sweep.problem((first + i).min(sweep.problems - 1));
            inputs[i] = inputs[i].wrapping_offset(line.input.wrapping_add(problem.input));
            outputs[i] = line.output + problem.output;
        }
        let side = usize::from(sweep.arrangement == Arrangement::Interleaved);
        let (slots, ring) = (self.ring.len() / (GROUP * S::F32_LANES), self.ring.as_mut_ptr());
        let slot =
            |position: isize| ring.wrapping_add((position as usize & (slots - 1)) * GROUP * S::F32_LANES);
        let (mut ready, mut count, mut scale) = (0, 0.0, counts);
        let width = sweep.output_width(across);

        for output in 0..along.outputs {
            let taps = along.axis.taps(output, along.inputs);
            let mut result = [F32s::splat(simd, R::IDENTITY); GROUP];
            // SAFETY: `taps` and `lines` fall on the input, and the ring spans a window.
            unsafe {
                if slots == 0 {
                    for tap in taps {
                        let at = along.axis.position(output, tap) * along.steps.input;
                        result = Self::combine(result, self.fold_lines(simd, inputs, at, lines));
                    }
                } else if !taps.is_empty() {
                    while ready <= along.axis.position(output, taps.end - 1) {
                        let folded = self.fold_lines(simd, inputs, ready * along.steps.input, lines);
                        for (i, vector) in folded.into_iter().enumerate() {
                            vector.write(slot(ready).add(i * S::F32_LANES));
                        }
                        ready += 1;
                    }
                    for tap in taps {
                        let from = slot(along.axis.position(output, tap));
                        for (i, vector) in result.iter_mut().enumerate() {
                            *vector = R::combine(*vector, F32s::read(simd, from.add(i * S::F32_LANES)));
                        }
                    }
                }
            }
            if R::AVERAGES {
                let now = self.plan.count(side, sweep.origin[side] + output);
                if now != count {
                    (count, scale) = (now, F32s::splat(simd, 1.0) / (counts * now));
                }
            }
            for vector in &mut result {
                *vector = if R::AVERAGES { *vector * scale } else { *vector }
                    .clamp(sweep.clamp.min, sweep.clamp.max);
            }
            // SAFETY: the outputs of the group at this position.
            with_element!(sweep.output_type, U => unsafe {
                let to = sweep.output.cast::<U>().wrapping_offset(output as isize * along.steps.output);
                for (vector, at) in result.into_iter().zip(outputs) {
                    if width == S::F32_LANES { vector.write(to.offset(at)) } else { vector.write_partial(to.offset(at), width) }
                }
            });
        }
    }

    /// # Safety
    /// Each of `lines` is a vector of the input, counted from `at` beyond each of `inputs`.
    #[inline(always)]
    unsafe fn fold_lines<S: Simd>(
        &self,
        simd: S,
        inputs: [*const T; GROUP],
        at: isize,
        lines: &[isize],
    ) -> Group<S> {
        let mut result = [F32s::splat(simd, R::IDENTITY); GROUP];
        for line in lines {
            for (vector, input) in result.iter_mut().zip(inputs) {
                // SAFETY: the caller's promise.
                let value =
                    unsafe { self.sweep.read::<S, T, NARROW>(simd, input.wrapping_offset(at + line)) };
                *vector = R::combine(*vector, value);
            }
        }
        result
    }

    #[inline(always)]
    fn combine<S: Simd>(mut a: Group<S>, b: Group<S>) -> Group<S> {
        for (a, b) in a.iter_mut().zip(b) {
            *a = R::combine(*a, b);
        }
        a
    }
}
