//! 8-bit convolution.

use anyhow::Result;

use super::chain::{Chain, NO_FLAGS};
use super::images::channels_last;
use crate::buffer::Buffer;
use crate::engines::library::{NULL, call};
use crate::quantized::{QuantizedConv, QuantizedOperands, Sign};

#[rustfmt::skip] // One argument a line would run to pages.
pub fn convolution(chain: &Chain, conv: &QuantizedConv, operands: &QuantizedOperands) -> Result<()> {
    let (library, layer, zero_point) = (chain.library, &conv.layer, conv.zero_point);
    let [create, reshape, setup] =
        ["create", "reshape", "setup"].map(|step| format!("xnn_{step}_convolution2d_nhwc_qs8_qc8w"));
    let [[ry, rx], [sy, sx], [py, px], [dy, dx]] =
        [layer.window, layer.stride, layer.padding, layer.dilation].map(|pair| pair.map(|n| n as u32));
    let ([n, c, h, w], k, groups) = (layer.input, layer.output[1], layer.groups);
    let weights = channels_last(&operands.weights, c / groups, layer.window.iter().product());
    let [weights, scales, bias] =
        [Buffer::copy_of(&weights), Buffer::copy_of(&operands.scales), Buffer::copy_of(&operands.bias)]
            .map(|buffer| chain.keep(buffer));
    let (x, y) = (operands.input(Sign::Signed).as_ptr(), operands.tensors.output.as_ptr());
    let (mut height, mut width, mut workspace) = (0_usize, 0_usize, 0_usize);

    // SAFETY: the arguments follow xnnpack.h, and the buffers have the layer's shapes.
    unsafe {
        let operator = chain.create(|out| call!(library, create, (
            py, px, py, px, ry, rx, sy, sx, dy, dx, groups as u32, c / groups, k / groups, c, k,
            zero_point, 1.0_f32, scales, weights, bias, zero_point, 1.0_f32, i8::MIN, i8::MAX, NO_FLAGS, NULL, out,
        )))?;
        call!(library, reshape, (operator, n, h, w, &raw mut workspace, &raw mut height, &raw mut width, NULL))?;
        call!(library, setup, (operator, chain.keep(Buffer::zeroed(workspace)), x, y))
    }
}
