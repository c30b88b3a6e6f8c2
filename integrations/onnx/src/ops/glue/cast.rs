//! Conversions between element types.

use kernlet::{Float, ops};

use super::broadcast::map;
use crate::element::{with_byte, with_float};
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::KERNLET_RANK;
use crate::value::Value;
use crate::{Element, ElementType, Result};

/// `Cast`, to this type.
pub(crate) struct Cast(pub ElementType);

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Cast(ElementType::from_code(node.required_int("to")?)?)))
}

impl Operator for Cast {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(cast(env, operands.take(0)?, self.0)?)
    }
}

/// `x` as the type `ty`, in the same order. That is a view if the numbers are held alike and all fit.
///
/// A float becomes an integer by dropping its fraction, and an integer drops the bits that do not fit.
pub(crate) fn cast(env: &mut Env<'_>, x: Value, ty: ElementType) -> Result<Value> {
    use ElementType::{Bool, I64, U64};
    let from = x.ty();
    let is_narrower = ty.is_integer() && !matches!(ty, I64 | U64);
    if from == ty || from.held_as() == ty.held_as() && !is_narrower {
        return Ok(x.with_type(ty));
    }
    with_float!(from, X => from_floats::<X>(env, x, ty), _ => with_float!(ty, Y => match from {
        Bool => {
            let numbers = [0.0, 1.0].map(<Y as Float>::from_f32);
            map(env, x, ty, |x: bool| numbers[usize::from(x)])
        }
        U64 => map(env, x, ty, |x: i64| <Y as Float>::from_f32(x as u64 as f32)),
        _ if from.is_byte() && x.rank() <= KERNLET_RANK => with_byte!(from, X => convert::<X, Y>(env, &x, ty)),
        _ => map(env, x, ty, |x: i64| <Y as Float>::from_f32(x as f32)),
    }, _ => match (from, ty) {
        (Bool, _) => map(env, x, ty, |x: bool| i64::from(x)),
        (_, Bool) => map(env, x, ty, |x: i64| x != 0),
        _ => map(env, x, ty, |x: i64| ty.wrap(x)),
    }))
}

fn from_floats<X: Element + Float>(env: &mut Env<'_>, x: Value, ty: ElementType) -> Result<Value> {
    with_float!(ty, Y => if x.rank() > KERNLET_RANK {
        map(env, x, ty, |x: X| <Y as Float>::from_f32(x.to_f32()))
    } else {
        convert::<X, Y>(env, &x, ty)
    }, _ => match ty {
        ElementType::Bool => map(env, x, ty, |x: X| x.to_f32() != 0.0),
        ElementType::U64 => map(env, x, ty, |x: X| x.to_f32() as u64 as i64),
        _ => with_byte!(ty, Y => map(env, x, ty, |x: X| x.to_f32() as i64 as Y), _ => {
            map(env, x, ty, |x: X| ty.wrap(x.to_f32() as i64))
        }),
    })
}

/// kernlet's conversion, which rounds to nearest even and saturates.
pub(crate) fn convert<X, Y>(env: &mut Env<'_>, x: &Value, ty: ElementType) -> Result<Value>
where
    X: Element + kernlet::Element,
    Y: Element + kernlet::Element,
{
    let y = env.allocate_in_order(ty, x.shape(), &x.order())?;
    env.write::<Y>(y, |cx, y| Ok(ops::convert(cx, x.view::<X>()?, y)?))
}
