//! The sum or the product of two quantised tensors.

use kernlet::ops::{Activation, int8};

use super::encoding::{Encoding, Quantized};
use crate::Result;
use crate::element::with_byte;
use crate::env::Env;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::{KERNLET_RANK, on_one_axis};
use crate::value::{Value, broadcast_shape};

/// `QLinearAdd` or `QLinearMul`. Its operands are both inputs and the output's encoding, all for one type of byte.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arithmetic {
    pub multiplies: bool,
    /// A clamp.
    pub activation: Activation,
}

impl Arithmetic {
    pub const MUL: Self = Self { multiplies: true, activation: Activation::none() };

    /// The output's scale, before its zero point.
    pub const OUTPUT: usize = 6;

    fn apply(self, env: &mut Env<'_>, [a, b]: [Quantized; 2], output: &Encoding) -> Result<Value> {
        let shape = broadcast_shape(a.tensor.shape(), b.tensor.shape())?;
        if shape.len() > KERNLET_RANK {
            return on_one_axis(env, &shape, [a.tensor.clone(), b.tensor.clone()], |env, [left, right]| {
                self.apply(env, [Quantized { tensor: left, ..a }, Quantized { tensor: right, ..b }], output)
            });
        }
        let larger = if b.tensor.len() > a.tensor.len() { &b.tensor } else { &a.tensor };
        let y = env.allocate_like(larger, &shape)?;
        with_byte!(y.ty(), T => env.write::<T>(y, |cx, y| {
            let function = if self.multiplies { int8::mul } else { int8::add };
            Ok(function(cx, a.view()?, b.view()?, self.activation, output.uniform()?.view_mut(y))?)
        }))
    }
}

impl Operator for Arithmetic {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let inputs = [Quantized::take(operands, 0)?, Quantized::take(operands, 3)?];
        one(self.apply(env, inputs, &Encoding::take(operands, Self::OUTPUT))?)
    }
}
