//! Constants, ranges and masks, which follow from a few numbers.

use std::ops::RangeInclusive;

use kernlet::Float;

use super::broadcast::zip;
use super::logic::select;
use super::{cast, check_same_type};
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::{Dims, Value, to_axis, to_shape};
use crate::{Element, ElementType, Result};

/// A contiguous tensor with `formula` of each element's place in row-major order.
pub(crate) fn tabulate<T: Element>(
    env: &mut Env<'_>,
    ty: ElementType,
    shape: &[usize],
    mut formula: impl FnMut(usize) -> T,
) -> Result<Value> {
    let mut y = env.allocate(ty.computed_as::<T>(), shape)?;
    if env.needs(&y) {
        y.as_mut_slice()?.iter_mut().enumerate().for_each(|(place, y)| *y = formula(place));
    }
    env.narrowed(y, ty)
}

/// The result repeats one element. The attribute `value` becomes input 1.
pub(super) fn constant_of_shape(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("value", 1)?;
    from_fn(|env, operands| {
        let element = match operands.optional(1) {
            Some(element) => env.reshape(element, &[])?,
            None => env.tensor(&[], &[0f32])?,
        };
        element.broadcast_to(&to_shape(&operands.take(0)?.to_integers()?)?)
    })
}

pub(super) fn range(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let (start, limit, delta) = (operands.take(0)?, operands.take(1)?, operands.take(2)?);
    check_same_type(&start, &limit)?;
    check_same_type(&start, &delta)?;
    let ty = start.ty();
    with_float!(ty, T => {
        let (start, limit, delta) = (start.float()?, limit.float()?, delta.float()?);
        let len = ((limit - start) / delta).ceil();
        ensure!(len.is_finite(), Invalid, "steps of {delta} do not lead from {start} to {limit}");
        tabulate(env, ty, &[len as usize], |place| <T as Float>::from_f32(start + place as f32 * delta))
    }, _ => {
        let (start, limit, delta) = (start.integer()?, limit.integer()?, delta.integer()?);
        ensure!(delta != 0, Invalid, "steps of 0 do not lead from {start} to {limit}");
        let distance = if (limit > start) == (delta > 0) { limit.abs_diff(start) } else { 0 };
        let len = distance.div_ceil(delta.unsigned_abs()).try_into().unwrap_or(usize::MAX);
        tabulate(env, ty, &[len], |place| start.wrapping_add(delta.wrapping_mul(place as i64)))
    })
}

pub(super) fn eye_like(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (ty, diagonal) =
        (node.int("dtype")?.map(ElementType::from_code).transpose()?, node.int("k")?.unwrap_or(0));
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        let size = x.shape().try_into().map_err(|_| error!(Invalid, "{x:?} is no matrix"))?;
        let mask = band(env, size, diagonal..=diagonal)?;
        cast(env, mask, ty.unwrap_or(x.ty()))
    })
}

pub(super) fn trilu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let is_upper = node.flag("upper", true)?;
    from_fn(move |env, operands| {
        let (x, diagonal) = (operands.take(0)?, operands.optional(1).map_or(Ok(0), |k| k.item())?);
        let size = *x.shape().last_chunk().ok_or_else(|| error!(Invalid, "{x:?} holds no matrices"))?;
        if x.len() == 0 {
            return Ok(x);
        }
        let mask = band(env, size, if is_upper { diagonal..=i64::MAX } else { i64::MIN..=diagonal })?;
        let zero = env.tensor(&[], &[false]).and_then(|zero| cast(env, zero, x.ty()))?;
        select(env, mask, [x, zero])
    })
}

/// A matrix that is true on these `diagonals`. Those above the main one count up from it.
fn band(env: &mut Env<'_>, [rows, columns]: [usize; 2], diagonals: RangeInclusive<i64>) -> Result<Value> {
    let mut mask = env.allocate(ElementType::Bool, &[rows, columns])?;
    if env.needs(&mask) {
        for (index, row) in (0..).zip(mask.as_mut_slice()?.chunks_exact_mut(columns)) {
            let column = |diagonal: i64, row| diagonal.saturating_add(row).clamp(0, columns as i64) as usize;
            row.fill(false);
            row[column(*diagonals.start(), index)..column(*diagonals.end(), index + 1)].fill(true);
        }
    }
    Ok(mask)
}

pub(super) fn one_hot(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let axis = node.int("axis")?.unwrap_or(-1);
    from_fn(move |env, operands| {
        let indices = cast(env, operands.take(0)?, ElementType::I64)?;
        let (depth, values) = (cast(env, operands.take(1)?, ElementType::I64)?.item()?, operands.take(2)?);
        ensure!(values.shape() == [2], Invalid, "the values for off and on are {values:?}");
        let (axis, mut shape) = (to_axis(axis, indices.rank() + 1)?, Dims::from_slice(indices.shape()));
        shape.insert(axis, 1);
        let mut classes_shape = Dims::from_elem(1, shape.len());
        classes_shape[axis] = to_shape(&[depth])?[0];
        let classes = tabulate(env, ElementType::I64, &classes_shape, |class| class as i64)?;
        let pair = [env.reshape(indices, &shape)?, classes];
        let is_on = zip(env, pair, ElementType::Bool, |index: i64, class: i64| {
            index == class || index == class - depth
        })?;
        select(env, is_on, [values.clone().narrow(0, 1..2), values.narrow(0, 0..1)])
    })
}
