//! Comparisons, and choosing by their results.

use kernlet::Float;

use super::broadcast::{allocate_for, map, update, zip};
use super::check_same_type;
use crate::ElementType::{Bool, U64};
use crate::element::{with_element, with_float};
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::{Value, broadcast_shape};
use crate::{Element, Result};

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

/// Compares the input `left` with the input `right`.
pub(super) fn compare(comparison: Comparison, [left, right]: [usize; 2]) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        let pair = [operands.take(left)?, operands.take(right)?];
        check_same_type(&pair[0], &pair[1])?;
        match pair[0].ty() {
            U64 => comparison.apply(env, pair, |x: i64| x as u64),
            ty => with_element!(ty, T => comparison.apply(env, pair, |x: T| x)),
        }
    })
}

impl Comparison {
    fn apply<T: Element, N: PartialOrd>(
        self,
        env: &mut Env<'_>,
        pair: [Value; 2],
        number: impl Fn(T) -> N,
    ) -> Result<Value> {
        match self {
            Self::Equal => zip(env, pair, Bool, |a, b| number(a) == number(b)),
            Self::Less => zip(env, pair, Bool, |a, b| number(a) < number(b)),
            Self::LessOrEqual => zip(env, pair, Bool, |a, b| number(a) <= number(b)),
        }
    }
}

pub(super) fn test_floats(test: impl Fn(f32) -> bool + Send + Sync + 'static) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        with_float!(x.ty(), T => map(env, x, Bool, |x: T| test(Float::to_f32(x))))
    })
}

pub(super) fn is_inf(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (negative, positive) = (node.flag("detect_negative", true)?, node.flag("detect_positive", true)?);
    test_floats(move |x| x.is_infinite() && if x < 0.0 { negative } else { positive })
}

pub(super) fn sign(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let x = operands.take(0)?;
    let (ty, sign) = (x.ty(), |x: f32| if x == 0.0 { 0.0 } else { x.signum() });
    with_float!(ty, T => map(env, x, ty, |x: T| <T as Float>::from_f32(sign(Float::to_f32(x)))), _ => {
        map(env, x, ty, |x: i64| if ty == U64 { i64::from(x != 0) } else { x.signum() })
    })
}

/// `Where` starts from one of its choices, in place if it can, and overwrites that with the other.
pub(super) fn select(env: &mut Env<'_>, condition: Value, [if_true, if_false]: [Value; 2]) -> Result<Value> {
    ensure!(condition.ty() == Bool, Invalid, "the condition is {condition:?}, and not boolean");
    check_same_type(&if_true, &if_false)?;
    let shape = broadcast_shape(condition.shape(), &broadcast_shape(if_true.shape(), if_false.shape())?)?;
    let can_hold = |x: &Value| x.shape() == &shape[..] && x.is_writable();
    let overwrites_when = !can_hold(&if_true);
    let (mut y, other) = if overwrites_when { (if_false, if_true) } else { (if_true, if_false) };
    if !can_hold(&y) {
        let mut copy = allocate_for(env, y.ty(), &shape, [&y, &other])?;
        if env.needs(&copy) {
            copy.copy_from(env.cx, &y.broadcast_to(&shape)?)?;
        }
        y = copy;
    }
    with_element!(y.ty(), T => update(env, y, [condition, other], |y: T, condition: bool, other: T| {
        std::hint::select_unpredictable(condition == overwrites_when, other, y)
    }))
}
