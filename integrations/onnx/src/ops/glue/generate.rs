//! Tensors that follow from a few numbers.

use kernlet::Float;

use super::check_same_type;
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::{Value, to_shape};
use crate::{Element, ElementType, Result};

/// A contiguous tensor with `formula` of each element's place in row-major order.
pub(super) fn tabulate<T: Element>(
    env: &mut Env<'_>,
    ty: ElementType,
    shape: &[usize],
    mut formula: impl FnMut(usize) -> T,
) -> Result<Value> {
    let mut y = env.allocate(ty, shape)?;
    if env.needs(&y) {
        y.as_mut_slice()?.iter_mut().enumerate().for_each(|(place, y)| *y = formula(place));
    }
    Ok(y)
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
        let (start, limit, delta) = (start.item::<i64>()?, limit.item::<i64>()?, delta.item::<i64>()?);
        ensure!(delta != 0, Invalid, "steps of 0 do not lead from {start} to {limit}");
        let distance = if (limit > start) == (delta > 0) { limit.abs_diff(start) } else { 0 };
        let len = distance.div_ceil(delta.unsigned_abs()).try_into().unwrap_or(usize::MAX);
        tabulate(env, ty, &[len], |place| start.wrapping_add(delta.wrapping_mul(place as i64)))
    })
}
