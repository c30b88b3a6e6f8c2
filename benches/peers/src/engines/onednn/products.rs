//! Matrix products by the matmul primitive or by `sgemm`, and attention composed of them.

use std::ffi::c_char;

use anyhow::Result;

use super::plan::{ARG_FIRST_POST_OP, ARG_SRC, ARG_SRC_1, ARG_WEIGHTS, Argument, Format, Plan, Step, create};
use super::{Ways, rows};
use crate::buffer::Buffer;
use crate::engines::library::{NULL, Pointer, call, skip_floats};
use crate::operands::Operands;
use crate::problem::{Attention, Product, Rows};

const ARG_SCALES: i32 = 0x1000;

/// `y = scale * a * b + mask`.
#[derive(Clone, Copy)]
struct Call {
    product: Product,
    a: Pointer,
    b: Pointer,
    y: Pointer,
    scale: Option<f32>,
    /// One matrix for the whole batch.
    mask: Option<Pointer>,
}

type Multiply = fn(&Plan, Call) -> Result<Step>;

pub fn offer_matmul(ways: &mut Ways, product: &Product, operands: &Operands) -> Result<()> {
    let [a, b, y] = [&operands.inputs[0], &operands.inputs[1], &operands.output].map(Buffer::as_ptr);
    let call = Call { product: *product, a, b, y, scale: None, mask: None };
    ways.offer("matmul", |plan| Ok(vec![by_matmul(plan, call)?]))?;
    ways.offer("sgemm", |plan| Ok(vec![by_sgemm(plan, call)?]))
}

pub fn offer_attention(ways: &mut Ways, attention: &Attention, operands: &Operands) -> Result<()> {
    let all = attention.batch * attention.heads;
    ways.offer("matmul, all heads", |plan| composed(plan, attention, operands, all, by_matmul))?;
    ways.offer("matmul, head by head", |plan| composed(plan, attention, operands, 1, by_matmul))?;
    ways.offer("sgemm, head by head", |plan| composed(plan, attention, operands, 1, by_sgemm))
}

/// Attention on `heads` heads at a time.
fn composed(
    plan: &Plan,
    attention: &Attention,
    operands: &Operands,
    heads: usize,
    multiply: Multiply,
) -> Result<Vec<Step>> {
    let Attention { queries, keys, width, .. } = *attention;
    let scores = plan.keep(Buffer::floats(heads * queries * keys));
    let (scale, mask) = (Some(attention.scale()), attention.mask().map(|mask| plan.constant(&mask)));
    let mut steps = Vec::new();
    for head in (0..attention.batch * attention.heads).step_by(heads) {
        let at = |buffer: &Buffer, length| skip_floats(buffer.as_ptr(), head * length * width);
        let (q, y) = (at(&operands.inputs[0], queries), at(&operands.output, queries));
        let (k, v) = (at(&operands.inputs[1], keys), at(&operands.inputs[2], keys));
        let (scoring, mixing) = (attention.scoring(heads), attention.mixing(heads));
        steps.extend([
            multiply(plan, Call { product: scoring, a: q, b: k, y: scores, scale, mask })?,
            rows::softmax(plan, Rows { count: heads * queries, width: keys }, scores, scores)?,
            multiply(plan, Call { product: mixing, a: scores, b: v, y, scale: None, mask: None })?,
        ]);
    }
    Ok(steps)
}

#[rustfmt::skip] // One argument a line would run to pages.
fn by_matmul(plan: &Plan, call: Call) -> Result<Step> {
    let Product { batch, rows, inner, columns, transposed } = call.product;
    let a = plan.dense(&[batch, rows, inner], call.a)?;
    let b = plan.view(&[batch, inner, columns], if transposed { Format::Acb } else { Format::Abc }, call.b)?;
    let y = plan.dense(&[batch, rows, columns], call.y)?;
    let mask = call.mask.map(|mask| plan.dense(&[1, rows, columns], mask)).transpose()?;
    let attributes = plan.fusions(mask.as_ref(), None)?;
    let mut arguments = vec![Argument(ARG_WEIGHTS, b.object)];
    arguments.extend(mask.map(|mask| Argument(ARG_FIRST_POST_OP | ARG_SRC_1, mask.object)));
    // SAFETY: the arguments follow dnnl.h.
    let descriptor = unsafe {
        if let Some(scale) = call.scale {
            call!(plan.onednn.library, "dnnl_primitive_attr_set_scales_mask", (attributes, ARG_SRC, 0))?;
            arguments.push(Argument(ARG_SCALES | ARG_SRC, plan.dense(&[1], plan.constant(&[scale]))?.object));
        }
        create!(plan, "primitive_desc", "matmul_primitive_desc_create",
            (plan.engine(), a.descriptor, b.descriptor, NULL, y.descriptor, attributes))
    }?;
    plan.step(plan.choose(descriptor, 0)?, a, y, arguments)
}

#[rustfmt::skip] // One argument a line would run to pages.
fn by_sgemm(plan: &Plan, call: Call) -> Result<Step> {
    type Sgemm = unsafe extern "C" fn(
        c_char, c_char, i64, i64, i64, f32, Pointer, i64, Pointer, i64, f32, Pointer, i64,
    ) -> i32;
    // SAFETY: the signature follows dnnl.h.
    let sgemm: Sgemm = unsafe { plan.onednn.library.function("dnnl_sgemm") }?;
    let Product { batch, rows, inner, columns, transposed } = call.product;
    let [m, k, n] = [rows, inner, columns].map(|len| len as i64);
    let (b_order, b_stride) = if transposed { (b'T', k) } else { (b'N', n) };
    let (alpha, beta) = (call.scale.unwrap_or(1.0), if call.mask.is_some() { 1.0 } else { 0.0 });
    Ok(Box::new(move || {
        for item in 0..batch {
            let [a, b, y] = [(call.a, rows * inner), (call.b, inner * columns), (call.y, rows * columns)]
                .map(|(start, len)| skip_floats(start, item * len));
            // SAFETY: the buffers hold `batch` matrices of these sizes, and the mask is apart from `y`.
            let status = unsafe {
                if let Some(mask) = call.mask {
                    y.cast::<f32>().copy_from_nonoverlapping(mask.cast(), rows * columns);
                }
                sgemm(b'N' as c_char, b_order as c_char, m, n, k, alpha, a, k, b, b_stride, beta, y, n)
            };
            assert_eq!(status, 0, "dnnl_sgemm failed");
        }
    }))
}
