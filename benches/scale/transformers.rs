//! The operators of transformers. Attention reads the four axes as batch, heads, tokens and width.

use std::hint::black_box;

use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Attention, Linear, Mask, MatMul, Norm, ReduceOp, Rotary, Tie};
use kernlet::{Context, Float, Layout, Result, Tensor};

use crate::{Call, Dims, USUAL, call, filled, report};

fn linear<W: Float>([batch, channels, height, width]: Dims) -> Result<Call> {
    let linear = Linear::builder(&filled::<W>(&[USUAL[1], channels])?).build(&Context::new())?;
    let shape = [batch, height, width, channels];
    call::<f32, f32>([&shape, &linear.output_shape(&shape)?], move |cx, x, y| linear.run(cx, x, y))
}

/// The right operand keeps its columns, so that the work too grows tenfold.
fn matmul<T: Float>(dims: Dims, columns: usize) -> Result<Call> {
    let (right, product) = (filled(&[dims[1], dims[3], columns])?, MatMul::new().scale(0.5));
    call::<T, T>([&dims, &product.output_shape(&dims, right.shape())?], move |cx, x, y| {
        product.run(cx, x, &right, y)
    })
}

/// The keys and values grow, and there are always this many queries.
fn attention<T: Float>(dims @ [batch, heads, keys, width]: Dims, queries: usize) -> Result<Call> {
    let (cache, seen) = (filled(&dims)?, vec![true; keys]);
    let attention = Attention::new().causal((keys - queries).cast_signed());
    call::<T, T>([&[batch, heads, queries, width]; 2], move |cx, x, y| {
        attention.run_with_mask(cx, x, &cache, &cache, Mask::boolean(&seen), y)
    })
}

fn norm(dims: Dims, norm: Norm<'static>) -> Result<Call> {
    call::<f32, f32>([&dims; 2], move |cx, x, y| black_box(norm).run(cx, x, y))
}

fn rms_with_residual(dims: Dims) -> Result<Call> {
    let scale = filled::<bf16>(&dims[3..])?;
    call::<bf16, bf16>([&dims; 2], move |cx, x, y| Norm::rms(1).scale(&scale).run_with_residual(cx, x, x, y))
}

fn rotary(dims @ [_, _, tokens, width]: Dims) -> Result<Call> {
    let table = filled::<f32>(&[tokens, width / 2])?;
    call::<f32, f32>([&dims; 2], move |cx, x, y| {
        Rotary::halves(&table, &table).run(cx, x, &mut *y)?;
        Rotary::interleaved(&table, &table).run_in_place(cx, y)
    })
}

fn reduce(dims: Dims, op: ReduceOp, axes: &'static [usize]) -> Result<Call> {
    let shape = ops::reduced_shape(&dims, axes, false)?;
    call::<f32, f32>([&dims, &shape], move |cx, x, y| ops::reduce(cx, black_box(op), x, y, axes))
}

fn extreme_indices(dims: Dims, axis: usize) -> Result<Call> {
    let (x, mut y) = (filled::<f32>(&dims)?, Tensor::zeros(&ops::reduced_shape(&dims, &[axis], false)?)?);
    Ok(Box::new(move |cx| {
        ops::argmax(cx, &x, &mut y, axis, black_box(Tie::First))?;
        ops::argmin(cx, &x, &mut y, axis, black_box(Tie::Last))
    }))
}

pub fn report_all() -> Result<()> {
    report("linear", linear::<f32>)?;
    report("linear, f16 weights", linear::<f16>)?;
    report("matmul", |dims| matmul::<f32>(dims, 56))?;
    report("matmul, 4 columns in bf16", |dims| matmul::<bf16>(dims, 4))?;
    report("attention", |dims| attention::<f32>(dims, USUAL[2]))?;
    report("attention, 1 query in f16", |dims| attention::<f16>(dims, 1))?;
    report("layer norm", |dims| norm(dims, Norm::layer(1)))?;
    report("RMS norm of a sum in bf16", rms_with_residual)?;
    report("group norm, NCHW", |dims| norm(dims, Norm::group(8)))?;
    report("instance norm, NHWC", |dims| norm(dims, Norm::instance().layout(Layout::Nhwc)))?;
    report("L2 norm on axis 1", |dims| norm(dims, Norm::l2(1)))?;
    report("two rotary embeddings", rotary)?;
    report("mean on axes 2 and 3", |dims| reduce(dims, ReduceOp::Mean, &[2, 3]))?;
    report("max on axes 0 and 2", |dims| reduce(dims, ReduceOp::Max, &[0, 2]))?;
    report("log-sum-exp on axis 3", |dims| reduce(dims, ReduceOp::LogSumExp, &[3]))?;
    for axis in [1, 3] {
        report(&format!("softmax on axis {axis}"), |dims| {
            call::<f32, f32>([&dims; 2], move |cx, x, y| ops::softmax(cx, x, y, axis))
        })?;
        report(&format!("log-softmax on axis {axis}"), |dims| {
            call::<f32, f32>([&dims; 2], move |cx, x, y| ops::log_softmax(cx, x, y, axis))
        })?;
        report(&format!("argmax and argmin on axis {axis}"), |dims| extreme_indices(dims, axis))?;
    }
    Ok(())
}
