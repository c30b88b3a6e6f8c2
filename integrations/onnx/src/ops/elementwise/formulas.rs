//! Functions that take a few of kernlet's calls, or that it lacks.

use kernlet::ops::{BinaryOp, UnaryOp};

use super::unary::unary;
use super::{Binary, Unary};
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operator, from_fn};
use crate::ops::glue::cast;
use crate::value::Value;
use crate::{ElementType, Result};

/// An operator that computes `formula` in `f32`, so that a half type is rounded once.
fn in_f32(
    formula: impl Fn(&mut Env<'_>, Value) -> Result<Value> + Send + Sync + 'static,
) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        let ty = x.ty();
        ensure!(ty.is_float(), Unsupported, "tensors of {ty} are not supported here, only floats");
        let x = cast(env, x, ElementType::F32)?;
        let y = formula(env, x)?;
        cast(env, y, ty)
    })
}

fn with_number(env: &mut Env<'_>, op: BinaryOp, x: Value, number: f32) -> Result<Value> {
    let number = env.tensor(&[], &[number])?;
    Binary::new(op).apply(env, x, number)
}

/// For functions that are too rare to have a kernel.
pub(super) fn one_by_one(function: impl Fn(f32) -> f32 + Send + Sync + 'static) -> Result<Box<dyn Operator>> {
    in_f32(move |env, x| env.map(x, ElementType::F32, &function))
}

pub(super) fn swish(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    match node.float("alpha")?.unwrap_or(1.0) {
        1.0 => unary(UnaryOp::Swish),
        alpha => in_f32(move |env, x| {
            let scaled = with_number(env, BinaryOp::Mul, x.clone(), alpha)?;
            let gate = Unary(UnaryOp::Sigmoid).apply(env, scaled)?;
            Binary::new(BinaryOp::Mul).apply(env, gate, x)
        }),
    }
}

pub(super) fn selu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (alpha, gamma) =
        (node.float("alpha")?.unwrap_or(1.673_263_2), node.float("gamma")?.unwrap_or(1.050_701));
    in_f32(move |env, x| {
        let y = Unary(UnaryOp::Elu { alpha }).apply(env, x)?;
        with_number(env, BinaryOp::Mul, y, gamma)
    })
}

pub(super) fn celu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let alpha = node.float("alpha")?.unwrap_or(1.0);
    let is_positive = alpha > 0.0;
    ensure!(is_positive, Unsupported, "`alpha` is {alpha}, but only a positive one is supported");
    in_f32(move |env, x| {
        let scaled = with_number(env, BinaryOp::Div, x, alpha)?;
        let y = Unary(UnaryOp::Elu { alpha: 1.0 }).apply(env, scaled)?;
        with_number(env, BinaryOp::Mul, y, alpha)
    })
}

pub(super) fn softsign(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    in_f32(|env, x| {
        let magnitude = Unary(UnaryOp::Abs).apply(env, x.clone())?;
        let divisor = with_number(env, BinaryOp::Add, magnitude, 1.0)?;
        Binary::new(BinaryOp::Div).apply(env, x, divisor)
    })
}

pub(super) fn tan(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    in_f32(|env, x| {
        let (sine, cosine) = (Unary(UnaryOp::Sin).apply(env, x.clone())?, Unary(UnaryOp::Cos).apply(env, x)?);
        Binary::new(BinaryOp::Div).apply(env, sine, cosine)
    })
}

pub(super) fn atan(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    in_f32(|env, x| with_number(env, BinaryOp::Atan2, x, 1.0))
}

pub(super) fn thresholded_relu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let alpha = node.float("alpha")?.unwrap_or(1.0);
    one_by_one(move |x| if x > alpha { x } else { 0.0 })
}

pub(super) fn shrink(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (bias, bound) = (node.float("bias")?.unwrap_or(0.0), node.float("lambd")?.unwrap_or(0.5));
    one_by_one(move |x| match x {
        _ if x < -bound => x + bias,
        _ if x > bound => x - bias,
        _ => 0.0,
    })
}

pub(super) fn mean(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    from_fn(|env, operands| {
        let (mut sum, count) = (operands.take(0)?, operands.0.len());
        let ty = sum.ty();
        ensure!(ty.is_float(), Unsupported, "tensors of {ty} are not supported here, only floats");
        sum = cast(env, sum, ElementType::F32)?;
        for index in 1..count {
            let term = cast(env, operands.take(index)?, ElementType::F32)?;
            sum = Binary::new(BinaryOp::Add).apply(env, sum, term)?;
        }
        let mean = with_number(env, BinaryOp::Div, sum, count as f32)?;
        cast(env, mean, ty)
    })
}
