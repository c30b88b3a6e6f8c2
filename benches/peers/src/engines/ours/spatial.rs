//! Transposed and 3-D convolution, resizing and transposition.

use anyhow::Result;
use kernlet::TensorRef;
use kernlet::ops::{self, Activation, Conv3d, ConvBuilder, Padding};

use super::{Call, activation};
use crate::spatial::{Convolution, Permutation, Resizing};
use crate::timing::Run;

pub fn convolution<'a>(call: Call<'a>, conv: &Convolution, direct_only: bool) -> Result<Option<Run<'a>>> {
    let weights = TensorRef::new(&call.operands.weights, &conv.weights())?;
    let bias = &call.operands.bias;
    match (conv.transposed, conv.window.len()) {
        (false, _) => {
            let layer = configure(Conv3d::builder(weights), conv, bias, direct_only).build(&call.cx)?;
            call.timed::<f32, 1>(move |cx, [x], y| layer.run(cx, x, y))
        }
        (true, _) => Ok(None),
    }
}

fn configure<'a, const AXES: usize, Op>(
    builder: ConvBuilder<'a, AXES, Op>,
    conv: &Convolution,
    bias: &'a [f32],
    direct_only: bool,
) -> ConvBuilder<'a, AXES, Op> {
    builder
        .bias(bias)
        .groups(conv.groups)
        .stride(per_axis(&conv.stride))
        .dilation(per_axis(&conv.dilation))
        .padding(Padding::sides::<AXES>(per_axis(&conv.padding), per_axis(&conv.padding)))
        .layout(conv.input.layout)
        .activation(conv.activation.map_or(Activation::none(), activation))
        .input_size_hint(per_axis(&conv.input.size))
        .direct_only(direct_only)
}

fn per_axis<const AXES: usize>(values: &[usize]) -> [usize; AXES] {
    values.try_into().expect("the parser gives one value for each axis")
}

pub fn resize<'a>(_call: Call<'a>, _resizing: &Resizing) -> Result<Option<Run<'a>>> {
    Ok(None)
}

pub fn transpose<'a>(call: Call<'a>, permutation: &Permutation) -> Result<Option<Run<'a>>> {
    let axes = permutation.axes.clone();
    call.timed::<f32, 1>(move |cx, [x], y| ops::convert(cx, x.permute(&axes)?, y))
}
