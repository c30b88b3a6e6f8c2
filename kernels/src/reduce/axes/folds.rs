//! The sums and extremes that have kernels, and the types that those read.

use half::{bf16, f16};

use super::group::Group;
use super::{Line, Statistic, columns, rows};
use crate::base::order::reduce::{BLOCK, SHORT_LINE};
use crate::base::{DType, Float};
use crate::reduce::reduction::{Max, Reduction};
use crate::simd::{Target, Vector};

/// The order of a sum. It follows from the shape and the axes alone, and is the one that reads a dense
/// tensor from front to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// That of `ordered.rs`.
    Strands,
    /// Chains of neighbouring elements, a few chains in turn, and those runs pairwise. Only columns have a kernel for it.
    Chains,
}

impl Order {
    #[inline]
    pub fn of(statistic: Statistic, line: &Line) -> Self {
        use Statistic::{L1, L2, Mean, Sum, SumOfSquares};
        let is_sum = matches!(statistic, Sum | Mean | SumOfSquares | L1 | L2);
        if is_sum && (!line.is_innermost() || line.elements() <= SHORT_LINE) {
            Self::Chains
        } else {
            Self::Strands
        }
    }
}

/// A reduction of some function of each element.
pub(super) trait Fold: Reduction {
    /// Whether the order of the terms can change the result.
    const ORDERED: bool = true;
    /// Whether this is the plain sum, which is common enough to repay more code.
    const IS_PLAIN_SUM: bool = false;

    /// What an element contributes. That of the identity changes no total.
    #[inline(always)]
    fn term<V: Vector>(x: V) -> V {
        x
    }

    /// [`Reduction::combine`] in one instruction, which may drop a NaN unless the order matters.
    #[inline(always)]
    fn combine_quickly<V: Vector>(total: V, value: V) -> V {
        Self::combine(total, value)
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
    const IS_PLAIN_SUM: bool = TERM == ELEMENTS;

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

    #[inline(always)]
    fn combine_quickly<V: Vector>(total: V, value: V) -> V {
        value.at_least(total)
    }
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

    #[inline(always)]
    fn combine_quickly<V: Vector>(total: V, value: V) -> V {
        value.at_most(total)
    }
}

/// Whether [`fold`] takes the lines of a call as rows, and as columns, when they hold `dtype`. Only the
/// most common cases have kernels for the half types, or for columns that are summed in strands.
#[inline]
pub(super) fn reads(target: Target, statistic: Statistic, line: &Line, dtype: DType) -> [bool; 2] {
    let (is_f32, in_strands) = (dtype == DType::F32, Order::of(statistic, line) == Order::Strands);
    match statistic {
        Statistic::Sum | Statistic::Mean => {
            let is_fast = is_f32 || line.elements() > BLOCK || target.capabilities().cheap_masks;
            [in_strands && is_fast, is_f32 || !in_strands]
        }
        Statistic::SumOfSquares | Statistic::L1 | Statistic::L2 => {
            [is_f32 && in_strands, is_f32 && !in_strands]
        }
        Statistic::Max => [true; 2],
        Statistic::Min | Statistic::LogSumExp | Statistic::Place { .. } => [is_f32; 2],
    }
}

/// Writes the sum or the extreme that `statistic` starts from, for each line. Panics unless it
/// [`reads`] such lines, or if columns are too long.
pub(super) fn fold(target: Target, statistic: Statistic, order: Order, group: &Group, totals: &mut [f32]) {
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
    kernel(target, order, &group.flattened(), totals);
}

fn fold_as<F: Fold, T: Float>(target: Target, order: Order, group: &Group, totals: &mut [f32]) {
    assert!(order == Order::Strands || !group.in_rows());
    match group.in_rows() {
        true => rows::fold_rows::<F, T>(target, group, totals),
        false => columns::fold_columns::<F, T>(target, order, group, totals),
    }
}
