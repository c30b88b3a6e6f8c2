//! Collecting a convolution's settings.

use std::fmt;
use std::sync::Arc;

use super::Conv;
use super::layer::Layer;
use crate::error::Named;
use crate::ops::conv::Settings;
use crate::ops::int8::Byte;
use crate::ops::int8::parameters::{Given, Parameters};
use crate::ops::window::WindowSpec;
use crate::ops::{Activation, Padding};
use crate::tensor::with_three_axes;
use crate::{Context, Float, Layout, Result, TensorRef};

/// The settings of a [`Conv`] whose weights are of type `W`. Arrays hold a value for each spatial axis, with the
/// width last.
#[derive(Clone)]
#[must_use = "call `build` to get the operator"]
pub struct ConvBuilder<'a, W: Byte, const AXES: usize> {
    settings: Settings<'a>,
    given: Given<'a, W>,
}

impl<'a, W: Byte, const AXES: usize> ConvBuilder<'a, W, AXES> {
    pub(super) fn new(weights: TensorRef<'a, W>) -> Self {
        Self { settings: Settings::new(weights.any(), WindowSpec::new([1; AXES])), given: Given::default() }
    }

    /// The scale of the weights: one value, or one for each output channel. The default is 1.
    pub fn scales(mut self, scales: impl Into<TensorRef<'a, f32>>) -> Self {
        self.given.scales = Some(scales.into());
        self
    }

    /// The zero point of the weights: one value, or one for each output channel. The default is 0.
    pub fn zero_points(mut self, zero_points: impl Into<TensorRef<'a, W>>) -> Self {
        self.given.zero_points = Some(zero_points.into());
        self
    }

    /// Is added to the sums, so its scale is the input's times that of the weights, as in ONNX: one value, or
    /// one for each output channel. The default is none.
    pub fn bias(mut self, bias: impl Into<TensorRef<'a, i32>>) -> Self {
        self.given.bias = Some(bias.into());
        self
    }

    /// Is added once the sums are scaled, so it suits an input of any scale: one value, or one for each output
    /// channel. The default is none.
    pub fn float_bias<F: Float>(mut self, bias: impl Into<TensorRef<'a, F>>) -> Self {
        self.given.float_bias = Some(bias.into().any());
        self
    }

    /// Cuts the input and output channels into `groups` that do not meet. The default is 1. With a
    /// group for each input channel, the layer is depthwise.
    pub fn groups(mut self, groups: usize) -> Self {
        self.settings.groups = groups;
        self
    }

    /// The distance between windows. The default is 1.
    pub fn stride(mut self, stride: [usize; AXES]) -> Self {
        self.settings.spec.stride = with_three_axes(stride, 1);
        self
    }

    /// The distance between a window's taps. The default is 1.
    pub fn dilation(mut self, dilation: [usize; AXES]) -> Self {
        self.settings.spec.dilation = with_three_axes(dilation, 1);
        self
    }

    /// The padding around the input, which reads as its zero point. The default is none.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.settings.spec.padding = padding;
        self
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.settings.layout = layout;
        self
    }

    /// Another layout for the output and the residual, as for a first layer that reads an NCHW image.
    pub fn output_layout(mut self, layout: Layout) -> Self {
        self.settings.output_layout = Some(layout);
        self
    }

    /// The function applied to each result. The default is none. Only an [`Output`](crate::ops::int8::Output)
    /// of floats takes more than a clamp.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.settings.activation = activation;
        self
    }

    /// Checks the settings and packs the weights for the target of `cx`. The operator also runs with a
    /// context for another target, and then keeps to this one.
    ///
    /// # Errors
    /// If the weights do not have `AXES + 2` axes or are empty, if `groups` does not divide their first axis,
    /// if the scales, the zero points or a bias have another length, if a scale is negative or not finite, if a
    /// float bias is not finite, if a stride or dilation is zero, if a stride, a padding or the dilated window is
    /// above 2^24, if the padding is for other axes, if a clamp has a NaN bound, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Conv<AXES>> {
        let layer = Layer::new(cx, &self.settings, &|outputs| Parameters::new(self.given, outputs));
        layer.map(|layer| Conv(Arc::new(layer))).named(Conv::<AXES>::NAME)
    }
}

impl<W: Byte, const AXES: usize> fmt::Debug for ConvBuilder<'_, W, AXES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConvBuilder").field("weights", self.settings.weights.shape()).finish_non_exhaustive()
    }
}
