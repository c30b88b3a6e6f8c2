//! Comparisons, and choosing by their results.

use super::broadcast::{allocate_for, update, zip};
use super::check_same_type;
use crate::ElementType::{Bool, U64};
use crate::Result;
use crate::element::with_element;
use crate::env::Env;
use crate::error::ensure;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::{Value, broadcast_shape};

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
    fn apply<T: crate::Element, N: PartialOrd>(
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

/// `Where` starts from one of its choices, in place if it can, and overwrites that with the other.
pub(super) fn select(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let (condition, if_true, if_false) = (operands.take(0)?, operands.take(1)?, operands.take(2)?);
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
