//! Ways to fold values into one.

use crate::simd::{F32s, Vector};

/// A way to fold values into one.
pub(crate) trait Reduction {
    const IDENTITY: f32;
    /// Whether the result is then divided by the number of values.
    const AVERAGES: bool = false;
    /// Whether a NaN can get lost, on a target whose maximum does not keep it.
    const DROPS_NAN: bool = false;

    fn combine<V: Vector>(total: V, value: V) -> V;

    /// [`Self::combine`] for a plain loop.
    #[inline(always)]
    fn combine_numbers(total: f32, value: f32) -> f32 {
        let (simd, mut result) = (pulp::Scalar::new(), [0.0]);
        Self::combine(F32s::splat(simd, total), F32s::splat(simd, value)).store(&mut result);
        result[0]
    }
}

pub(crate) struct Sum;

impl Reduction for Sum {
    const IDENTITY: f32 = 0.0;
    const AVERAGES: bool = true;

    #[inline(always)]
    fn combine<V: Vector>(total: V, value: V) -> V {
        total + value
    }
}

/// The largest value, or NaN if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Max;

impl Reduction for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn combine<V: Vector>(total: V, value: V) -> V {
        total.maximum(value)
    }
}

/// [`Max`] in one instruction, which may drop a NaN in `total`, for a kernel that looks for NaN itself.
pub(crate) struct MaxOfNumbers;

impl Reduction for MaxOfNumbers {
    const IDENTITY: f32 = Max::IDENTITY;
    const DROPS_NAN: bool = true;

    #[inline(always)]
    fn combine<V: Vector>(total: V, value: V) -> V {
        value.at_least(total)
    }
}
