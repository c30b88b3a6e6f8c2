//! Rarer operators, which dequantise their inputs, compute in floats and quantise again.

use kernlet::ops::{Activation, UnaryOp};

use super::encoding::{Encoding, Quantized};
use super::{Dequantize, Quantize};
use crate::element::with_byte;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::ops::elementwise::Unary;
use crate::ops::glue;
use crate::ops::transformer::Softmax;
use crate::value::{Value, to_axis};
use crate::{ElementType, Result};

pub(super) fn sigmoid(_: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    around(Unary(UnaryOp::Sigmoid))
}

pub(super) fn leaky_relu(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    around(Unary(Activation::leaky_relu(node.float("alpha")?.unwrap_or(0.01)).into()))
}

pub(super) fn softmax(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (axis, flattens) = (node.int("axis")?.unwrap_or(-1), node.required_int("opset")? < 13);
    around(Softmax { axis, is_log: false, flattens })
}

/// `operator` of a quantised input, after which comes the output's encoding.
fn around(operator: impl Operator) -> Result<Box<dyn Operator>> {
    from_fn(move |env, operands| {
        through_floats(env, &operator, (Quantized::take(operands, 0)?, None), Encoding::take(operands, 3))
    })
}

/// `operator` of `x`, and of any `parameter`. Without a zero point, the `output` has the type of `x`.
pub(super) fn through_floats(
    env: &mut Env<'_>,
    operator: &dyn Operator,
    (x, parameter): (Quantized, Option<Value>),
    output: Encoding,
) -> Result<Value> {
    let (ty, floats) = (Some(x.tensor.ty()), Some(dequantize(env, x)?));
    let y = operator
        .run(env, &mut Operands([floats].into_iter().chain(parameter.map(Some)).collect()))?
        .swap_remove(0);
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
