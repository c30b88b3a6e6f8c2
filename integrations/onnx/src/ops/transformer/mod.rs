//! Products, norms, reductions and attention.

mod attention;
mod einsum;
mod norm;
mod product;
mod reduce;
mod rotary;
mod softmax;
mod visibility;

use kernlet::ops::{BinaryOp, ReduceOp};

pub(crate) use self::attention::attend;
pub(crate) use self::norm::{Affine, ChannelNorm, Statistic};
pub(crate) use self::product::Product;
pub(crate) use self::reduce::{Fold, Reduce};
pub(crate) use self::softmax::Softmax;
pub(crate) use self::visibility::combine_masks;
use super::elementwise::Binary;
use super::glue::cast;
use crate::env::Env;
use crate::error::ensure;
use crate::value::{Dims, Value, to_axis};
use crate::{ElementType, Result};

pub(super) const OPERATORS: super::Table = &[
    ("MatMul", product::matmul),
    ("Gemm", product::gemm),
    ("Einsum", einsum::parse),
    ("Softmax", |node| softmax::parse(node, false)),
    ("LogSoftmax", |node| softmax::parse(node, true)),
    ("LayerNormalization", |node| norm::over_last_axes(node, Statistic::Deviation)),
    ("RMSNormalization", |node| norm::over_last_axes(node, Statistic::RootMeanSquare)),
    ("GroupNormalization", norm::group),
    ("InstanceNormalization", norm::instance),
    ("LpNormalization", norm::lp),
    ("ReduceL1", |node| reduce::parse(node, Fold::Plain(ReduceOp::L1))),
    ("ReduceL2", |node| reduce::parse(node, Fold::Plain(ReduceOp::L2))),
    ("ReduceLogSum", |node| reduce::parse(node, Fold::LogSum)),
    ("ReduceLogSumExp", |node| reduce::parse(node, Fold::Plain(ReduceOp::LogSumExp))),
    ("ReduceMax", |node| reduce::parse(node, Fold::Plain(ReduceOp::Max))),
    ("ReduceMean", |node| reduce::parse(node, Fold::Plain(ReduceOp::Mean))),
    ("ReduceMin", |node| reduce::parse(node, Fold::Plain(ReduceOp::Min))),
    ("ReduceProd", |node| reduce::parse(node, Fold::Product)),
    ("ReduceSum", |node| reduce::parse(node, Fold::Plain(ReduceOp::Sum))),
    ("ReduceSumSquare", |node| reduce::parse(node, Fold::Plain(ReduceOp::SumOfSquares))),
    ("ArgMax", |node| reduce::place_of_extreme(node, true)),
    ("ArgMin", |node| reduce::place_of_extreme(node, false)),
    ("Attention", attention::parse),
    ("RotaryEmbedding", rotary::parse),
];

/// A view that repeats its elements is read as it is up to this length.
const MOST_REPEATED_ELEMENTS: usize = 1 << 24;

/// Gives a huge view that repeats its elements memory of its own. A reader with a small result could otherwise
/// be made to work without end, and within any limit on memory.
pub(crate) fn backed(env: &mut Env<'_>, x: Value) -> Result<Value> {
    let repeats = x.shape().iter().zip(x.strides()).any(|(&len, &stride)| len > 1 && stride == 0);
    if repeats && x.len() > MOST_REPEATED_ELEMENTS { env.copy(&x) } else { Ok(x) }
}

/// Reads a list of different axes, and sorts it.
pub(crate) fn to_axes(list: &[i64], rank: usize) -> Result<Dims> {
    let mut axes = list.iter().map(|&axis| to_axis(axis, rank)).collect::<Result<Dims>>()?;
    axes.sort_unstable();
    ensure!(
        axes.windows(2).all(|pair| pair[0] != pair[1]),
        Invalid,
        "the axes {list:?} are not all different"
    );
    Ok(axes)
}

/// The permutation that moves `axes` to the end.
fn ending_with(axes: &[usize], rank: usize) -> Dims {
    (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect()
}

/// Swaps the last two axes.
pub(crate) fn transposed(x: Value) -> Result<Value> {
    let rank = x.rank();
    ensure!(rank >= 2, Invalid, "{x:?} is no matrix");
    x.permute(&ending_with(&[rank - 2], rank))
}

/// Puts axes of length 1 before those of `x`, until it has `rank`.
pub(crate) fn with_rank(x: Value, rank: usize) -> Result<Value> {
    let shape: Dims = (x.rank()..rank).map(|_| 1).chain(x.shape().iter().copied()).collect();
    x.broadcast_to(&shape)
}

/// `op` of `x` and a number, which is rounded to the type of `x`.
fn with_number(env: &mut Env<'_>, op: BinaryOp, x: Value, number: f32) -> Result<Value> {
    let number = env.tensor(&[], &[number])?;
    let number = cast(env, number, x.ty())?;
    Binary::new(op).apply(env, x, number)
}

/// `factor * x`. Integers take whole factors only.
fn scaled(env: &mut Env<'_>, x: Value, factor: f32) -> Result<Value> {
    ensure!(x.ty().is_float() || factor.fract() == 0.0, Unsupported, "{x:?} cannot be scaled by {factor}");
    if factor == 1.0 { Ok(x) } else { with_number(env, BinaryOp::Mul, x, factor) }
}

fn widened(env: &mut Env<'_>, x: Value) -> Result<Value> {
    cast(env, x, ElementType::F32)
}
