//! A convolution of any number of axes, with the types of its tensors erased.

use std::fmt;

use kernlet_kernels::base::{Activation, Addend, DType};
use kernlet_kernels::conv::Filter;

use super::call::{Call, Weights};
use super::dense::Dense;
use super::depthwise::Depthwise;
use crate::ops::conv::{Geometry, Settings, fold_images};
use crate::ops::elementwise::copy_alone;
use crate::ops::int8::parameters::Parameters;
use crate::ops::int8::{Input, Output};
use crate::tensor::AnyRef;
use crate::{Context, Item, Result, Shape, Tensor};

pub(super) struct Layer {
    algorithm: Algorithm,
    geometry: Geometry,
    parameters: Parameters,
    activation: Activation,
}

enum Algorithm {
    Dense(Dense),
    Depthwise(Depthwise),
}

impl Layer {
    /// `parameters` makes those of so many output channels.
    pub fn new(
        cx: &Context,
        settings: &Settings<'_>,
        parameters: &dyn Fn(usize) -> Result<Parameters>,
    ) -> Result<Self> {
        let (geometry, activation) = (Geometry::new(settings)?, settings.activation.checked()?);
        let (parameters, [inputs, outputs]) = (parameters(geometry.out_channels)?, geometry.group());
        let filter = Filter { groups: geometry.groups, inputs, outputs, window: geometry.spec.unpadded() };
        let prepare = |values: &[u8], flip| {
            Algorithm::new(&Weights {
                values,
                flip,
                filter,
                parameters: parameters.values(),
                target: cx.kernel_target(),
            })
        };
        let algorithm = match settings.weights.dtype() {
            DType::U8 => prepare(channels_last::<u8>(cx, settings.weights)?.as_slice(), 0x80),
            _ => prepare(bytemuck::cast_slice(channels_last::<i8>(cx, settings.weights)?.as_slice()), 0),
        }?;
        Ok(Self { algorithm, geometry, parameters, activation })
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.geometry.output_shape(input)
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: Input<'_>,
        residual: Option<Input<'_>>,
        output: Output<'_>,
    ) -> Result<()> {
        let parameters = self.parameters.values();
        // Its error waits for those of the shapes, which name the cause better.
        let rescaling =
            output.rescaling(&input, residual.as_ref(), self.activation, parameters.float_bias.is_some());
        let residual = residual.map_or(Addend::None, |residual| Addend::Tensor(residual.tensor));
        let (input, residual, output, placement) =
            self.geometry.operands(input.tensor, residual, output.tensor)?;
        let (rescaling, window, group) = (rescaling?, placement.window, self.geometry.group());
        if output.is_empty() {
            return Ok(());
        }
        let (mut input, mut output) = (input.into_images(), output.into_images());
        let mut residual = residual.map(|residual| residual.into_images());
        fold_images(&window, &mut input, &mut output, &mut residual);
        self.algorithm
            .run(cx, Call { input, output: &mut output, window, residual, group, parameters, rescaling })?;
        output.clear_spare_lanes();
        Ok(())
    }

    /// `Debug` for the operator called `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.geometry
            .describe(&mut f.debug_struct(name))
            .field("activation", &self.activation)
            .finish_non_exhaustive()
    }
}

impl Algorithm {
    fn new(weights: &Weights<'_>) -> Result<Self> {
        if Depthwise::suits(&weights.filter) {
            Depthwise::new(weights).map(Self::Depthwise)
        } else {
            Dense::new(weights).map(Self::Dense)
        }
    }

    #[inline]
    fn run(&self, cx: &mut Context, call: Call<'_, '_>) -> Result<()> {
        match self {
            Self::Dense(layer) => layer.run(cx, call),
            Self::Depthwise(layer) => layer.run(cx, call),
        }
    }
}

/// A contiguous copy of `weights`, with the input channels after the window's axes.
fn channels_last<W: Item>(cx: &Context, weights: AnyRef<'_>) -> Result<Tensor<W>> {
    let weights = weights.permute(if weights.shape().len() == 3 { &[0, 2, 1] } else { &[0, 2, 3, 1] })?;
    let mut copy = Tensor::zeros(weights.shape())?;
    copy_alone(cx.kernel_target(), weights, copy.view_mut().any());
    Ok(copy)
}
