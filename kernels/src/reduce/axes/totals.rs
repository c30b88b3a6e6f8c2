//! The steps on one number for each line: joining the totals of two pieces, and finishing a total.

use pulp::{Simd, WithSimd};

use super::Statistic;
use crate::reduce::raised_exp::log_of_raised;
use crate::simd::{F32s, Kernel, Target, Vector};

/// What is done to each total, with the other number that some steps take.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Add(&'a [f32]),
    Max(&'a [f32]),
    Min(&'a [f32]),
    Divide(usize),
    Root,
    /// The logarithm of a sum of exponentials plus a peak, or the peak alone unless that is finite.
    LogAbove(&'a [f32]),
}

impl<'a> Step<'a> {
    /// The step that takes in the totals of a `later` piece.
    pub fn joining(statistic: Statistic, later: &'a [f32]) -> Self {
        match statistic {
            Statistic::Max => Self::Max(later),
            Statistic::Min => Self::Min(later),
            _ => Self::Add(later),
        }
    }

    /// The step, if any, from the total of `len` terms to the statistic.
    pub fn finishing(statistic: Statistic, len: usize, peaks: &'a [f32]) -> Option<Self> {
        match statistic {
            Statistic::Mean => Some(Self::Divide(len)),
            Statistic::L2 => Some(Self::Root),
            Statistic::LogSumExp => Some(Self::LogAbove(peaks)),
            _ => None,
        }
    }

    /// Panics if the step has fewer numbers than there are totals.
    pub fn apply(self, target: Target, totals: &mut [f32]) {
        Apply(self, totals).dispatch(target);
    }
}

struct Apply<'a>(Step<'a>, &'a mut [f32]);

impl WithSimd for Apply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(step, totals) = self;
        for (index, totals) in totals.chunks_mut(S::F32_LANES).enumerate() {
            let (total, mine) =
                (F32s::load_partial(simd, totals), index * S::F32_LANES..index * S::F32_LANES + totals.len());
            let result = match step {
                Step::Add(later) => total + F32s::load_partial(simd, &later[mine]),
                Step::Max(later) => total.maximum(F32s::load_partial(simd, &later[mine])),
                Step::Min(later) => total.minimum(F32s::load_partial(simd, &later[mine])),
                Step::Divide(divisor) => divide(total, divisor as f32),
                Step::Root => total.sqrt(),
                Step::LogAbove(peaks) => {
                    let peak = F32s::load_partial(simd, &peaks[mine]);
                    F32s::select(peak.abs().less(f32::INFINITY), log_of_raised(total) + peak, peak)
                }
            };
            result.store_partial(totals);
        }
    }
}

/// A product with the reciprocal, corrected by its remainder. That is faster than a division, and unlike
/// the product alone it gives an exact quotient exactly.
#[inline(always)]
fn divide<V: Vector>(total: V, divisor: f32) -> V {
    let (reciprocal, estimate) = (1.0 / divisor, total * (1.0 / divisor));
    let corrected = estimate.exact_mul_add(divisor, -total).mul_add(-reciprocal, estimate);
    V::select(estimate.abs().less(f32::INFINITY), corrected, estimate)
}
