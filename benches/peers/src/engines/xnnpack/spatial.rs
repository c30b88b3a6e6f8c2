//! Transposed convolution, bilinear resizing and transposition.

use anyhow::{Result, ensure};
use kernlet::Layout;

use super::chain::{Chain, NO_FLAGS, Tensor};
use super::images;
use crate::buffer::Buffer;
use crate::engines::library::{NULL, Pointer, Unsupported, call};
use crate::operands::Operands;
use crate::spatial::{Convolution, Maps, Resizing};
use crate::workload::{Dtype, Function};

/// `xnn_datatype_fp32`.
const F32: i32 = 1;

pub fn transpose(chain: &Chain, x: &Tensor, axes: &[usize], y: Pointer) -> Result<()> {
    let (library, shape) = (chain.library, x.shape.as_ptr());
    // SAFETY: the arguments follow xnnpack.h, and both buffers hold the shape's elements.
    unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_transpose_nd_x32", (NO_FLAGS, out)))?;
        call!(library, "xnn_reshape_transpose_nd_x32", (operator, axes.len(), shape, axes.as_ptr(), NULL))?;
        call!(library, "xnn_setup_transpose_nd_x32", (operator, x.data, y))
    }
}

/// Adds what `build` makes from a channels-last input and output, between two transposes if need be.
fn channels_last(
    chain: &Chain,
    [input, output]: [&Maps; 2],
    operands: &Operands,
    build: impl FnOnce(Pointer, Pointer) -> Result<()>,
) -> Result<()> {
    let (x, y) = (operands.inputs[0].as_ptr(), operands.output.as_ptr());
    if input.layout == Layout::Nhwc {
        return build(x, y);
    }
    let [from, to] =
        [input, output].map(|maps| chain.tensor(None, &[maps.batch, maps.pixels(), maps.channels]));
    transpose(chain, &Tensor::new(x, &[input.batch, input.channels, input.pixels()]), &[0, 2, 1], from.data)?;
    build(from.data, to.data)?;
    transpose(chain, &to, &[0, 2, 1], y)
}

/// The values for the height and the width. A line has `absent` for the height.
fn pair(values: &[usize], absent: usize) -> [usize; 2] {
    values.try_into().unwrap_or([absent, values[0]])
}

pub fn convolution(chain: &Chain, conv: &Convolution, operands: &Operands) -> Result<()> {
    if !conv.transposed {
        return images::build(chain, &conv.flattened().ok_or(Unsupported)?, operands);
    }
    channels_last(chain, [&conv.input, &conv.output], operands, |x, y| {
        deconvolution(chain, conv, operands, x, y)
    })
}

#[rustfmt::skip] // One argument a line would run to pages.
fn deconvolution(chain: &Chain, conv: &Convolution, operands: &Operands, x: Pointer, y: Pointer) -> Result<()> {
    let library = chain.library;
    let [[ry, rx], [sy, sx], [dy, dx]] =
        [&conv.window, &conv.stride, &conv.dilation].map(|values| pair(values, 1).map(|n| n as u32));
    let [[py, px], [extra_y, extra_x]] =
        [&conv.padding, &conv.output_padding].map(|values| pair(values, 0).map(|n| n as u32));
    let (n, c, k, [h, w]) = (conv.input.batch, conv.input.channels, conv.output.channels, pair(&conv.input.size, 1));
    let weights = images::channels_last(&conv.filters(&operands.weights), conv.group_inputs(), conv.taps());
    let [weights, bias] = [&weights, &operands.bias].map(|values| chain.keep(Buffer::new(values, Dtype::F32)));
    let clamp = conv.activation.and_then(Function::clamp);
    let [low, high] = clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
    let (mut height, mut width) = (0_usize, 0_usize);
    // SAFETY: the arguments follow xnnpack.h, and the buffers have the layer's shapes.
    unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_deconvolution2d_nhwc_f32", (
            py, px, py, px, ry, rx, sy, sx, dy, dx, conv.groups as u32, conv.group_inputs(), conv.group_outputs(),
            c, k, weights, bias, low, high, NO_FLAGS, NULL, out,
        )))?;
        call!(library, "xnn_reshape_deconvolution2d_nhwc_f32",
            (operator, n, h, w, extra_y, extra_x, &raw mut height, &raw mut width, NULL))?;
        call!(library, "xnn_setup_deconvolution2d_nhwc_f32", (operator, x, y))?;
    }
    match conv.activation {
        Some(function) if clamp.is_none() => chain.unary(function, &Tensor::new(y, &conv.output.shape()), y),
        _ => Ok(()),
    }
}

#[rustfmt::skip] // One argument a line would run to pages.
pub fn resize_pixels(chain: &Chain, resizing: &Resizing, operands: &Operands) -> Result<()> {
    let (library, Resizing { input, output, nearest }) = (chain.library, resizing);
    ensure!(!nearest, Unsupported);
    let (n, c, [h, w], [height, width]) = (input.batch, input.channels, pair(&input.size, 1), pair(&output.size, 1));
    let mut workspace = 0_usize;
    // SAFETY: the arguments follow xnnpack.h, and the buffers have these sizes.
    channels_last(chain, [input, output], operands, |x, y| unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_resize_bilinear2d_nhwc",
            (F32, height, width, NO_FLAGS, out)))?;
        call!(library, "xnn_reshape_resize_bilinear2d_nhwc", (operator, n, h, w, c, c, c, &raw mut workspace, NULL))?;
        call!(library, "xnn_setup_resize_bilinear2d_nhwc", (operator, chain.keep(Buffer::zeroed(workspace)), x, y))
    })
}

/// XNNPACK's operator for NCHW, which it declines on processors with AVX.
#[rustfmt::skip] // One argument a line would run to pages.
pub fn resize_planes(chain: &Chain, resizing: &Resizing, operands: &Operands) -> Result<()> {
    let (library, Resizing { input, output, nearest }) = (chain.library, resizing);
    let (n, c, [h, w], [height, width]) = (input.batch, input.channels, pair(&input.size, 1), pair(&output.size, 1));
    ensure!(!nearest && input.layout == Layout::Nchw && h > 1 && w > 1, Unsupported);
    // SAFETY: the arguments follow xnnpack.h, and the buffers have these sizes.
    unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_resize_bilinear2d_nchw",
            (F32, height, width, NO_FLAGS, out)))?;
        call!(library, "xnn_reshape_resize_bilinear2d_nchw", (operator, n, h, w, c, c, c, NULL))?;
        call!(library, "xnn_setup_resize_bilinear2d_nchw",
            (operator, operands.inputs[0].as_ptr(), operands.output.as_ptr()))
    }
}
