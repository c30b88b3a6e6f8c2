//! Functions of one input.

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};

use super::Binary;
use super::result::{KERNLET_RANK, on_one_axis};
use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::error::error;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn, one};
use crate::value::{Dims, Value};

#[derive(Clone, Copy)]
pub(crate) struct Unary(pub UnaryOp);

pub(super) fn unary(op: UnaryOp) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Unary(op)))
}

impl Unary {
    pub fn apply(self, env: &mut Env<'_>, x: Value) -> Result<Value> {
        let (Self(op), ty) = (self, x.ty());
        if ty.is_integer() {
            return match op {
                UnaryOp::Abs => env.map(x, ty, |x: i64| ty.wrap(x.wrapping_abs())),
                UnaryOp::Neg => env.map(x, ty, |x: i64| ty.wrap(x.wrapping_neg())),
                UnaryOp::Relu => env.map(x, ty, |x: i64| x.max(0)),
                _ => Err(error!(Unsupported, "tensors of {ty} are not supported here, only floats")),
            };
        }
        if x.rank() > KERNLET_RANK {
            return on_one_axis(env, &Dims::from_slice(x.shape()), [x], |env, [x]| self.apply(env, x));
        }
        with_float!(ty, T => if x.is_writable() {
            env.write::<T>(x, |cx, x| Ok(ops::unary_in_place(cx, op, x)?))
        } else {
            let y = env.allocate_like(&x, x.shape())?;
            env.write::<T>(y, |cx, y| Ok(ops::unary(cx, op, x.view()?, y)?))
        })
    }

    /// The form that other operators fuse, if there is one.
    pub fn activation(self) -> Option<Activation> {
        self.0.try_into().ok()
    }
}

impl Operator for Unary {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(self.apply(env, operands.take(0)?)?)
    }
}

/// `Clip` is one function if its bounds are constant floats, and otherwise a maximum and a minimum.
pub(super) fn clip(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let mut bound = |name, index, default| match node.has_input(index) {
        true => Ok(node.constant(index).and_then(|bound| bound.float().ok())),
        false => node.float(name).map(|bound| bound.or(Some(default))),
    };
    if let (Some(min), Some(max)) = (bound("min", 1, f32::NEG_INFINITY)?, bound("max", 2, f32::INFINITY)?)
        && (min.is_finite() || max.is_finite())
    {
        return unary(UnaryOp::Clamp { min, max });
    }
    from_fn(|env, operands| {
        [(1, BinaryOp::Max), (2, BinaryOp::Min)].into_iter().try_fold(operands.take(0)?, |x, (index, op)| {
            match operands.optional(index) {
                Some(bound) => Binary::new(op).apply(env, x, bound),
                None => Ok(x),
            }
        })
    })
}
