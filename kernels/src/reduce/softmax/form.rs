//! The formulas of softmax and of its logarithm.

use crate::reduce::raised_exp::{log_of_raised, raised_exp};
use crate::simd::Vector;

/// What becomes of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoftmaxForm {
    /// `exp(x - max) / sum`.
    Plain,
    /// `x - max - log(sum)`.
    Log,
}

impl SoftmaxForm {
    /// For a difference from the peak, its term of the sum and its unfinished result.
    #[inline(always)]
    pub(super) fn start<V: Vector>(self, difference: V) -> (V, V) {
        let term = raised_exp(difference);
        (term, if self == Self::Log { difference } else { term })
    }

    /// The factor and the addend that finish the results of a line whose terms sum to `total`.
    #[inline(always)]
    pub(super) fn finish<V: Vector>(self, total: V) -> [V; 2] {
        match self {
            Self::Plain => [total.constant(1.0) / total, total.constant(0.0)],
            Self::Log => [total.constant(1.0), total.constant(0.0) - log_of_raised(total)],
        }
    }
}
