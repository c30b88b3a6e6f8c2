//! A few of a sweep's problems, pooled side by side to share the loops' overhead and hide latency.

use std::marker::PhantomData;

use pulp::Simd;

use super::counts::Counts;
use crate::base::{Clamp, DType, Element, Float, with_float};
use crate::reduce::Reduction;
use crate::simd::F32s;
use crate::sliding::channelwise::Sweep;

/// The most problems in a group.
pub(super) const GROUP: usize = 4;

/// A vector for each problem of a group.
pub(super) type GroupVectors<S, const G: usize> = [F32s<S>; G];

/// An interleaved sweep, and the counts of its windows.
#[derive(Clone, Copy)]
pub(super) struct PoolSweep<'a> {
    pub sweep: &'a Sweep<'a>,
    pub along: Counts,
    pub across: Counts,
    /// The first output along the sweep with a full count, and the number of them.
    pub full: [usize; 2],
}

impl PoolSweep<'_> {
    /// The problems that go in groups of `group`. The others go one by one.
    #[inline(always)]
    pub fn grouped<S: Simd>(&self, group: usize) -> usize {
        let problems = if S::IS_SCALAR { 0 } else { self.sweep.problems };
        if 2 * (problems % group) > group { problems } else { problems - problems % group }
    }

    /// What becomes of the results at position `index` across.
    #[inline(always)]
    pub fn line<S: Simd, R: Reduction>(&self, simd: S, index: usize) -> OutputLine<S> {
        let counts =
            F32s::splat(simd, if const { R::AVERAGES } { self.across.of(index) as f32 } else { 1.0 });
        OutputLine {
            offset: index as isize * self.sweep.across.steps.output,
            counts,
            full_scale: F32s::splat(simd, 1.0) / (counts * self.along.full() as f32),
        }
    }
}

/// The outputs at one position across.
#[derive(Clone, Copy)]
pub(super) struct OutputLine<S: Simd> {
    offset: isize,
    counts: F32s<S>,
    /// The multiplier of a window that is full along the sweep.
    full_scale: F32s<S>,
}

/// `G` problems. Beyond the sweep's last problem, they repeat it.
pub(super) struct ProblemGroup<'a, S, R, const G: usize> {
    pub simd: S,
    sweep: Sweep<'a>,
    along: Counts,
    full: [usize; 2],
    clamps: bool,
    inputs: [isize; G],
    outputs: [isize; G],
    reduction: PhantomData<R>,
}

impl<'a, S: Simd, R: Reduction, const G: usize> ProblemGroup<'a, S, R, G> {
    #[inline(always)]
    pub fn new(simd: S, pool: &PoolSweep<'a>, first: usize) -> Self {
        let (sweep, mut inputs, mut outputs) = (*pool.sweep, [0; G], [0; G]);
        for i in 0..G {
            let problem = sweep.problem((first + i).min(sweep.problems - 1));
            (inputs[i], outputs[i]) = (problem.input, problem.output);
        }
        let clamps = sweep.clamp != Clamp::NONE;
        Self {
            simd,
            sweep,
            along: pool.along,
            full: pool.full,
            clamps,
            inputs,
            outputs,
            reduction: PhantomData,
        }
    }

    #[inline(always)]
    pub fn identity(&self) -> GroupVectors<S, G> {
        [F32s::splat(self.simd, R::IDENTITY); G]
    }

    /// # Safety
    /// The sweep is valid, `offset` is a position of its input, and that is of `T`.
    #[inline(always)]
    pub unsafe fn read<T: Float>(&self, offset: isize) -> GroupVectors<S, G> {
        debug_assert!(self.sweep.input_type == T::DTYPE && (G == 1 || self.sweep.width == S::F32_LANES));
        let (position, mut values) = (self.sweep.input.cast::<T>().wrapping_offset(offset), self.identity());
        for (value, problem) in values.iter_mut().zip(self.inputs) {
            let from = position.wrapping_offset(problem);
            // SAFETY: each problem has a vector at this position, and a sweep with narrow vectors has
            // one problem.
            *value = unsafe {
                if const { G == 1 && !S::IS_SCALAR } && self.sweep.width < S::F32_LANES {
                    F32s::read_partial(self.simd, from, self.sweep.width)
                } else {
                    F32s::read(self.simd, from)
                }
            };
        }
        values
    }

    /// Divides, clamps and stores output `index` of `line`.
    ///
    /// # Safety
    /// The sweep is valid, and has that line and that output.
    #[inline(always)]
    pub unsafe fn finish(&self, mut results: GroupVectors<S, G>, line: &OutputLine<S>, index: usize) {
        debug_assert!(index < self.sweep.along.outputs);
        let (sweep, simd) = (&self.sweep, self.simd);
        if const { R::AVERAGES } {
            let scale = match index.wrapping_sub(self.full[0]) < self.full[1] {
                true => line.full_scale,
                false => F32s::splat(simd, 1.0) / (line.counts * self.along.of(index) as f32),
            };
            for result in &mut results {
                *result = *result * scale;
            }
        }
        if self.clamps {
            for result in &mut results {
                *result = result.clamp(sweep.clamp.min, sweep.clamp.max);
            }
        }
        let offset = line.offset + index as isize * sweep.along.steps.output;
        let sink = GroupOutputs { first: sweep.output, dtype: sweep.output_type, offsets: self.outputs };
        // SAFETY: each problem has this output, with the sweep's width.
        unsafe { sink.write(results, offset, sweep.width) }
    }
}

#[inline(always)]
pub(super) fn combine_each<S: Simd, R: Reduction, const G: usize>(
    mut totals: GroupVectors<S, G>,
    values: GroupVectors<S, G>,
) -> GroupVectors<S, G> {
    for (total, value) in totals.iter_mut().zip(values) {
        *total = R::combine(*total, value);
    }
    totals
}

/// Where the results of `G` problems go. Its type is a value, so that a kernel exists once for all three.
#[derive(Clone, Copy)]
pub(super) struct GroupOutputs<const G: usize> {
    pub first: *mut u8,
    pub dtype: DType,
    /// Of each problem, in elements.
    pub offsets: [isize; G],
}

impl<const G: usize> GroupOutputs<G> {
    /// Writes the first `width` lanes of each result, `at` elements into its problem.
    ///
    /// # Safety
    /// `width` is from 1 to the lane count, and as many elements of `dtype` are writable there in each.
    #[inline(always)]
    pub unsafe fn write<S: Simd>(&self, results: GroupVectors<S, G>, at: isize, width: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&width));
        with_float!(self.dtype, T => {
            let to = self.first.cast::<T>().wrapping_offset(at);
            // A partial store of a half type is as fast as a whole one when it has every lane.
            if const { matches!(T::DTYPE, DType::F32) } && width == S::F32_LANES {
                for (result, offset) in results.into_iter().zip(self.offsets) {
                    // SAFETY: `width` is a whole vector.
                    unsafe { result.write(to.wrapping_offset(offset)) };
                }
            } else {
                for (result, offset) in results.into_iter().zip(self.offsets) {
                    // SAFETY: `width` elements are writable here.
                    unsafe { result.write_partial(to.wrapping_offset(offset), width) };
                }
            }
        });
    }
}
