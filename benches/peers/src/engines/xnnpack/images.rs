//! Convolutions, pools and elementwise operators.

use anyhow::{Result, bail};
use kernlet::Layout;

use super::chain::{Chain, NO_FLAGS, Tensor};
use crate::buffer::Buffer;
use crate::engines::library::{NULL, Unsupported, call};
use crate::operands::Operands;
use crate::workload::{Arithmetic, Dtype, Op, Workload};

pub fn build(chain: &Chain, work: &Workload, operands: &Operands) -> Result<()> {
    let input =
        |index: usize| Tensor::new(operands.inputs[index].as_ptr(), &work.shape(work.inputs()[index]));
    let y = Tensor::new(operands.output.as_ptr(), &work.output_shape());
    let combine = |arithmetic, left: &Tensor, right| {
        chain.binary(arithmetic, left, &input(right), Some(y.data)).map(drop)
    };
    match work.op {
        Op::Conv | Op::AveragePool | Op::MaxPool => window(chain, work, operands)?,
        Op::Unary(function) => chain.unary(function, &input(0), y.data)?,
        Op::Binary(arithmetic) => combine(arithmetic, &input(0), 1)?,
        Op::MulAdd => {
            combine(Arithmetic::Mul, &input(0), 1)?;
            combine(Arithmetic::Add, &y, 2)?;
        }
    }
    let fused = work.op.has_window() && work.clamp().is_some();
    match work.activation {
        Some(function) if !fused => chain.unary(function, &y, y.data),
        _ => Ok(()),
    }
}

#[rustfmt::skip] // One argument a line would run to pages.
fn window(chain: &Chain, work: &Workload, operands: &Operands) -> Result<()> {
    let library = chain.library;
    let dtype = match (work.layout, work.output_layout, work.dtype) {
        (Layout::Nhwc, Layout::Nhwc, Dtype::F32) => "f32",
        (Layout::Nhwc, Layout::Nhwc, Dtype::F16) => "f16",
        _ => bail!(Unsupported),
    };
    let kind = match work.op {
        Op::Conv => "convolution",
        Op::MaxPool => "max_pooling",
        _ if work.dilation == [1, 1] => "average_pooling",
        _ => bail!(Unsupported),
    };
    let [create, reshape, setup] =
        ["create", "reshape", "setup"].map(|step| format!("xnn_{step}_{kind}2d_nhwc_{dtype}"));
    let [[ry, rx], [sy, sx], [py, px], [dy, dx]] =
        [work.window, work.stride, work.padding, work.dilation].map(|pair| pair.map(|n| n as u32));
    let ([n, c, h, w], k, groups) = (work.input, work.output[1], work.groups);
    let [low, high] = work.clamp().unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
    let (x, y) = (operands.inputs[0].as_ptr(), operands.output.as_ptr());
    let (mut height, mut width, mut workspace) = (0_usize, 0_usize, 0_usize);

    // SAFETY: the arguments follow xnnpack.h, and the buffers have the workload's shapes.
    unsafe {
        if work.op == Op::Conv {
            let weights = channels_last(&operands.weights, c / groups, work.window.iter().product());
            let weights = chain.keep(Buffer::new(&weights, work.dtype));
            let bias = chain.keep(Buffer::new(&operands.bias, work.dtype));
            let conv = chain.create(|out| call!(library, create, (
                py, px, py, px, ry, rx, sy, sx, dy, dx, groups as u32, c / groups, k / groups, c, k,
                weights, bias, low, high, NO_FLAGS, NULL, out,
            )))?;
            call!(library, reshape, (conv, n, h, w, &raw mut workspace, &raw mut height, &raw mut width, NULL))?;
            let workspace = chain.keep(Buffer::zeroed(workspace));
            return call!(library, setup, (conv, workspace, x, y));
        }
        let pool = chain.create(|out| match work.op {
            Op::MaxPool => call!(library, create, (py, px, py, px, ry, rx, sy, sx, dy, dx, low, high, NO_FLAGS, out)),
            _ => call!(library, create, (py, px, py, px, ry, rx, sy, sx, low, high, NO_FLAGS, out)),
        })?;
        call!(library, reshape, (pool, n, h, w, c, c, c, &raw mut height, &raw mut width, NULL))?;
        call!(library, setup, (pool, x, y))
    }
}

/// OIHW to OHWI.
pub fn channels_last<T: Copy>(weights: &[T], channels: usize, taps: usize) -> Vec<T> {
    let filters = weights.chunks(channels * taps);
    filters
        .flat_map(|filter| (0..filter.len()).map(move |i| filter[i % channels * taps + i / channels]))
        .collect()
}
