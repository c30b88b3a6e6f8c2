//! A transposed convolution of one or two axes, with the types of its tensors erased.

use std::fmt;

use kernlet_kernels::base::Addend;

use super::bundles::Bundles;
use super::run::run;
use super::spread::Spread;
use crate::error::ensure;
use crate::ops::conv::call::{Convolution, Layer};
use crate::ops::conv::settings::{Fused, Settings};
use crate::tensor::{AnyMut, AnyRef, Dims, Format, Volumes, VolumesMut};
use crate::{Context, Result, Shape, Tensor};

/// Ends the errors that weights in an ordinary layer's order would cause.
const ORDER_OF_WEIGHTS: &str = "; transposed weights are [in_channels, out_channels / groups, ...]";

#[derive(Clone)]
pub(super) struct Transposed {
    bundles: Bundles,
    /// For the outputs that no window reaches.
    bias: Tensor<f32>,
    in_channels: usize,
    out_channels: usize,
    spread: Spread,
    input: Format,
    output: Format,
    fused: Fused,
}

impl Transposed {
    pub fn new(cx: &Context, settings: &Settings<'_>) -> Result<Self> {
        let spread =
            Spread::new(settings.window("in_channels, out_channels / groups")?, settings.output_padding)?;
        let (shape, groups) = (settings.weights.shape(), settings.groups);
        let in_channels = shape[0];
        ensure!(
            groups > 0 && in_channels.is_multiple_of(groups),
            Argument,
            "groups is {groups}, which does not divide the {in_channels} input channels"
        );
        let (out_channels, [input, output]) = (groups * shape[1], settings.formats());
        let fused = settings.fused(out_channels)?;
        let [weights, bias] = settings.parameters(out_channels, &ORDER_OF_WEIGHTS)?;
        let layer = Layer {
            weights: weights.as_slice(),
            bias: bias.as_slice(),
            in_channels,
            out_channels,
            groups,
            spec: spread.spec,
            input_layout: input.layout,
            output_layout: output.layout,
            size_hint: settings.size_hint(),
            direct_only: settings.direct_only,
            target: cx.kernel_target(),
        };
        let bundles = Bundles::new(&layer, spread.window())?;
        Ok(Self { bundles, bias, in_channels, out_channels, spread, input, output, fused })
    }

    pub fn uses_winograd(&self) -> bool {
        self.bundles.use_winograd()
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output.shape(self.dims(input)?[1])
    }

    /// The lengths of the input and of the output.
    fn dims(&self, input: &[usize]) -> Result<[Dims; 2]> {
        let (format, expected) = (self.input, self.in_channels);
        let Dims { batch, channels, size } = format.dims("input", input)?;
        ensure!(
            channels == format.layout.stored_channels(expected),
            Shape,
            "input of shape {input:?} has {channels} channels as {format}, but the weights take {expected}{ORDER_OF_WEIGHTS}"
        );
        let output = Dims { batch, channels: self.out_channels, size: self.spread.output(size)? };
        Ok([Dims { batch, channels: expected, size }, output])
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: AnyRef<'_>,
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let [input_dims, output_dims] = self.dims(input.shape())?;
        let input = Volumes::new("input", input, self.input, input_dims)?.into_images();
        let mut output = VolumesMut::new("output", output, self.output, output_dims)?.into_images();
        let addend = match addend {
            Addend::None => Addend::None,
            Addend::Output => Addend::Output,
            Addend::Tensor(tensor) => {
                Addend::Tensor(Volumes::new("residual", tensor, self.output, output_dims)?.into_images())
            }
        };
        if !output.is_empty() {
            let (window, fusion) = (self.spread.window(), self.fused.fusion());
            let call = Convolution { input, output: &mut output, window, addend, fusion };
            run(cx, &self.bundles, self.bias.as_slice(), call)?;
            output.clear_spare_lanes();
        }
        Ok(())
    }

    /// `Debug` for the operator called `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("in_channels", &self.in_channels)
            .field("out_channels", &self.out_channels)
            .field("window", &self.spread)
            .field("layouts", &[self.input.layout, self.output.layout])
            .field("fused", &self.fused)
            .field("winograd", &self.uses_winograd())
            .finish_non_exhaustive()
    }
}
