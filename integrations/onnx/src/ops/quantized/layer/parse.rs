//! The operators that are a [`Layer`]. They differ in the order of their inputs.

use super::{Form, Layer};
use crate::Result;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::Operator;
use crate::ops::spatial::Conv;

const X: usize = Layer::INPUT;
const X_SCALE: usize = X + 1;
const X_ZERO: usize = X + 2;
const W: usize = Layer::WEIGHTS;
const W_SCALE: usize = W + 1;
const W_ZERO: usize = W + 2;
const Y_SCALE: usize = Layer::OUTPUT;
const Y_ZERO: usize = Y_SCALE + 1;
const BIAS: usize = Layer::BIAS;

type Parsed = Result<Box<dyn Operator>>;

pub fn conv_integer(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    with_inputs(conv(node)?, node, &[X, W, X_ZERO, W_ZERO])
}

pub fn matmul_integer(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    with_inputs(Layer::new(Form::MatMul), node, &[X, W, X_ZERO, W_ZERO])
}

pub fn linear_conv(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    with_inputs(conv(node)?, node, &[X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS])
}

pub fn linear_matmul(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    with_inputs(Layer::new(Form::MatMul), node, &[X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO])
}

pub fn dynamic_matmul(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    let layer = Layer { quantizes_input: true, ..Layer::new(Form::MatMul) };
    with_inputs(layer, node, &[X, W, W_SCALE, W_ZERO, BIAS])
}

pub fn matmul_to_float(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    with_inputs(Layer::new(Form::MatMul), node, &[X, W, X_SCALE, W_SCALE, X_ZERO, W_ZERO, BIAS])
}

pub fn gemm(node: &mut NodeSpec<'_, '_, '_>) -> Parsed {
    let transposes = [node.flag("transA", false)?, node.flag("transB", false)?];
    let layer = Layer::new(Form::Gemm { transposes, scale: node.float("alpha")?.unwrap_or(1.0) });
    with_inputs(layer, node, &[X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, BIAS, Y_SCALE, Y_ZERO])
}

fn conv(node: &NodeSpec<'_, '_, '_>) -> Result<Layer> {
    Ok(Layer::new(Form::Conv(Box::new(Conv::from_attributes(node)?))))
}

fn with_inputs(layer: Layer, node: &mut NodeSpec<'_, '_, '_>, places: &[usize]) -> Parsed {
    node.move_inputs(places)?;
    let has_scales = [X_SCALE, W_SCALE].iter().all(|&place| node.has_input(place) == places.contains(&place));
    ensure!(has_scales, Invalid, "a scale is missing");
    Ok(Box::new(layer))
}
