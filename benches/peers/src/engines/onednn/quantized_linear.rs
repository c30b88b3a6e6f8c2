//! A linear layer with 8-bit weights, after a reorder that quantises the input. oneDNN is told the input's range,
//! which the other engines must find, and a zero point is folded into the bias beforehand.

use anyhow::Result;

use super::plan::{
    ARG_BIAS, ARG_DST, ARG_WEIGHTS, Argument, CONVOLUTION_DIRECT, FORWARD_INFERENCE, Format, Memory, Plan,
    Step, create, dims,
};
use super::quantized::{ARG_SCALES, ARG_ZERO_POINTS, Integer, describe};
use super::{Onednn, Ways};
use crate::buffer::Buffer;
use crate::engines::Way;
use crate::engines::library::call;
use crate::operands::Operands;
use crate::problem::Linear;
use crate::quantized::Sign;
use crate::quantized_linear::{INPUT_STEP, QuantizedWeights};

#[derive(Clone, Copy)]
enum Primitive {
    MatMul,
    InnerProduct,
    /// The rows are the pixels of a channels-last line.
    Convolution,
}

impl Onednn {
    /// Each primitive that can do it, on signed and on unsigned bytes.
    pub fn quantized_linear_ways<'a>(
        &'a self,
        layer: &Linear,
        weights: &QuantizedWeights,
        operands: &'a Operands,
    ) -> Result<Vec<Way<'a>>> {
        let mut ways = Ways { onednn: self, found: Vec::new() };
        for (bytes, sign) in [("s8", Sign::Signed), ("u8", Sign::Unsigned)] {
            for (name, primitive, rank) in [
                ("matmul", Primitive::MatMul, 0),
                ("inner product", Primitive::InnerProduct, 0),
                ("inner product", Primitive::InnerProduct, 1),
                ("convolution", Primitive::Convolution, 0),
            ] {
                let name = format!("{bytes} {name}");
                ways.offer(&name, |plan| linear(plan, (primitive, rank, sign), layer, weights, operands))?;
            }
        }
        Ok(ways.found)
    }
}

#[rustfmt::skip] // One argument a line would run to pages.
fn linear(
    plan: &Plan,
    (primitive, rank, sign): (Primitive, usize, Sign),
    layer: &Linear,
    weights: &QuantizedWeights,
    operands: &Operands,
) -> Result<Vec<Step>> {
    let Linear { rows, inputs, outputs, activation, .. } = *layer;
    let (dtype, zero_point) = if sign == Sign::Signed { (Integer::I8, 0) } else { (Integer::U8, 128) };
    let scales: Vec<_> = weights.scales.iter().map(|scale| scale * INPUT_STEP).collect();
    let totals = weights.bytes.chunks(inputs).map(|row| row.iter().map(|&weight| f32::from(weight)).sum::<f32>());
    let bias: Vec<_> =
        totals.zip(&scales).zip(&operands.bias).map(|((total, scale), bias)| bias - zero_point as f32 * total * scale).collect();

    let shape = |features| match primitive {
        Primitive::Convolution => (vec![1, features, rows], Format::Acb),
        _ => (vec![rows, features], Format::Ab),
    };
    let ((x_size, format), (y_size, _)) = (shape(inputs), shape(outputs));
    let (size, order, output_axis, bias_size) = match primitive {
        Primitive::MatMul => (vec![inputs, outputs], Format::Ba, 0b10, vec![1, outputs]),
        Primitive::InnerProduct => (vec![outputs, inputs], Format::Ab, 0b1, vec![outputs]),
        Primitive::Convolution => (vec![outputs, inputs, 1], Format::Abc, 0b1, vec![outputs]),
    };
    let x = plan.memory(describe(plan, &x_size, dtype, format)?, None)?;
    let y = plan.view(&y_size, format, operands.output.as_ptr())?;
    let (scales, bias) = (plan.dense(&[outputs], plan.constant(&scales))?, plan.dense(&bias_size, plan.constant(&bias))?);
    let (any, attributes) = (describe(plan, &size, Integer::I8, Format::Any)?, plan.fusions(None, activation)?);
    let [one, zero] = [dims(&[1]), dims(&[0])];
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        call!(&plan.onednn.library, "dnnl_primitive_attr_set_scales_mask", (attributes, ARG_WEIGHTS, output_axis))?;
        match primitive {
            Primitive::MatMul => create!(plan, "primitive_desc", "matmul_primitive_desc_create",
                (plan.engine(), x.descriptor, any, bias.descriptor, y.descriptor, attributes)),
            Primitive::InnerProduct => create!(plan, "primitive_desc", "inner_product_forward_primitive_desc_create",
                (plan.engine(), FORWARD_INFERENCE, x.descriptor, any, bias.descriptor, y.descriptor, attributes)),
            Primitive::Convolution => create!(plan, "primitive_desc", "convolution_forward_primitive_desc_create",
                (plan.engine(), FORWARD_INFERENCE, CONVOLUTION_DIRECT, x.descriptor, any, bias.descriptor,
                 y.descriptor, one.as_ptr(), zero.as_ptr(), zero.as_ptr(), zero.as_ptr(), attributes)),
        }
    }?;
    let plain = plan.memory(describe(plan, &size, Integer::I8, order)?, Some(weights.bytes.as_ptr().cast_mut().cast()))?;
    let packed = plan.pack_memory(plain, plan.choose(descriptor, rank)?)?;
    let arguments = vec![packed, Argument(ARG_BIAS, bias.object), Argument(ARG_SCALES | ARG_WEIGHTS, scales.object)];
    let floats = plan.view(&x_size, format, operands.inputs[0].as_ptr())?;
    Ok(vec![quantize(plan, floats, x, zero_point)?, plan.step(descriptor, x, y, arguments)?])
}

#[rustfmt::skip] // One argument a line would run to pages.
fn quantize(plan: &Plan, floats: Memory, bytes: Memory, zero_point: i32) -> Result<Step> {
    let (library, engine) = (&plan.onednn.library, plan.engine());
    let mut arguments = vec![Argument(ARG_SCALES | ARG_DST, plan.dense(&[1], plan.constant(&[INPUT_STEP]))?.object)];
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        let attributes = create!(plan, "primitive_attr", "primitive_attr_create", ())?;
        call!(library, "dnnl_primitive_attr_set_scales_mask", (attributes, ARG_DST, 0))?;
        if zero_point != 0 {
            let value = Some(plan.keep(Buffer::copy_of(&[zero_point])));
            let value = plan.memory(describe(plan, &[1], Integer::I32, Format::Vector)?, value)?;
            call!(library, "dnnl_primitive_attr_set_zero_points_mask", (attributes, ARG_DST, 0))?;
            arguments.push(Argument(ARG_ZERO_POINTS | ARG_DST, value.object));
        }
        create!(plan, "primitive_desc", "reorder_primitive_desc_create",
            (floats.descriptor, engine, bytes.descriptor, engine, attributes))
    }?;
    plan.step(descriptor, floats, bytes, arguments)
}
