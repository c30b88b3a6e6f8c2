//! An ordinary convolution of any number of axes, with the types of its tensors erased.

use std::fmt;

use kernlet_kernels::base::Addend;

use super::algorithm::Algorithm;
use super::call::{Convolution, Layer};
use super::hint::WeightsHint;
use super::settings::{Fused, Settings};
use super::volume::{VolumeAlgorithm, VolumeConvolution};
use crate::error::ensure;
use crate::ops::Padding;
use crate::ops::window::{Placement, WindowSpec};
use crate::tensor::{AnyMut, AnyRef, Dims, Format, MAX_AXES, Volumes, VolumesMut};
use crate::{Context, Error, Layout, Result, Shape};

#[derive(Clone)]
pub(super) struct Forward {
    algorithm: Packed,
    in_channels: usize,
    out_channels: usize,
    groups: usize,
    spec: WindowSpec,
    input: Format,
    output: Format,
    fused: Fused,
}

#[derive(Clone)]
enum Packed {
    Images(Algorithm),
    Volumes(VolumeAlgorithm),
}

impl Forward {
    pub fn new(cx: &Context, settings: &Settings<'_>) -> Result<Self> {
        let spec = settings.window("out_channels, in_channels / groups")?;
        let (shape, groups, target) = (settings.weights.shape(), settings.groups, cx.kernel_target());
        let (out_channels, hint) = (shape[0], WeightsHint::new([shape[0], shape[1]], &spec, groups));
        let hint =
            settings.bias.map_or(hint, |bias| hint.with_outputs(Layout::Nchw, bias.shape().elements()));
        ensure!(
            groups > 0 && out_channels.is_multiple_of(groups),
            Argument,
            "groups is {groups}, which does not divide the {out_channels} output channels{hint}"
        );
        let fused = settings.fused(out_channels)?;
        let [weights, bias] = settings.parameters(out_channels, &hint)?;
        let ([input, output], in_channels) = (settings.formats(), groups * shape[1]);
        let layer = Layer {
            weights: weights.as_slice(),
            bias: bias.as_slice(),
            in_channels,
            out_channels,
            groups,
            spec,
            input_layout: input.layout,
            output_layout: output.layout,
            size_hint: settings.size_hint(),
            direct_only: settings.direct_only,
            target,
        };
        let algorithm = match spec.axes {
            MAX_AXES => Packed::Volumes(VolumeAlgorithm::new(&layer)?),
            _ => Packed::Images(Algorithm::new(&layer)?),
        };
        Ok(Self { algorithm, in_channels, out_channels, groups, spec, input, output, fused })
    }

    pub fn uses_winograd(&self) -> bool {
        match &self.algorithm {
            Packed::Images(algorithm) => algorithm.is_winograd(),
            Packed::Volumes(algorithm) => algorithm.is_winograd(),
        }
    }

    pub fn with_padding(&self, padding: Padding) -> Result<Self> {
        ensure!(self.spec.axes < MAX_AXES, Argument, "the padding of a volume cannot be changed");
        let spec = WindowSpec { padding, ..self.spec };
        spec.validate().map(|()| Self { spec, ..self.clone() })
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output.shape(self.place(input)?.0[1])
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: AnyRef<'_>,
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let ([input_dims, output_dims], placement) = self.place(input.shape())?;
        let input = Volumes::new("input", input, self.input, input_dims)?;
        let shape = *output.shape();
        let output = VolumesMut::new("output", output, self.output, output_dims)
            .map_err(|error| self.explain_output(error, &shape))?;
        let addend = match addend {
            Addend::None => Addend::None,
            Addend::Output => Addend::Output,
            Addend::Tensor(tensor) => {
                Addend::Tensor(Volumes::new("residual", tensor, self.output, output_dims)?)
            }
        };
        if output.is_empty() {
            return Ok(());
        }
        let (window, fusion) = (placement.window, self.fused.fusion());
        let algorithm = match &self.algorithm {
            Packed::Images(algorithm) => algorithm,
            Packed::Volumes(algorithm) => {
                return algorithm.run(cx, VolumeConvolution { input, output, placement, addend, fusion });
            }
        };
        let (input, mut output) = (input.into_images(), output.into_images());
        let addend = addend.map(|addend| addend.into_images());
        algorithm.run(cx, Convolution { input, output: &mut output, window, addend, fusion })?;
        output.clear_spare_lanes();
        Ok(())
    }

    /// The lengths of the input and of the output, and the window.
    #[inline]
    fn place(&self, input: &[usize]) -> Result<([Dims; 2], Placement)> {
        let (format, expected) = (self.input, self.in_channels);
        let Dims { batch, channels, size } = format.dims("input", input)?;
        let hint = || self.hint().with_inputs(format.layout, channels);
        ensure!(
            channels == format.layout.stored_channels(expected),
            Shape,
            "input of shape {input:?} has {channels} channels as {format}, but the weights take {expected}{}",
            hint()
        );
        let placement = self.spec.place(size).map_err(|error| hint().after(error))?;
        let output = Dims { batch, channels: self.out_channels, size: placement.output };
        Ok(([Dims { batch, channels: expected, size }, output], placement))
    }

    #[cold]
    fn hint(&self) -> WeightsHint {
        WeightsHint::new([self.out_channels, self.in_channels / self.groups], &self.spec, self.groups)
    }

    /// Adds a hint to the `error` about an output of `shape`, if the weights could have its channels.
    #[cold]
    fn explain_output(&self, error: Error, shape: &[usize]) -> Error {
        let Ok(Dims { channels, .. }) = self.output.dims("output", shape) else { return error };
        let inputs = self.input.layout.stored_channels(self.in_channels);
        self.hint()
            .with_inputs(self.input.layout, inputs)
            .with_outputs(self.output.layout, channels)
            .after(error)
    }

    /// `Debug` for the operator called `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("in_channels", &self.in_channels)
            .field("out_channels", &self.out_channels)
            .field("window", &self.spec)
            .field("layouts", &[self.input.layout, self.output.layout])
            .field("fused", &self.fused)
            .field("winograd", &self.uses_winograd())
            .finish_non_exhaustive()
    }
}
