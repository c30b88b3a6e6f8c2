//! Transposed and 3-D convolution, resizing and transposition.

use anyhow::Result;

use super::Ways;
use super::plan::{
    ARG_BIAS, Argument, CONVOLUTION_DIRECT, FORWARD_INFERENCE, Format, Memory, Plan, Step, create, dims,
};
use crate::engines::library::{NULL, call};
use crate::operands::Operands;
use crate::spatial::{Convolution, Permutation, Resizing};
use crate::workload::Dtype;

// Values from dnnl_types.h.
const DECONVOLUTION_DIRECT: i32 = 0xa;
const RESAMPLING_NEAREST: i32 = 0x2fff0;
const RESAMPLING_LINEAR: i32 = 0x2fff1;

/// How many of a convolution's implementations race in each layout. The first is not always the fastest.
pub const IMPLEMENTATIONS: usize = 3;

pub fn offer_convolution(ways: &mut Ways, conv: &Convolution, operands: &Operands) -> Result<()> {
    (0..IMPLEMENTATIONS).try_for_each(|rank| {
        ways.offer_in_layouts("convolution", [&conv.input, &conv.output], operands, |plan, x, y| {
            convolution(plan, conv, operands, [x, y], rank)
        })
    })
}

#[rustfmt::skip] // One argument a line would run to pages.
fn convolution(plan: &Plan, conv: &Convolution, operands: &Operands, [x, y]: [Memory; 2], rank: usize) -> Result<Step> {
    let grouped = [&[conv.groups, conv.group_outputs(), conv.group_inputs()], &conv.window[..]].concat();
    let size = &grouped[usize::from(conv.groups == 1)..];
    let weights = plan.describe(size, Dtype::F32, Format::Any)?;
    let bias = plan.dense(&[conv.output.channels], plan.constant(&operands.bias))?;
    let attributes = plan.fusions(None, conv.activation)?;
    let [stride, dilation, before, extra] =
        [&conv.stride, &conv.dilation, &conv.padding, &conv.output_padding].map(|values| dims(values));
    let gaps = dilation.map(|dilation| dilation - 1);
    let after: Vec<_> = before.iter().zip(extra).map(|(padding, extra)| padding - extra).collect();
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        if conv.transposed {
            create!(plan, "primitive_desc", "deconvolution_forward_primitive_desc_create",
                (plan.engine(), FORWARD_INFERENCE, DECONVOLUTION_DIRECT, x.descriptor, weights, bias.descriptor,
                 y.descriptor, stride.as_ptr(), gaps.as_ptr(), before.as_ptr(), after.as_ptr(), attributes))
        } else {
            create!(plan, "primitive_desc", "convolution_forward_primitive_desc_create",
                (plan.engine(), FORWARD_INFERENCE, CONVOLUTION_DIRECT, x.descriptor, weights, bias.descriptor,
                 y.descriptor, stride.as_ptr(), gaps.as_ptr(), before.as_ptr(), after.as_ptr(), attributes))
        }
    }?;
    plan.choose(descriptor, rank)?;
    let weights = plan.pack(&conv.filters(&operands.weights), size, Format::row_major(size.len()), descriptor)?;
    plan.step(descriptor, x, y, vec![weights, Argument(ARG_BIAS, bias.object)])
}

#[rustfmt::skip] // One argument a line would run to pages.
pub fn offer_resizing(ways: &mut Ways, resizing: &Resizing, operands: &Operands) -> Result<()> {
    let algorithm = if resizing.nearest { RESAMPLING_NEAREST } else { RESAMPLING_LINEAR };
    ways.offer_in_layouts("resampling", [&resizing.input, &resizing.output], operands, |plan, x, y| {
        // SAFETY: the arguments follow dnnl.h, where the output's size stands in for the factors.
        let descriptor = unsafe {
            create!(plan, "primitive_desc", "resampling_forward_primitive_desc_create",
                (plan.engine(), FORWARD_INFERENCE, algorithm, NULL, x.descriptor, y.descriptor, NULL))
        }?;
        plan.step(plan.choose(descriptor, 0)?, x, y, Vec::new())
    })
}

pub fn transpose(plan: &Plan, permutation: &Permutation, operands: &Operands) -> Result<Vec<Step>> {
    let x = plan.dense(&permutation.shape, operands.inputs[0].as_ptr())?;
    let y = plan.strided(&permutation.shape, &permutation.output_strides(), operands.output.as_ptr())?;
    let descriptor = plan.describe_reorder(x, y)?;
    Ok(vec![plan.step(plan.choose(descriptor, 0)?, x, y, Vec::new())?])
}
