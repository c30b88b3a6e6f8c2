//! A linear layer through each of the three primitives that can do one. Each wins somewhere.

use anyhow::Result;

use super::Ways;
use super::plan::{
    ARG_BIAS, Argument, CONVOLUTION_DIRECT, FORWARD_INFERENCE, Format, Plan, Step, create, dims,
};
use crate::engines::library::call;
use crate::operands::Operands;
use crate::problem::Linear;

pub fn offer(ways: &mut Ways, layer: &Linear, operands: &Operands) -> Result<()> {
    for (name, format) in
        [("matmul", Format::Any), ("matmul [c][k]", Format::Ab), ("matmul [k][c]", Format::Ba)]
    {
        ways.offer(name, |plan| matmul(plan, layer, operands, format))?;
    }
    for rank in 0..2 {
        ways.offer("inner product", |plan| inner_product(plan, layer, operands, rank))?;
    }
    ways.offer("convolution", |plan| convolution(plan, layer, operands))
}

#[rustfmt::skip] // One argument a line would run to pages.
fn matmul(plan: &Plan, layer: &Linear, operands: &Operands, format: Format) -> Result<Vec<Step>> {
    let Linear { rows, inputs, outputs, weight_type, activation } = *layer;
    let x = plan.dense(&[rows, inputs], operands.inputs[0].as_ptr())?;
    let y = plan.dense(&[rows, outputs], operands.output.as_ptr())?;
    let bias = plan.dense(&[1, outputs], plan.constant(&operands.bias))?;
    let weights = plan.describe(&[inputs, outputs], weight_type, format)?;
    let attributes = plan.fusions(None, activation)?;
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "matmul_primitive_desc_create",
            (plan.engine(), x.descriptor, weights, bias.descriptor, y.descriptor, attributes))
    }?;
    let weights = plan.pack(&operands.weights, &[inputs, outputs], Format::Ba, plan.choose(descriptor, 0)?)?;
    Ok(vec![plan.step(descriptor, x, y, vec![weights, Argument(ARG_BIAS, bias.object)])?])
}

#[rustfmt::skip] // One argument a line would run to pages.
fn inner_product(plan: &Plan, layer: &Linear, operands: &Operands, rank: usize) -> Result<Vec<Step>> {
    let Linear { rows, inputs, outputs, weight_type, activation } = *layer;
    let x = plan.dense(&[rows, inputs], operands.inputs[0].as_ptr())?;
    let y = plan.dense(&[rows, outputs], operands.output.as_ptr())?;
    let bias = plan.dense(&[outputs], plan.constant(&operands.bias))?;
    let weights = plan.describe(&[outputs, inputs], weight_type, Format::Any)?;
    let attributes = plan.fusions(None, activation)?;
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "inner_product_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, x.descriptor, weights, bias.descriptor, y.descriptor, attributes))
    }?;
    let weights = plan.pack(&operands.weights, &[outputs, inputs], Format::Ab, plan.choose(descriptor, rank)?)?;
    Ok(vec![plan.step(descriptor, x, y, vec![weights, Argument(ARG_BIAS, bias.object)])?])
}

/// The rows are the pixels of a channels-last line.
#[rustfmt::skip] // One argument a line would run to pages.
fn convolution(plan: &Plan, layer: &Linear, operands: &Operands) -> Result<Vec<Step>> {
    let Linear { rows, inputs, outputs, weight_type, activation } = *layer;
    let x = plan.view(&[1, inputs, rows], Format::Acb, operands.inputs[0].as_ptr())?;
    let y = plan.view(&[1, outputs, rows], Format::Acb, operands.output.as_ptr())?;
    let bias = plan.dense(&[outputs], plan.constant(&operands.bias))?;
    let weights = plan.describe(&[outputs, inputs, 1], weight_type, Format::Any)?;
    let attributes = plan.fusions(None, activation)?;
    let [one, zero] = [dims(&[1]), dims(&[0])];
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "convolution_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, CONVOLUTION_DIRECT, x.descriptor, weights, bias.descriptor,
             y.descriptor, one.as_ptr(), zero.as_ptr(), zero.as_ptr(), zero.as_ptr(), attributes))
    }?;
    let weights = plan.pack(&operands.weights, &[outputs, inputs, 1], Format::Abc, plan.choose(descriptor, 0)?)?;
    Ok(vec![plan.step(descriptor, x, y, vec![weights, Argument(ARG_BIAS, bias.object)])?])
}
