//! Checking the settings that ordinary and transposed convolutions share.

use std::fmt;

use kernlet_kernels::base::{self, Fusion};

use super::channel_values::{OutputScaling, contiguous_f32, is_vector_of};
use crate::error::{Named, ensure};
use crate::ops::Activation;
use crate::ops::window::WindowSpec;
use crate::tensor::{AnyRef, Format, MAX_AXES};
use crate::{Layout, Result, Tensor};

/// What a builder has been told.
#[derive(Clone)]
pub(crate) struct Settings<'a> {
    pub weights: AnyRef<'a>,
    pub bias: Option<AnyRef<'a>>,
    pub groups: usize,
    /// Its size is not yet that of the weights.
    pub spec: WindowSpec,
    /// Only a transposed layer has any.
    pub output_padding: [usize; 3],
    pub layout: Layout,
    pub output_layout: Option<Layout>,
    pub input_activation: Activation,
    pub activation: Activation,
    pub output_scale: Option<AnyRef<'a>>,
    pub output_shift: Option<AnyRef<'a>>,
    pub size_hint: Option<[usize; 3]>,
    pub direct_only: bool,
    pub smallest_weight: f32,
}

/// The steps before and after a layer's sums.
#[derive(Clone)]
pub(super) struct Fused {
    input_activation: base::Activation,
    activation: base::Activation,
    scaling: Option<OutputScaling>,
}

impl<'a> Settings<'a> {
    pub fn new(weights: AnyRef<'a>, spec: WindowSpec) -> Self {
        Self {
            weights,
            bias: None,
            groups: 1,
            spec,
            output_padding: [0; 3],
            layout: Layout::default(),
            output_layout: None,
            input_activation: Activation::none(),
            activation: Activation::none(),
            output_scale: None,
            output_shift: None,
            size_hint: None,
            direct_only: false,
            smallest_weight: 0.0,
        }
    }

    /// The formats of the input and of the output.
    pub fn formats(&self) -> [Format; 2] {
        [self.layout, self.output_layout.unwrap_or(self.layout)]
            .map(|layout| layout.with_axes(self.spec.axes))
    }

    /// The checked window of the weights. Errors call their first two axes `channels`.
    pub fn window(&self, channels: &str) -> Result<WindowSpec> {
        let (shape, mut spec) = (self.weights.shape(), self.spec);
        ensure!(
            shape.len() == spec.axes + 2 && shape.elements() > 0,
            Shape,
            "weights have shape {shape:?}, but need [{channels}, {}], none of them 0",
            spec.own(&["depth", "height", "width"]).join(", ")
        );
        spec.size[MAX_AXES - spec.axes..].copy_from_slice(&shape[2..]);
        spec.validate()?;
        Ok(spec)
    }

    /// The likely depth, height and width of the input, small enough for the cost models to multiply.
    pub fn size_hint(&self) -> Option<[usize; 3]> {
        self.size_hint.map(|size| size.map(|len| len.min(1 << 15)))
    }

    pub(super) fn fused(&self, out_channels: usize) -> Result<Fused> {
        let scaling = [self.output_scale, self.output_shift];
        Ok(Fused {
            activation: self.activation.checked()?,
            input_activation: self.input_activation.checked().named("input_activation")?,
            scaling: OutputScaling::new(scaling, out_channels, "channels")?,
        })
    }

    /// Contiguous copies of the weights and of the bias. `hint` ends the error about a bias of another length.
    pub fn parameters(&self, out_channels: usize, hint: &dyn fmt::Display) -> Result<[Tensor<f32>; 2]> {
        let smallest = self.smallest_weight;
        check_smallest_weight(smallest)?;
        let mut bias = match self.bias {
            None => Tensor::zeros(&[out_channels])?,
            Some(bias) => {
                let shape = bias.shape();
                ensure!(
                    is_vector_of(shape, out_channels),
                    Shape,
                    "bias has shape {shape:?}, but there are {out_channels} output channels{hint}"
                );
                contiguous_f32(bias)?
            }
        };
        let mut weights = contiguous_f32(self.weights)?;
        if smallest > 0.0 {
            for weight in weights.as_mut_slice().iter_mut().chain(bias.as_mut_slice()) {
                *weight = if weight.abs() < smallest { 0.0 } else { *weight };
            }
        }
        Ok([weights, bias])
    }
}

impl Fused {
    /// The form that kernels take.
    #[inline]
    pub fn fusion(&self) -> Fusion<'_> {
        let Self { input_activation, activation, .. } = *self;
        Fusion { input_activation, activation, scale_shift: self.scaling.as_ref().map(OutputScaling::values) }
    }
}

impl fmt::Debug for Fused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fused")
            .field("input_activation", &self.input_activation)
            .field("activation", &self.activation)
            .field("scaled", &self.scaling.is_some())
            .finish()
    }
}

/// Checks the argument of `zero_weights_below`.
pub(crate) fn check_smallest_weight(smallest: f32) -> Result<()> {
    ensure!((0.0..).contains(&smallest), Argument, "zero_weights_below is {smallest}, but must be 0 or more");
    Ok(())
}
