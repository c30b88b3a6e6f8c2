//! Layers with packed weights.

use kernlet::half::{bf16, f16};
use kernlet::ops::{self, BatchNorm, Conv2d, Linear};
use kernlet::{Context, Float};

use super::{Call, call, images, or_any, weights};
use crate::buffer::{Buffer, product};
use crate::choices::Choices;

/// An optional scale and an optional shift.
fn per_channel<T: Float>(choices: &mut Choices<'_>, channels: usize) -> [Option<Buffer<T>>; 2] {
    [(); 2].map(|()| choices.flag().then(|| Buffer::finite(choices, &[channels])))
}

pub fn conv<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, height, width, groups, inputs, outputs], window) = (choices.sizes(), choices.window());
    let [in_channels, out_channels] = [inputs, outputs].map(|channels| channels.wrapping_mul(groups));
    let w = weights::<T>(choices, &[out_channels, inputs, window[0], window[1]])?;
    let (bias, depth) = (Buffer::<f32>::finite(choices, &[out_channels]), product(w.shape.get(1..)?));
    let (layout, stride, dilation, padding) =
        (choices.layout(), choices.steps(), choices.steps(), choices.padding());
    let output_layout = if choices.flag() { choices.layout() } else { layout };
    let (activation, direct_only, hint) =
        (choices.activation(), choices.flag(), choices.flag().then(|| choices.sizes()));
    let (input_activation, [scale, shift]) = (choices.activation(), per_channel::<T>(choices, out_channels));
    let build = move |cx: &Context| {
        let builder = Conv2d::builder(w.view()?).bias(bias.view()?).groups(groups).activation(activation);
        let builder = builder.stride(stride).dilation(dilation).padding(padding).direct_only(direct_only);
        let mut builder =
            builder.layout(layout).output_layout(output_layout).input_activation(input_activation);
        if let Some(scale) = &scale {
            builder = builder.output_scale(scale.view()?);
        }
        if let Some(shift) = &shift {
            builder = builder.output_shift(shift.view()?);
        }
        hint.into_iter().fold(builder, |builder, hint| builder.input_size_hint(hint)).build(cx)
    };
    let x = images::<T>(choices, layout, [batch, in_channels, height, width]);
    let shape = or_any(choices, build(&Context::new()).and_then(|conv| conv.output_shape(&x.shape)));
    let (residual, in_place) = (choices.flag().then(|| Buffer::<T>::new(choices, &shape)), choices.flag());
    call(choices, &shape, depth, move |cx, y| match &residual {
        Some(residual) => build(cx)?.run_with_residual(cx, x.view()?, residual.view()?, y),
        None if in_place => build(cx)?.run_in_place(cx, x.view()?, y),
        None => build(cx)?.run(cx, x.view()?, y),
    })
}

pub fn linear<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    choices.pick(&[linear_of::<T, f32>, linear_of::<T, f16>, linear_of::<T, bf16>])(choices)
}

fn linear_of<T: Float, W: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (input, outputs, activation) = (choices.shape(), choices.size(), choices.activation());
    let features = input.last().copied().unwrap_or(1);
    let (w, x) = (weights::<W>(choices, &[outputs, features])?, Buffer::<T>::new(choices, &input));
    let (bias, depth) = (Buffer::<T>::finite(choices, &[outputs]), *w.shape.last()?);
    let [scale, shift] = per_channel::<f32>(choices, outputs);
    let build = move |cx: &Context| {
        let mut builder = Linear::builder(w.view()?).bias(bias.view()?).activation(activation);
        if let Some(scale) = &scale {
            builder = builder.output_scale(scale.view()?);
        }
        if let Some(shift) = &shift {
            builder = builder.output_shift(shift.view()?);
        }
        builder.build(cx)
    };
    let shape = or_any(choices, build(&Context::new()).and_then(|linear| linear.output_shape(&x.shape)));
    let (residual, in_place) = (choices.flag().then(|| Buffer::<T>::new(choices, &shape)), choices.flag());
    call(choices, &shape, depth, move |cx, y| match &residual {
        Some(residual) => build(cx)?.run_with_residual(cx, x.view()?, residual.view()?, y),
        None if in_place => build(cx)?.run_in_place(cx, x.view()?, y),
        None => build(cx)?.run(cx, x.view()?, y),
    })
}

/// Takes slices and no context, so it leaves nothing to compare.
pub fn batch_norm<T>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let channels = choices.size() % 64;
    let [mut weights, mut bias, scale, shift, mean, variance] = [9, 1, 1, 1, 1, 1].map(|factor| {
        let len = if choices.rarely() { choices.size() % 64 } else { factor * channels };
        vec![choices.number(); len]
    });
    let norm = BatchNorm::new(&scale, &shift, &mean, &variance, choices.number());
    std::hint::black_box(ops::fold_batch_norm(&mut weights, &mut bias, norm).ok());
    None
}
