//! Functions of two inputs, with NumPy's broadcasting.

use kernlet::ops::{self, Activation, BinaryOp};

use super::Unary;
use super::result::{KERNLET_RANK, can_hold, lead, on_one_axis};
use crate::element::with_float;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::glue::{cast, zip};
use crate::value::{Value, broadcast_shape};
use crate::{ElementType, Result};

/// Folds its operands from the left. Only `Min`, `Max` and `Sum` have another number than two.
#[derive(Clone, Copy)]
pub(crate) struct Binary {
    pub op: BinaryOp,
    /// Only for two operands.
    pub activation: Activation,
}

pub(super) fn binary(op: BinaryOp) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Binary::new(op)))
}

impl Binary {
    pub fn new(op: BinaryOp) -> Self {
        Self { op, activation: Activation::none() }
    }

    pub fn apply(self, env: &mut Env<'_>, a: Value, b: Value) -> Result<Value> {
        let (Self { op, activation }, ty) = (self, a.ty());
        if op == BinaryOp::Pow && ty != b.ty() {
            return self.mixed_power(env, a, b);
        }
        // A square is correctly rounded this way, and many times faster.
        if op == BinaryOp::Pow && b.len() == 1 && b.rank() <= a.rank() && b.float().is_ok_and(|b| b == 2.0) {
            return Self { op: BinaryOp::Mul, activation }.apply(env, a.clone(), a);
        }
        ensure!(ty == b.ty(), Invalid, "the inputs {a:?} and {b:?} differ in type");
        if ty.is_integer() {
            let y = on_integers(env, op, ty, [a, b])?;
            return self.activate_integers(env, y);
        }
        let shape = broadcast_shape(a.shape(), b.shape())?;
        if shape.len() > KERNLET_RANK {
            return on_one_axis(env, &shape, [a, b], |env, [a, b]| self.apply(env, a, b));
        }
        let b_leads = lead(&b, &shape) > lead(&a, &shape);
        let commutes = matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max);
        let (a, b, b_leads) = if commutes && b_leads { (b, a, false) } else { (a, b, b_leads) };
        let follows_a = !b_leads || a.order() == b.order();
        with_float!(ty, T => if follows_a && can_hold(&a, &shape) {
            env.write::<T>(a, |cx, a| Ok(ops::binary_in_place(cx, op, a, b.view()?, activation)?))
        } else {
            let y = env.allocate_like(if b_leads { &b } else { &a }, &shape)?;
            env.write::<T>(y, |cx, y| Ok(ops::binary(cx, op, a.view()?, b.view()?, y, activation)?))
        })
    }

    /// The result has the type of the base, but the exponent is not rounded to that.
    fn mixed_power(self, env: &mut Env<'_>, base: Value, exponent: Value) -> Result<Value> {
        let (ty, other) = (base.ty(), exponent.ty());
        let has_booleans = [ty, other].contains(&ElementType::Bool);
        ensure!(!has_booleans, Invalid, "the inputs {base:?} and {exponent:?} are not both numbers");
        let wide = if other.is_integer() && ty.is_integer() { ElementType::I64 } else { ElementType::F32 };
        let exponent = cast(env, exponent, wide)?;
        if ty.is_integer() && other.is_float() {
            // `f32` would lose the low bits of a large power.
            let power = |a: i64, b: f32| ty.wrap((a as f64).powf(b.into()) as i64);
            let y = zip(env, [base, exponent], ty, power)?;
            return self.activate_integers(env, y);
        }
        let base = cast(env, base, wide)?;
        let y = self.apply(env, base, exponent)?;
        cast(env, y, ty)
    }

    fn activate_integers(self, env: &mut Env<'_>, y: Value) -> Result<Value> {
        if self.activation == Activation::none() {
            Ok(y)
        } else {
            Unary(self.activation.into()).apply(env, y)
        }
    }
}

impl Operator for Binary {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let first = operands.take(0)?;
        one((1..operands.0.len())
            .try_fold(first, |total, index| self.apply(env, total, operands.take(index)?))?)
    }
}

/// Overflow wraps, and a division by zero gives zero.
fn on_integers(env: &mut Env<'_>, op: BinaryOp, ty: ElementType, operands: [Value; 2]) -> Result<Value> {
    let formula: fn(i64, i64) -> i64 = match op {
        BinaryOp::Add => i64::wrapping_add,
        BinaryOp::Sub => i64::wrapping_sub,
        BinaryOp::Mul => i64::wrapping_mul,
        BinaryOp::Min => i64::min,
        BinaryOp::Max => i64::max,
        BinaryOp::Div => |a, b| if b == 0 { 0 } else { a.wrapping_div(b) },
        BinaryOp::Fmod => |a, b| a.checked_rem(b).unwrap_or(0),
        BinaryOp::FloorMod => |a, b| match a.checked_rem(b).unwrap_or(0) {
            rest if rest != 0 && (rest < 0) != (b < 0) => rest + b,
            rest => rest,
        },
        BinaryOp::Pow => {
            |a, b| u32::try_from(b).map_or((a as f64).powf(b as f64) as i64, |b| a.wrapping_pow(b))
        }
        _ => return Err(error!(Unsupported, "tensors of {ty} are not supported here, only floats")),
    };
    zip(env, operands, ty, |a, b| ty.wrap(formula(a, b)))
}
