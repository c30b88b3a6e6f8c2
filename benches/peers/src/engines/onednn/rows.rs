//! Softmax, norms and reductions, each by its primitive.

use anyhow::{Result, ensure};

use super::Ways;
use super::plan::{Argument, FORWARD_INFERENCE, Memory, Plan, Step, create};
use crate::engines::library::{NULL, Pointer, Unsupported, call};
use crate::operands::Operands;
use crate::problem::{EPSILON, Groups, Reduction, Rows, Statistic};

// Values from dnnl_types.h.
const SOFTMAX_ACCURATE: i32 = 0x30000;
const USE_SCALE: u32 = 2;
const USE_SHIFT: u32 = 4;
const RMS_NORM: u32 = 0x20;
const ARG_SCALE: i32 = 51;
const ARG_SHIFT: i32 = 52;

#[rustfmt::skip] // One argument a line would run to pages.
pub fn softmax(plan: &Plan, rows: Rows, x: Pointer, y: Pointer) -> Result<Step> {
    let size = [rows.count, rows.width];
    let (x, y) = (plan.dense(&size, x)?, plan.dense(&size, y)?);
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "softmax_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, SOFTMAX_ACCURATE, x.descriptor, y.descriptor, 1, NULL))
    }?;
    plan.step(plan.choose(descriptor, 0)?, x, y, Vec::new())
}

pub fn layer_norm(plan: &Plan, rows: Rows, operands: &Operands) -> Result<Vec<Step>> {
    row_norm(plan, rows, operands, USE_SCALE | USE_SHIFT)
}

pub fn rms_norm(plan: &Plan, rows: Rows, operands: &Operands) -> Result<Vec<Step>> {
    row_norm(plan, rows, operands, USE_SCALE | RMS_NORM)
}

#[rustfmt::skip] // One argument a line would run to pages.
fn row_norm(plan: &Plan, rows: Rows, operands: &Operands, flags: u32) -> Result<Vec<Step>> {
    let size = [rows.count, rows.width];
    let (x, y) = (plan.dense(&size, operands.inputs[0].as_ptr())?, plan.dense(&size, operands.output.as_ptr())?);
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "layer_normalization_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, x.descriptor, y.descriptor, NULL, EPSILON, flags, NULL))
    }?;
    Ok(vec![plan.step(plan.choose(descriptor, 0)?, x, y, gains_and_offsets(plan, operands)?)?])
}

fn gains_and_offsets(plan: &Plan, operands: &Operands) -> Result<Vec<Argument>> {
    [(ARG_SCALE, &operands.weights), (ARG_SHIFT, &operands.bias)]
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(role, values)| Ok(Argument(role, plan.dense(&[values.len()], plan.constant(values))?.object)))
        .collect()
}

pub fn offer_group_norm(ways: &mut Ways, groups: &Groups, operands: &Operands) -> Result<()> {
    ways.offer_in_layouts("norm", [&groups.maps(); 2], operands, |plan, x, y| {
        group_norm(plan, groups, operands, x, y)
    })
}

#[rustfmt::skip] // One argument a line would run to pages.
fn group_norm(plan: &Plan, groups: &Groups, operands: &Operands, x: Memory, y: Memory) -> Result<Step> {
    let (count, flags) = (groups.count as i64, USE_SCALE | USE_SHIFT);
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "group_normalization_forward_primitive_desc_create",
            (plan.engine(), FORWARD_INFERENCE, x.descriptor, y.descriptor, count, EPSILON, flags, NULL))
    }?;
    plan.step(plan.choose(descriptor, 0)?, x, y, gains_and_offsets(plan, operands)?)
}

#[rustfmt::skip] // One argument a line would run to pages.
pub fn reduce(plan: &Plan, reduction: &Reduction, operands: &Operands) -> Result<Vec<Step>> {
    // oneDNN calls it an error to reduce nothing.
    ensure!(reduction.shape[reduction.axis] > 1, Unsupported);
    // The `dnnl_alg_kind_t`.
    let algorithm: i32 = match reduction.statistic {
        Statistic::Max => 0x2fff2,
        Statistic::Sum => 0x2fff4,
        Statistic::Mean => 0x2fff6,
    };
    let x = plan.dense(&reduction.shape, operands.inputs[0].as_ptr())?;
    let y = plan.dense(&reduction.output(), operands.output.as_ptr())?;
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        create!(plan, "primitive_desc", "reduction_primitive_desc_create",
            (plan.engine(), algorithm, x.descriptor, y.descriptor, 0_f32, 0_f32, NULL))
    }?;
    Ok(vec![plan.step(plan.choose(descriptor, 0)?, x, y, Vec::new())?])
}
