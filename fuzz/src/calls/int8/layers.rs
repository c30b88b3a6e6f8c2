//! Convolutions and linear layers, from an input `X` and weights `W` to an output `T`.

use kernlet::Context;
use kernlet::ops::Activation;
use kernlet::ops::int8::{Conv, Linear};

use super::operands::{Code, Meaning, Number, Operand, Readable, activation};
use crate::buffer::{Buffer, product};
use crate::calls::{Call, call_into, or_any, shape_of_images, suits_packing, weights};
use crate::choices::Choices;

/// What both kinds of layer can be told.
struct Parameters<W> {
    scales: Buffer<f32>,
    zero_points: Option<Buffer<W>>,
    bias: Option<Buffer<i32>>,
    float_bias: Option<Buffer<f32>>,
    activation: Activation,
    is_exact: bool,
}

impl<W: Code> Parameters<W> {
    fn new(choices: &mut Choices<'_>, outputs: usize) -> Self {
        let [scales, zero_points, bias] = [(); 3].map(|()| [choices.pick(&[outputs, outputs, 1])]);
        let (scale, (activation, is_exact)) = (Meaning::new(choices).scale / 256.0, activation(choices));
        Self {
            scales: Buffer::drawn(choices, &scales, |rng| scale * rng.f32()),
            zero_points: choices.flag().then(|| W::buffer(choices, &zero_points)),
            bias: choices.flag().then(|| i32::buffer(choices, &bias)),
            float_bias: choices.flag().then(|| Buffer::new(choices, &bias)),
            activation,
            is_exact,
        }
    }
}

/// Gives `$parameters` to a builder of either kind.
macro_rules! with_parameters {
    ($builder:expr, $parameters:ident) => {{
        let mut builder = $builder.scales($parameters.scales.view()?).activation($parameters.activation);
        if let Some(zero_points) = &$parameters.zero_points {
            builder = builder.zero_points(zero_points.view()?);
        }
        if let Some(bias) = &$parameters.bias {
            builder = builder.bias(bias.view()?);
        }
        if let Some(bias) = &$parameters.float_bias {
            builder = builder.float_bias(bias.view()?);
        }
        builder
    }};
}

/// A call of the layer that `$build` makes from a context: plain, or with a residual of bytes or of its own type.
macro_rules! call_layer {
    ($choices:ident, $build:ident, $x:ident.$view:ident, $steps:expr, $is_exact:expr) => {{
        let shape = $build(&Context::new()).and_then(|layer| layer.output_shape(&$x.buffer.shape));
        let (shape, kind, meaning) = (or_any($choices, shape), $choices.byte() % 5, Meaning::new($choices));
        let (own, bytes) =
            (Operand::<T::Residual>::new($choices, &shape), Operand::<u8>::new($choices, &shape));
        call_into(T::buffer($choices, &shape), $steps, $is_exact, move |cx, y| {
            let (layer, x, y) = ($build(cx)?, $x.$view()?, T::output(y, meaning));
            match kind {
                0..3 => layer.run(cx, x, y),
                3 => layer.run_with_residual(cx, x, own.input()?, y),
                _ => layer.run_with_residual(cx, x, bytes.input()?, y),
            }
        })
    }};
}

pub fn conv<X: Code, W: Code, T: Number, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, groups, inputs, outputs], window) = (choices.sizes(), choices.window::<AXES>());
    let [groups, inputs, outputs] = choices.pick(&[
        [groups, inputs, outputs],
        [1, inputs, outputs],
        [groups, 1, 1],
        [groups, 1, outputs],
    ]);
    let [in_channels, out_channels] = [inputs, outputs].map(|channels| channels.wrapping_mul(groups));
    let w =
        Some(W::buffer(choices, &[&[out_channels, inputs], &window[..]].concat())).filter(suits_packing)?;
    let (parameters, depth) =
        (Parameters::<W>::new(choices, out_channels), product(w.shape.get(1..)?).max(1));
    let (stride, dilation, padding) = (choices.steps(), choices.steps(), choices.padding::<AXES>());
    let (layout, size, is_exact) = (choices.layout(), choices.sizes::<AXES>(), parameters.is_exact);
    let output_layout = if choices.flag() { choices.layout() } else { layout };
    let x = Operand::<X>::new(choices, &shape_of_images(layout, [batch, in_channels], &size));
    let build = move |cx: &Context| {
        let builder = with_parameters!(Conv::<AXES>::builder(w.view()?), parameters).groups(groups);
        builder
            .stride(stride)
            .dilation(dilation)
            .padding(padding)
            .layout(layout)
            .output_layout(output_layout)
            .build(cx)
    };
    call_layer!(choices, build, x.view, depth, is_exact)
}

pub fn linear<X: Readable, W: Code, T: Number>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (mut input, [features, outputs]) = (choices.shape(), choices.sizes());
    input.truncate(choices.pick(&[1, 1, 2, 7]));
    input.push(features);
    let w = Some(W::buffer(choices, &[outputs, features])).filter(suits_packing)?;
    let floats = choices.pick(&[false, false, true]).then(|| weights::<f32>(choices, &w.shape)).flatten();
    let (parameters, x) = (Parameters::<W>::new(choices, outputs), Operand::<X>::new(choices, &input));
    let (depth, is_exact) = (*w.shape.last()?.max(&1), parameters.is_exact);
    let build = move |cx: &Context| match &floats {
        Some(floats) => Linear::from_floats(floats.view()?).activation(parameters.activation).build(cx),
        None => with_parameters!(Linear::builder(w.view()?), parameters).build(cx),
    };
    call_layer!(choices, build, x.input, depth, is_exact)
}
