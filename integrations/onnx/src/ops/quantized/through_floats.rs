//! Rarer operators, which dequantise their inputs, compute in floats and quantise again.

use kernlet::ops::{Activation, BinaryOp, UnaryOp};

use super::encoding::{Encoding, Quantized};
use super::{Dequantize, Quantize};
use crate::element::with_byte;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::glue;
use crate::ops::transformer::Softmax;
use crate::value::{Value, to_axis};
use crate::{ElementType, Result};

pub(super) fn mul(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    around(Binary::new(BinaryOp::Mul), 2)
}

pub(super) fn sigmoid(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    around(Unary(UnaryOp::Sigmoid), 1)
}

pub(super) fn leaky_relu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    around(Unary(Activation::leaky_relu(node.float("alpha")?.unwrap_or(0.01)).into()), 1)
}

pub(super) fn softmax(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (axis, flattens) = (node.int("axis")?.unwrap_or(-1), node.required_int("opset")? < 13);
    around(Softmax { axis, is_log: false, flattens }, 1)
}

/// `operator` of so many quantised `inputs`, after which comes the output's encoding.
fn around(operator: impl Operator, inputs: usize) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        let x = (0..inputs).map(|index| Quantized::take(operands, 3 * index)).collect::<Result<_>>()?;
        through_floats(env, &operator, x, Encoding::take(operands, 3 * inputs))
    })
}

/// Without a zero point, the `output` has the type of the first input.
pub(super) fn through_floats(
    env: &mut Env<'_>,
    operator: &dyn Operator,
    inputs: Vec<Quantized>,
    output: Encoding,
) -> Result<Value> {
    let ty = inputs.first().map(|x| x.tensor.ty());
    let floats = inputs.into_iter().map(|x| dequantize(env, x).map(Some)).collect::<Result<_>>()?;
    let y = operator.run(env, &mut Operands(floats))?.swap_remove(0);
    Quantize { ty, ..Quantize::default() }.apply(env, y, output)
}

/// The output's encoding comes first. Parts that have it already stay bytes.
pub(super) fn concat(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let axis = node.required_int("axis")?;
    from_fn(move |env, operands| {
        let (output, count) = (Encoding::take(operands, 0), operands.0.len().max(3));
        let part = |index| {
            let part = Quantized::take(operands, index)?;
            let ty = part.tensor.ty();
            if with_byte!(ty, T => Ok(part.encoding.uniform::<T>()? == output.uniform()?))? {
                return Ok(part.tensor);
            }
            let floats = dequantize(env, part)?;
            Quantize { ty: Some(ty), ..Quantize::default() }.apply(env, floats, output.clone())
        };
        let parts = (2..count).step_by(3).map(part).collect::<Result<Vec<_>>>()?;
        glue::concat(env, &parts, to_axis(axis, parts[0].rank())?)
    })
}

fn dequantize(env: &mut Env<'_>, x: Quantized) -> Result<Value> {
    Dequantize { ty: Some(ElementType::F32), ..Dequantize::default() }.apply(env, x)
}
