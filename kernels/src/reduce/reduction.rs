//! Ways to fold values into one.

use pulp::Simd;

use crate::simd::{F32s, Vector};

/// A way to fold values into one.
pub(crate) trait Reduction {
    const IDENTITY: f32;
    /// Whether the result is then divided by the number of values.
    const AVERAGES: bool = false;
    /// Whether a NaN can get lost, on a target whose maximum does not keep it.
    const DROPS_NAN: bool = false;

    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S>;
}

pub(crate) struct Sum;

impl Reduction for Sum {
    const IDENTITY: f32 = 0.0;
    const AVERAGES: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        total + value
    }
}

/// The largest value, or NaN if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Max;

impl Reduction for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        total.maximum(value)
    }
}

/// [`Max`] in one instruction, which may drop a NaN in `total`, for a kernel that looks for NaN itself.
pub(crate) struct MaxOfNumbers;

impl Reduction for MaxOfNumbers {
    const IDENTITY: f32 = Max::IDENTITY;
    const DROPS_NAN: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        value.at_least(total)
    }
}
