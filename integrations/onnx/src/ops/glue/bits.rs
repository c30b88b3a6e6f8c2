//! Logic on booleans, and on the bits of integers.

use super::broadcast::{map, zip};
use super::check_same_type;
use crate::env::Env;
use crate::error::error;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::Value;
use crate::{ElementType, Result};

pub(super) fn not(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    map(env, operands.take(0)?, ElementType::Bool, |x: bool| !x)
}

pub(super) fn logical(
    formula: impl Fn(bool, bool) -> bool + Send + Sync + 'static,
) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        zip(env, [operands.take(0)?, operands.take(1)?], ElementType::Bool, &formula)
    })
}

pub(super) fn bitwise_not(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let x = operands.take(0)?;
    let ty = x.ty();
    map(env, x, ty, |x: i64| ty.wrap(!x))
}

pub(super) fn bitwise(formula: fn(ElementType, i64, i64) -> i64) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        let (a, b) = (operands.take(0)?, operands.take(1)?);
        check_same_type(&a, &b)?;
        let ty = a.ty();
        zip(env, [a, b], ty, |a, b| formula(ty, a, b))
    })
}

/// A count that is negative or too large shifts every bit out.
pub(super) fn shift(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    fn bits(count: i64) -> u32 {
        count.try_into().unwrap_or(u32::MAX)
    }
    match node.text("direction")?.unwrap_or_default() {
        "LEFT" => bitwise(|ty, x, count| ty.wrap(x.unbounded_shl(bits(count)))),
        "RIGHT" => bitwise(|ty, x, count| match ty {
            ElementType::U64 => (x as u64).unbounded_shr(bits(count)) as i64,
            _ => x.unbounded_shr(bits(count)),
        }),
        other => Err(error!(Invalid, "`direction` is {other:?}, and neither \"LEFT\" nor \"RIGHT\"")),
    }
}
