//! Linear layers, and what they share with convolutions.

use kernlet::half::{bf16, f16};
use kernlet::ops::{self, BatchNorm, Linear};
use kernlet::{Context, Float};

use super::{Call, weights};
use crate::buffer::Buffer;
use crate::choices::Choices;

/// An optional scale and an optional shift.
pub fn per_channel<T: Float>(choices: &mut Choices<'_>, channels: usize) -> [Option<Buffer<T>>; 2] {
    [(); 2].map(|()| choices.flag().then(|| Buffer::finite(choices, &[channels])))
}

/// A call of the layer that `$build` makes from a context: plain, with a residual, or in place.
macro_rules! call_layer {
    ($choices:ident, $build:ident, $x:ident, $steps:expr) => {{
        let shape = $build(&Context::new()).and_then(|layer| layer.output_shape(&$x.shape));
        let shape = super::or_any($choices, shape);
        let residual = $choices.flag().then(|| Buffer::new($choices, &shape));
        let in_place = $choices.flag();
        super::call($choices, &shape, $steps, move |cx, y| match &residual {
            Some(residual) => $build(cx)?.run_with_residual(cx, $x.view()?, residual.view()?, y),
            None if in_place => $build(cx)?.run_in_place(cx, $x.view()?, y),
            None => $build(cx)?.run(cx, $x.view()?, y),
        })
    }};
}
pub(super) use call_layer;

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
    call_layer!(choices, build, x, depth)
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
