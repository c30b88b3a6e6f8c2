//! Running sums and products, and the arithmetic that they share with scatters.

use super::cast;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operator, from_fn};
use crate::value::{Value, to_axis};
use crate::{Element, ElementType, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reduction {
    Add,
    Mul,
    Max,
    Min,
}

/// A type in which totals are kept.
pub(super) trait Total: Element + From<u8> {
    fn combine(self, reduction: Reduction, other: Self) -> Self;
}

impl Total for f32 {
    #[inline]
    fn combine(self, reduction: Reduction, other: Self) -> Self {
        match reduction {
            Reduction::Add => self + other,
            Reduction::Mul => self * other,
            _ if self.is_nan() || other.is_nan() => Self::NAN,
            Reduction::Max => self.max(other),
            Reduction::Min => self.min(other),
        }
    }
}

impl Total for i64 {
    #[inline]
    fn combine(self, reduction: Reduction, other: Self) -> Self {
        match reduction {
            Reduction::Add => self.wrapping_add(other),
            Reduction::Mul => self.wrapping_mul(other),
            Reduction::Max => self.max(other),
            Reduction::Min => self.min(other),
        }
    }
}

/// `x` as the [`Total`] that holds its values.
pub(super) fn widen(env: &mut Env<'_>, x: Value) -> Result<Value> {
    let ty = if x.ty().is_float() { ElementType::F32 } else { ElementType::I64 };
    cast(env, x, ty)
}

pub(super) fn cumulative(node: &mut NodeSpec<'_, '_, '_>, reduction: Reduction) -> Result<Box<dyn Operator>> {
    let (is_exclusive, is_reverse) = (node.flag("exclusive", false)?, node.flag("reverse", false)?);
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        let (ty, axis) = (x.ty(), to_axis(operands.take(1)?.item()?, x.rank())?);
        let len = x.shape()[axis];
        let turn = |x: Value| if is_reverse && len > 1 { x.stepped(axis, len - 1, len, -1) } else { x };
        let x = widen(env, x).and_then(|x| env.contiguous(turn(x)))?;
        let mut y = env.allocate(x.ty(), x.shape())?;
        if env.needs(&y) {
            let scan = Scan { reduction, is_exclusive, len, row: x.shape()[axis + 1..].iter().product() };
            match ty.is_float() {
                true => scan.run::<f32>(x.as_slice()?, y.as_mut_slice()?),
                false => scan.run::<i64>(x.as_slice()?, y.as_mut_slice()?),
            }
        }
        cast(env, turn(y), ty)
    })
}

/// Totals down the columns of tables of `len` rows, each of `row` elements.
struct Scan {
    reduction: Reduction,
    is_exclusive: bool,
    len: usize,
    row: usize,
}

impl Scan {
    fn run<T: Total>(self, x: &[T], y: &mut [T]) {
        let Self { reduction, is_exclusive, len, row } = self;
        let (lag, neutral) =
            (if is_exclusive { row } else { 0 }, u8::from(reduction == Reduction::Mul).into());
        for (x, y) in x.chunks_exact(len * row).zip(y.chunks_exact_mut(len * row)) {
            match is_exclusive {
                true => y[..row].fill(neutral),
                false => y[..row].copy_from_slice(&x[..row]),
            }
            (row..y.len()).for_each(|at| y[at] = y[at - row].combine(reduction, x[at - lag]));
        }
    }
}
