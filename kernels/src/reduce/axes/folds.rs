//! The sums and extremes that have kernels, and the types that those read.

use half::{bf16, f16};

use super::group::Group;
use super::{Statistic, columns, rows};
use crate::base::{DType, Float};
use crate::reduce::reduction::{Max, Reduction};
use crate::simd::{Target, Vector};

/// A reduction of some function of each element.
pub(super) trait Fold: Reduction {
    /// Whether the order of the terms can change the result.
    const ORDERED: bool = true;

    /// What an element contributes. That of the identity changes no total.
    #[inline(always)]
    fn term<V: Vector>(x: V) -> V {
        x
    }
}

/// A sum of the elements, of their magnitudes or of their squares.
pub(super) struct SumOf<const TERM: u8>;
const ELEMENTS: u8 = 0;
const MAGNITUDES: u8 = 1;
const SQUARES: u8 = 2;

impl<const TERM: u8> Reduction for SumOf<TERM> {
    /// Adding it keeps the sign of a zero, so the compiler can drop the step.
    const IDENTITY: f32 = -0.0;

    #[inline(always)]
    fn combine<V: Vector>(total: V, value: V) -> V {
        total + value
    }
}

impl<const TERM: u8> Fold for SumOf<TERM> {
    #[inline(always)]
    fn term<V: Vector>(x: V) -> V {
        match TERM {
            MAGNITUDES => x.abs(),
            SQUARES => x * x,
            _ => x,
        }
    }
}

impl Fold for Max {
    const ORDERED: bool = false;
}

/// The smallest value, or NaN if there is one.
pub(super) struct Min;

impl Reduction for Min {
    const IDENTITY: f32 = f32::INFINITY;

    #[inline(always)]
    fn combine<V: Vector>(total: V, value: V) -> V {
        total.minimum(value)
    }
}

impl Fold for Min {
    const ORDERED: bool = false;
}

/// Whether [`fold`] reads `dtype`. Only the most common statistics have kernels for the half types.
pub(super) fn reads(statistic: Statistic, dtype: DType) -> bool {
    dtype == DType::F32 || matches!(statistic, Statistic::Sum | Statistic::Mean | Statistic::Max)
}

/// Writes the sum or the extreme that `statistic` starts from, for each line. Panics unless it
/// [`reads`] their type, or if columns are longer than a block.
pub(super) fn fold(target: Target, statistic: Statistic, group: &Group, totals: &mut [f32]) {
    use Statistic::{L1, L2, Mean, Sum, SumOfSquares};
    let kernel = match (statistic, group.dtype()) {
        (Sum | Mean, DType::F16) => fold_as::<SumOf<ELEMENTS>, f16>,
        (Sum | Mean, DType::Bf16) => fold_as::<SumOf<ELEMENTS>, bf16>,
        (Sum | Mean, _) => fold_as::<SumOf<ELEMENTS>, f32>,
        (Statistic::Max, DType::F16) => fold_as::<Max, f16>,
        (Statistic::Max, DType::Bf16) => fold_as::<Max, bf16>,
        (Statistic::Max, _) => fold_as::<Max, f32>,
        (Statistic::Min, _) => fold_as::<Min, f32>,
        (L1, _) => fold_as::<SumOf<MAGNITUDES>, f32>,
        (L2 | SumOfSquares, _) => fold_as::<SumOf<SQUARES>, f32>,
        _ => unreachable!("{statistic:?} takes more than one fold"),
    };
    kernel(target, &group.flattened(), totals);
}

fn fold_as<F: Fold, T: Float>(target: Target, group: &Group, totals: &mut [f32]) {
    match group.in_rows() {
        true => rows::fold_rows::<F, T>(target, group, totals),
        false => columns::fold_columns::<F, T>(target, group, totals),
    }
}
