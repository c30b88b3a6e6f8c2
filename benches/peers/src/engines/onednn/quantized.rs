//! 8-bit convolution.

use anyhow::Result;

use super::plan::{
    ARG_BIAS, ARG_DST, ARG_SRC, ARG_WEIGHTS, Argument, CONVOLUTION_DIRECT, FORWARD_INFERENCE, Format, Plan,
    Step, create, dims,
};
use super::spatial::IMPLEMENTATIONS;
use super::{Onednn, Ways};
use crate::buffer::Buffer;
use crate::engines::Way;
use crate::engines::library::{Pointer, call};
use crate::quantized::{QuantizedConv, QuantizedOperands, Sign};

// Values from dnnl_types.h.
pub const ARG_SCALES: i32 = 4096;
pub const ARG_ZERO_POINTS: i32 = 8192;

/// `dnnl_data_type_t`.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Integer {
    I32 = 4,
    I8 = 5,
    U8 = 6,
}

impl Onednn {
    /// Its first implementations of a layer whose input and output have `sign`.
    pub fn quantized_ways<'a>(
        &'a self,
        conv: &QuantizedConv,
        operands: &'a QuantizedOperands,
        sign: Sign,
    ) -> Result<Vec<Way<'a>>> {
        let mut ways = Ways { onednn: self, found: Vec::new() };
        let name = if sign == Sign::Signed { "s8" } else { "u8" };
        for rank in 0..IMPLEMENTATIONS {
            ways.offer(name, |plan| Ok(vec![convolution(plan, conv, operands, sign, rank)?]))?;
        }
        Ok(ways.found)
    }
}

#[rustfmt::skip] // One argument a line would run to pages.
fn convolution(plan: &Plan, conv: &QuantizedConv, operands: &QuantizedOperands, sign: Sign, rank: usize) -> Result<Step> {
    let (library, layer) = (&plan.onednn.library, &conv.layer);
    let view = |size: &[usize], dtype, format, data| plan.memory(describe(plan, size, dtype, format)?, Some(data));
    let (dtype, offset) = if sign == Sign::Signed { (Integer::I8, 0) } else { (Integer::U8, 128) };
    let x = view(&layer.input, dtype, Format::Nhwc, operands.input(sign).as_ptr())?;
    let y = view(&layer.output, dtype, Format::Nhwc, operands.tensors.output.as_ptr())?;
    let [k, c, height, width] = layer.weights();
    let (size, output_axes) = match layer.groups {
        1 => (vec![k, c, height, width], 0b1),
        groups => (vec![groups, k / groups, c, height, width], 0b11),
    };
    let any_weights = describe(plan, &size, Integer::I8, Format::Any)?;
    // oneDNN adds its bias after the scales.
    let bias: Vec<_> = operands.bias.iter().zip(&operands.scales).map(|(&bias, scale)| bias as f32 * scale).collect();
    let bias = plan.dense(&[k], plan.constant(&bias))?;
    let scales = plan.dense(&[k], plan.constant(&operands.scales))?;
    let mut arguments = vec![Argument(ARG_BIAS, bias.object), Argument(ARG_SCALES | ARG_WEIGHTS, scales.object)];
    let zero_point = i32::from(conv.zero_point) + offset;
    let [stride, gaps, padding] = [layer.stride, layer.dilation.map(|d| d - 1), layer.padding].map(|pair| dims(&pair));

    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        let attributes = create!(plan, "primitive_attr", "primitive_attr_create", ())?;
        call!(library, "dnnl_primitive_attr_set_scales_mask", (attributes, ARG_WEIGHTS, output_axes))?;
        // A zero point of 0 is left unsaid, which spares oneDNN the work of making up for it.
        if zero_point != 0 {
            let value = view(&[1], Integer::I32, Format::Vector, plan.keep(Buffer::copy_of(&[zero_point])))?;
            for role in [ARG_SRC, ARG_DST] {
                call!(library, "dnnl_primitive_attr_set_zero_points_mask", (attributes, role, 0))?;
                arguments.push(Argument(ARG_ZERO_POINTS | role, value.object));
            }
        }
        create!(plan, "primitive_desc", "convolution_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, CONVOLUTION_DIRECT, x.descriptor, any_weights, bias.descriptor,
             y.descriptor, stride.as_ptr(), gaps.as_ptr(), padding.as_ptr(), padding.as_ptr(), attributes))
    }?;
    plan.choose(descriptor, rank)?;
    let plain = view(&size, Integer::I8, Format::row_major(size.len()), operands.tensors.inputs[1].as_ptr())?;
    arguments.push(plan.pack_memory(plain, descriptor)?);
    plan.step(descriptor, x, y, arguments)
}

pub fn describe(plan: &Plan, size: &[usize], dtype: Integer, format: Format) -> Result<Pointer> {
    let (rank, size) = (size.len() as i32, dims(size));
    // SAFETY: the arguments follow dnnl.h.
    unsafe {
        create!(plan, "memory_desc", "memory_desc_create_with_tag", (rank, size.as_ptr(), dtype, format))
    }
}
