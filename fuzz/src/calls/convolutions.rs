//! Ordinary and transposed convolutions, of each rank.

use kernlet::ops::{Activation, Conv, ConvBuilder, ConvTranspose, Padding};
use kernlet::{Context, Float, Layout, Result};

use super::layers::{call_layer, per_channel};
use super::{Call, images, weights};
use crate::buffer::{Buffer, product};
use crate::choices::Choices;

/// What both kinds of convolution can be told.
struct Settings<T, const AXES: usize> {
    bias: Buffer<f32>,
    groups: usize,
    stride: [usize; AXES],
    dilation: [usize; AXES],
    padding: Padding,
    layouts: [Layout; 2],
    activations: [Activation; 2],
    scale_and_shift: [Option<Buffer<T>>; 2],
    hint: Option<[usize; AXES]>,
    direct_only: bool,
}

impl<T: Float, const AXES: usize> Settings<T, AXES> {
    fn new(choices: &mut Choices<'_>, groups: usize, out_channels: usize) -> Self {
        let layout = choices.layout();
        Self {
            bias: Buffer::finite(choices, &[out_channels]),
            groups,
            stride: choices.steps(),
            dilation: choices.steps(),
            padding: choices.padding::<AXES>(),
            layouts: [layout, if choices.flag() { choices.layout() } else { layout }],
            activations: [choices.activation(), choices.activation()],
            scale_and_shift: per_channel(choices, out_channels),
            hint: choices.flag().then(|| choices.sizes()),
            direct_only: choices.flag(),
        }
    }

    fn apply<'a, Op>(&'a self, builder: ConvBuilder<'a, AXES, Op>) -> Result<ConvBuilder<'a, AXES, Op>> {
        let mut builder = (builder.bias(self.bias.view()?).groups(self.groups))
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(self.padding)
            .layout(self.layouts[0])
            .output_layout(self.layouts[1])
            .input_activation(self.activations[0])
            .activation(self.activations[1])
            .direct_only(self.direct_only);
        let [scale, shift] = &self.scale_and_shift;
        if let Some(scale) = scale {
            builder = builder.output_scale(scale.view()?);
        }
        if let Some(shift) = shift {
            builder = builder.output_shift(shift.view()?);
        }
        Ok(self.hint.into_iter().fold(builder, ConvBuilder::input_size_hint))
    }
}

pub fn conv<T: Float, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, groups, inputs, outputs], window) = (choices.sizes(), choices.window::<AXES>());
    let [in_channels, out_channels] = [inputs, outputs].map(|channels| channels.wrapping_mul(groups));
    let w = weights::<T>(choices, &[&[out_channels, inputs], &window[..]].concat())?;
    let (settings, depth) =
        (Settings::<T, AXES>::new(choices, groups, out_channels), product(w.shape.get(1..)?));
    let size = choices.sizes::<AXES>();
    let x = images::<T>(choices, settings.layouts[0], [batch, in_channels], &size);
    let build = move |cx: &Context| settings.apply(Conv::builder(w.view()?))?.build(cx);
    call_layer!(choices, build, x, depth)
}

pub fn transposed<T: Float, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, groups, inputs, outputs], window) = (choices.sizes(), choices.window::<AXES>());
    let [in_channels, out_channels] = [inputs, outputs].map(|channels| channels.wrapping_mul(groups));
    let w = weights::<T>(choices, &[&[in_channels, outputs], &window[..]].concat())?;
    let depth = product(w.shape.get(2..)?).saturating_mul(w.shape[0] / groups.max(1));
    let settings = Settings::<T, AXES>::new(choices, groups, out_channels);
    let extra = settings.stride.map(|stride| {
        let amount = choices.size();
        if choices.rarely() { amount } else { amount % stride.max(1) }
    });
    let size = choices.sizes::<AXES>();
    let x = images::<T>(choices, settings.layouts[0], [batch, in_channels], &size);
    let build = move |cx: &Context| {
        settings.apply(ConvTranspose::builder(w.view()?))?.output_padding(extra).build(cx)
    };
    call_layer!(choices, build, x, depth)
}
