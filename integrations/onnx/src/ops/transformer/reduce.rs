//! Reductions over axes, and the places of extremes.

use kernlet::Float;
use kernlet::ops::{self, ReduceOp, Tie, UnaryOp};

use super::{backed, ending_with, to_axes};
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn, one};
use crate::ops::elementwise::Unary;
use crate::value::{Dims, Value, to_axis};
use crate::{Element, ElementType, Result};

/// What becomes of the elements behind each result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fold {
    Plain(ReduceOp),
    Product,
    LogSum,
}

/// Its second operand lists the axes.
#[derive(Clone, Copy)]
pub(crate) struct Reduce {
    pub fold: Fold,
    pub keeps_axes: bool,
    /// Whether an empty list means no axis, and not all.
    empty_means_none: bool,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>, fold: Fold) -> Result<Box<dyn Operator>> {
    node.promote("axes", 1)?;
    let (keeps_axes, empty_means_none) =
        (node.flag("keepdims", true)?, node.flag("noop_with_empty_axes", false)?);
    Ok(Box::new(Reduce { fold, keeps_axes, empty_means_none }))
}

impl Operator for Reduce {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        let list = operands.get(1).map(Value::to_integers).transpose()?.unwrap_or_default();
        let means_all = list.is_empty() && !self.empty_means_none;
        let axes = if means_all { (0..x.rank()).collect() } else { to_axes(&list, x.rank())? };
        let shape = reduced_shape(&x, &axes, self.keeps_axes);
        let y = self.fold.apply(env, x, &axes)?;
        one(env.reshape(y, &shape)?)
    }
}

impl Fold {
    /// The result keeps `axes`, with length 1.
    pub(super) fn apply(self, env: &mut Env<'_>, x: Value, axes: &[usize]) -> Result<Value> {
        let (ty, x) = (x.ty(), backed(env, x)?);
        match self {
            _ if ty == ElementType::Bool => self.on_booleans(env, x, axes),
            _ if ty.is_integer() => self.on_integers(env, x, axes),
            Self::Plain(op) => {
                let y = env.allocate_like(&x, &reduced_shape(&x, axes, true))?;
                with_float!(ty, T => env.write::<T>(y, |cx, y| Ok(ops::reduce(cx, op, x.view()?, y, axes)?)))
            }
            Self::LogSum => {
                let sum = Self::Plain(ReduceOp::Sum).apply(env, x, axes)?;
                Unary(UnaryOp::Log).apply(env, sum)
            }
            Self::Product => with_float!(ty, T => by_lines(env, x, axes, ty, |line: &[T]| {
                <T as Float>::from_f32(line.iter().map(|&x| Float::to_f32(x)).product())
            })),
        }
    }

    fn on_booleans(self, env: &mut Env<'_>, x: Value, axes: &[usize]) -> Result<Value> {
        let decisive = match self {
            Self::Plain(ReduceOp::Max | ReduceOp::Sum) => true,
            Self::Plain(ReduceOp::Min) | Self::Product => false,
            _ => return Err(error!(Unsupported, "tensors of bool are not supported here")),
        };
        by_lines(env, x, axes, ElementType::Bool, |line: &[bool]| line.contains(&decisive) == decisive)
    }

    /// Overflow wraps, and fractions are dropped.
    fn on_integers(self, env: &mut Env<'_>, x: Value, axes: &[usize]) -> Result<Value> {
        fn sum(line: &[i64], term: impl Fn(i64) -> i64) -> i64 {
            line.iter().fold(0, |sum, &x| sum.wrapping_add(term(x)))
        }
        let ty = x.ty();
        let first_held = |bounds: &[i64]| bounds.iter().copied().find(|&x| ty.wrap(x) == x).unwrap_or(0);
        let lowest = first_held(&[i64::MIN, -1 << 31, -1 << 15, -1 << 7]);
        let highest = first_held(&[i64::MAX, 0xffff_ffff, 0x7fff_ffff, 0xffff, 0x7fff, 0xff, 0x7f]);
        let formula: &dyn Fn(&[i64]) -> i64 = match self {
            Self::Plain(ReduceOp::Sum) => &|line| sum(line, |x| x),
            Self::Plain(ReduceOp::Mean) => &|line| sum(line, |x| x) / line.len().max(1) as i64,
            Self::Plain(ReduceOp::Max) => &|line| line.iter().copied().max().unwrap_or(lowest),
            Self::Plain(ReduceOp::Min) => &|line| line.iter().copied().min().unwrap_or(highest),
            Self::Plain(ReduceOp::L1) => &|line| sum(line, i64::wrapping_abs),
            Self::Plain(ReduceOp::SumOfSquares) => &|line| sum(line, |x| x.wrapping_mul(x)),
            Self::Plain(ReduceOp::L2) => &|line| sum(line, |x| x.wrapping_mul(x)).max(0).isqrt(),
            Self::Product => &|line| line.iter().copied().fold(1, i64::wrapping_mul),
            _ => return Err(error!(Unsupported, "tensors of {ty} are not supported here, only floats")),
        };
        by_lines(env, x, axes, ty, |line| ty.wrap(formula(line)))
    }
}

pub(super) fn place_of_extreme(node: &mut NodeSpec<'_, '_, '_>, is_max: bool) -> Result<Box<dyn Operator>> {
    let (axis, keeps_axis) = (node.int("axis")?.unwrap_or(0), node.flag("keepdims", true)?);
    let tie = if node.flag("select_last_index", false)? { Tie::Last } else { Tie::First };
    from_fn(move |env, operands| {
        let x = backed(env, operands.take(0)?)?;
        let axis = to_axis(axis, x.rank())?;
        ensure!(x.shape()[axis] > 0, Invalid, "axis {axis} of {x:?} is empty");
        let shape = reduced_shape(&x, &[axis], keeps_axis);
        let places = with_float!(x.ty(), T => {
            let y = env.allocate_in_order(ElementType::I64, &reduced_shape(&x, &[axis], true), &x.order())?;
            env.write(y, |cx, y| Ok(match is_max {
                true => ops::argmax(cx, x.view::<T>()?, y, axis, tie),
                false => ops::argmin(cx, x.view::<T>()?, y, axis, tie),
            }?))
        }, _ => by_lines(env, x, &[axis], ElementType::I64, |line: &[i64]| {
            // Of equal keys, `max_by_key` takes the last.
            let key = |&place: &usize| if is_max { line[place] } else { !line[place] };
            let place = match tie {
                Tie::First => (0..line.len()).rev().max_by_key(key),
                Tie::Last => (0..line.len()).max_by_key(key),
            };
            place.unwrap_or(0) as i64
        }))?;
        env.reshape(places, &shape)
    })
}

fn reduced_shape(x: &Value, axes: &[usize], keeps_axes: bool) -> Dims {
    let len = |axis| if axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(x.shape()[axis]) };
    (0..x.rank()).filter_map(len).collect()
}

/// A tensor of type `ty` with `formula` of the elements along `axes`, which it keeps.
fn by_lines<X: Element, Y: Element>(
    env: &mut Env<'_>,
    x: Value,
    axes: &[usize],
    ty: ElementType,
    formula: impl Fn(&[X]) -> Y,
) -> Result<Value> {
    let mut y = env.allocate(ty.computed_as::<Y>(), &reduced_shape(&x, axes, true))?;
    if env.needs(&y) {
        let (order, len) = (ending_with(axes, x.rank()), x.len() / y.len());
        let lines = env.readable_as::<X>(x.permute(&order)?).and_then(|lines| env.contiguous(lines))?;
        let lines = lines.as_slice()?;
        y.as_mut_slice()?
            .iter_mut()
            .enumerate()
            .for_each(|(index, y)| *y = formula(&lines[index * len..][..len]));
    }
    env.narrowed(y, ty)
}
