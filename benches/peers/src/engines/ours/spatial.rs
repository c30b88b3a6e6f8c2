//! Transposed and 3-D convolution, resizing and transposition.

use anyhow::Result;
use kernlet::TensorRef;
use kernlet::ops::{
    self, Activation, Conv3d, ConvBuilder, ConvTranspose, Interpolation, Padding, Resize, Rounding,
};

use super::{Call, activation};
use crate::spatial::{Convolution, Permutation, Resizing};
use crate::timing::Run;

pub fn convolution<'a>(call: Call<'a>, conv: &Convolution, direct_only: bool) -> Result<Option<Run<'a>>> {
    match (conv.transposed, conv.window.len()) {
        (false, _) => {
            let builder = Conv3d::builder(TensorRef::new(&call.operands.weights, &conv.weights())?);
            let layer = configure(builder, conv, &call.operands.bias, direct_only).build(&call.cx)?;
            call.timed::<f32, 1>(move |cx, [x], y| layer.run(cx, x, y))
        }
        (true, 1) => transposed::<1>(call, conv, direct_only),
        (true, _) => transposed::<2>(call, conv, direct_only),
    }
}

fn transposed<'a, const AXES: usize>(
    call: Call<'a>,
    conv: &Convolution,
    direct_only: bool,
) -> Result<Option<Run<'a>>> {
    let builder = ConvTranspose::<AXES>::builder(TensorRef::new(&call.operands.weights, &conv.weights())?);
    let builder = configure(builder, conv, &call.operands.bias, direct_only);
    let layer = builder.output_padding(per_axis(&conv.output_padding)).build(&call.cx)?;
    call.timed::<f32, 1>(move |cx, [x], y| layer.run(cx, x, y))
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

pub fn resize<'a, const AXES: usize>(call: Call<'a>, resizing: &Resizing) -> Result<Option<Run<'a>>> {
    let resize = Resize::<AXES>::to_size(per_axis(&resizing.output.size))
        .interpolation(if resizing.nearest { Interpolation::Nearest } else { Interpolation::Linear })
        .rounding(Rounding::HalfUp)
        .layout(resizing.input.layout)
        .build()?;
    call.timed::<f32, 1>(move |cx, [x], y| resize.run(cx, x, y))
}

pub fn transpose<'a>(call: Call<'a>, permutation: &Permutation) -> Result<Option<Run<'a>>> {
    let axes = permutation.axes.clone();
    call.timed::<f32, 1>(move |cx, [x], y| ops::convert(cx, x.permute(&axes)?, y))
}
