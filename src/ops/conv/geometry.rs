//! The shapes of an ordinary convolution, and checking its operands against them.

use std::fmt::DebugStruct;

use kernlet_kernels::base::Addend;

use super::hint::WeightsHint;
use super::settings::Settings;
use crate::error::ensure;
use crate::ops::window::{Placement, WindowSpec};
use crate::tensor::{AnyMut, AnyRef, Dims, Format, Volumes, VolumesMut};
use crate::{Error, Layout, Result, Shape};

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub in_channels: usize,
    pub out_channels: usize,
    pub groups: usize,
    pub spec: WindowSpec,
    pub input: Format,
    pub output: Format,
}

impl Geometry {
    pub fn new(settings: &Settings<'_>) -> Result<Self> {
        let spec = settings.window("out_channels, in_channels / groups")?;
        let (shape, groups, [input, output]) =
            (settings.weights.shape(), settings.groups, settings.formats());
        let out_channels = shape[0];
        ensure!(
            groups > 0 && out_channels.is_multiple_of(groups),
            Argument,
            "groups is {groups}, which does not divide the {out_channels} output channels{}",
            hint_for(settings, &spec)
        );
        Ok(Self { in_channels: groups * shape[1], out_channels, groups, spec, input, output })
    }

    /// The input and output channels of one group.
    #[cfg(feature = "int8")]
    #[inline]
    pub fn group(&self) -> [usize; 2] {
        [self.in_channels / self.groups, self.out_channels / self.groups]
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output.shape(self.place(input)?.0[1])
    }

    /// Checks the shapes of a call's operands, and places the window on them.
    #[inline(always)]
    pub fn operands<'x, 'r, 'y>(
        &self,
        input: AnyRef<'x>,
        addend: Addend<AnyRef<'r>>,
        output: AnyMut<'y>,
    ) -> Result<(Volumes<'x>, Addend<Volumes<'r>>, VolumesMut<'y>, Placement)> {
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
        Ok((input, addend, output, placement))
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

    /// Adds its fields to an operator's `Debug`.
    pub fn describe<'s, 'a, 'b>(&self, fields: &'s mut DebugStruct<'a, 'b>) -> &'s mut DebugStruct<'a, 'b> {
        fields
            .field("in_channels", &self.in_channels)
            .field("out_channels", &self.out_channels)
            .field("window", &self.spec)
            .field("layouts", &[self.input.layout, self.output.layout])
    }
}

/// What to say of weights that do not fit the other `settings`.
pub(super) fn hint_for(settings: &Settings<'_>, spec: &WindowSpec) -> WeightsHint {
    let shape = settings.weights.shape();
    let hint = WeightsHint::new([shape[0], shape[1]], spec, settings.groups);
    settings.bias.map_or(hint, |bias| hint.with_outputs(Layout::Nchw, bias.shape().elements()))
}
