//! Softmax, and the norms, which XNNPACK composes of reductions and elementwise operators.

use anyhow::Result;
use kernlet::Layout;

use super::chain::{Chain, NO_FLAGS, Reducer, Tensor};
use crate::engines::library::{NULL, Pointer, call};
use crate::operands::Operands;
use crate::problem::{EPSILON, Groups, Rows};
use crate::workload::Arithmetic::{Add, Mul, Sub};

pub fn softmax(chain: &Chain, Rows { count, width }: Rows, x: Pointer, y: Pointer) -> Result<()> {
    let library = chain.library;
    // SAFETY: the arguments follow xnnpack.h, and both buffers hold these rows.
    unsafe {
        let operator = chain.create(|out| call!(library, "xnn_create_softmax_nc_f32", (NO_FLAGS, out)))?;
        call!(library, "xnn_reshape_softmax_nc_f32", (operator, width, width, width, count, NULL))?;
        call!(library, "xnn_setup_softmax_nc_f32", (operator, x, y))
    }
}

pub fn layer_norm(chain: &Chain, x: &Tensor, operands: &Operands) -> Result<()> {
    let y = Some(operands.output.as_ptr());
    let centred = chain.binary(Sub, x, &chain.reduce(Reducer::Mean, x, 1, None)?, y)?;
    let scaled = rms_norm(chain, &centred, operands)?;
    chain.binary(Add, &scaled, &chain.constant(&operands.bias, &x.shape[1..]), y).map(drop)
}

pub fn rms_norm(chain: &Chain, x: &Tensor, operands: &Operands) -> Result<Tensor> {
    let y = Some(operands.output.as_ptr());
    let factors = inverse_deviation(chain, &chain.reduce(Reducer::MeanSquare, x, 1, None)?)?;
    let normalised = chain.binary(Mul, x, &factors, y)?;
    chain.binary(Mul, &normalised, &chain.constant(&operands.weights, &x.shape[1..]), y)
}

/// Folds the statistics into a gain and an offset for each channel, which leaves four passes over the image.
pub fn group_norm(chain: &Chain, groups: &Groups, operands: &Operands) -> Result<()> {
    let [batch, channels, height, width] = groups.size;
    let (pixels, count, members) = (height * width, groups.count, channels / groups.count);
    let (shape, pixel_axis, member_axis) = match groups.layout {
        Layout::Nchw => ([batch, count, members, pixels], 3, 2),
        _ => ([batch, pixels, count, members], 1, 3),
    };
    let mut per_channel = shape;
    (per_channel[0], per_channel[pixel_axis]) = (1, 1);
    let (x, y) = (Tensor::new(operands.inputs[0].as_ptr(), &shape), Some(operands.output.as_ptr()));

    let over_group = |reducer| {
        chain.reduce(Reducer::Mean, &chain.reduce(reducer, &x, pixel_axis, None)?, member_axis, None)
    };
    let (mean, mean_square) = (over_group(Reducer::Mean)?, over_group(Reducer::MeanSquare)?);
    let variance = chain.binary(Sub, &mean_square, &chain.binary(Mul, &mean, &mean, None)?, None)?;
    let [gains, offsets] =
        [&operands.weights, &operands.bias].map(|values| chain.constant(values, &per_channel));
    let gains = chain.binary(Mul, &inverse_deviation(chain, &variance)?, &gains, None)?;
    let offsets = chain.binary(Sub, &offsets, &chain.binary(Mul, &gains, &mean, None)?, None)?;
    chain.binary(Add, &chain.binary(Mul, &x, &gains, y)?, &offsets, y).map(drop)
}

fn inverse_deviation(chain: &Chain, variance: &Tensor) -> Result<Tensor> {
    chain.rsqrt(&chain.binary(Add, variance, &chain.constant(&[EPSILON], &[1]), None)?)
}
