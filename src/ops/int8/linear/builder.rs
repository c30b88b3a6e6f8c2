//! Collecting a linear layer's settings.

use std::fmt;
use std::sync::Arc;

use super::layer::Layer;
use super::weights::{Weights, quantize};
use super::{Linear, NAME};
use crate::error::{Named, ensure};
use crate::ops::Activation;
use crate::ops::int8::Byte;
use crate::ops::int8::parameters::{Given, Parameters};
use crate::tensor::AnyRef;
use crate::{Context, Float, Result, TensorRef};

/// The settings of a [`Linear`] whose weights are of type `W`, or will be once they are quantised.
#[derive(Clone)]
#[must_use = "call `build` to get the operator"]
pub struct LinearBuilder<'a, W: Byte> {
    weights: AnyRef<'a>,
    given: Given<'a, W>,
    activation: Activation,
}

impl<'a, W: Byte> LinearBuilder<'a, W> {
    pub(super) fn new(weights: AnyRef<'a>) -> Self {
        Self { weights, given: Given::default(), activation: Activation::none() }
    }

    /// The scale of the weights: one value, or one for each output feature. The default is 1.
    pub fn scales(mut self, scales: impl Into<TensorRef<'a, f32>>) -> Self {
        self.given.scales = Some(scales.into());
        self
    }

    /// The zero point of the weights: one value, or one for each output feature. The default is 0.
    pub fn zero_points(mut self, zero_points: impl Into<TensorRef<'a, W>>) -> Self {
        self.given.zero_points = Some(zero_points.into());
        self
    }

    /// Is added to the sums, so its scale is the input's times that of the weights, as in ONNX: one value, or one
    /// for each output feature. The default is none. A layer that has one takes no input of floats.
    pub fn bias(mut self, bias: impl Into<TensorRef<'a, i32>>) -> Self {
        self.given.bias = Some(bias.into());
        self
    }

    /// Is added once the sums are scaled, so it suits any input: one value, or one for each output feature. The
    /// default is none.
    pub fn float_bias<F: Float>(mut self, bias: impl Into<TensorRef<'a, F>>) -> Self {
        self.given.float_bias = Some(bias.into().any());
        self
    }

    /// The function applied to each result. The default is none. Only an [`Output`](crate::ops::int8::Output)
    /// of floats takes more than a clamp.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Checks the settings and packs the weights for the target of `cx`. The operator also runs with a
    /// context for another target, and then keeps to this one. Without input features, every sum is the bias.
    ///
    /// # Errors
    /// If the weights do not have two axes or have no output features, if the scales, the zero points or a bias have
    /// another length, if a scale is negative or not finite, if a float bias or a float weight is not finite, if
    /// float weights are given scales or zero points, if a clamp has a NaN bound, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Linear> {
        self.prepare(cx).map(|layer| Linear(Arc::new(layer))).named(NAME)
    }

    fn prepare(self, cx: &Context) -> Result<Layer> {
        let (weights, given, shape) = (self.weights, self.given, *self.weights.shape());
        ensure!(
            shape.len() == 2 && shape[0] > 0,
            Shape,
            "weights have shape {shape:?}, but need [out_features, in_features], with at least one output"
        );
        let (target, activation) = (cx.kernel_target(), self.activation.checked()?);
        let quantized;
        let (weights, given) = if weights.dtype().is_float() {
            ensure!(
                given.scales.is_none() && given.zero_points.is_none(),
                Argument,
                "weights of floats get their scales as they are quantised, so they take no scales or zero points"
            );
            quantized = quantize(target, weights)?;
            (quantized.0.view().any(), Given { scales: Some(quantized.1.view()), ..given })
        } else {
            (weights, given)
        };
        let weights = Weights::new(target, weights, Parameters::new(given, shape[0])?)?;
        Ok(Layer { weights, activation, has_integer_bias: given.bias.is_some() })
    }
}

impl<W: Byte> fmt::Debug for LinearBuilder<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearBuilder").field("weights", self.weights.shape()).finish_non_exhaustive()
    }
}
