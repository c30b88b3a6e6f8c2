//! Collecting a convolution's settings.

use std::fmt;
use std::marker::PhantomData;

use super::Conv;
use super::forward::Forward;
use super::settings::Settings;
use crate::error::Named;
use crate::ops::window::WindowSpec;
use crate::ops::{Activation, Padding};
use crate::tensor::{AnyRef, with_three_axes};
use crate::{Context, Float, Layout, Result, TensorRef};

/// The settings of a [`Conv`], or of the [`ConvTranspose`](super::ConvTranspose) that `Op` names. Arrays
/// hold a value for each spatial axis, with the width last.
#[derive(Clone)]
#[must_use = "call `build` to get the operator"]
pub struct ConvBuilder<'a, const AXES: usize, Op = Conv<AXES>> {
    pub(super) settings: Settings<'a>,
    operator: PhantomData<fn() -> Op>,
}

/// The settings of a [`Conv2d`](super::Conv2d).
pub type Conv2dBuilder<'a> = ConvBuilder<'a, 2>;

impl<'a, const AXES: usize, Op> ConvBuilder<'a, AXES, Op> {
    pub(super) fn new(weights: AnyRef<'a>) -> Self {
        Self { settings: Settings::new(weights, WindowSpec::new([1; AXES])), operator: PhantomData }
    }

    /// One value for each output channel, of any element type. The default is none.
    pub fn bias<B: Float>(mut self, bias: impl Into<TensorRef<'a, B>>) -> Self {
        self.settings.bias = Some(bias.into().any());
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

    /// The zeros around the input, or what a transposed layer crops from its output. The default is none.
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

    /// The function applied to each result. The default is none.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.settings.activation = activation;
        self
    }

    /// The function applied to the input first. The default is none.
    ///
    /// It runs in `f32` on copies that stay in cache, so the input is not written, and a half type is not
    /// rounded again. The padding stays zero, and a residual is not activated.
    pub fn input_activation(mut self, activation: Activation) -> Self {
        self.settings.input_activation = activation;
        self
    }

    /// Multiplies each result after the activation: one value, or one for each output channel, of any
    /// element type. The default is 1.
    ///
    /// ```
    /// use kernlet::ops::{Activation, Conv2d};
    /// use kernlet::{Context, Tensor, TensorRef};
    ///
    /// let mut cx = Context::new();
    /// let conv = Conv2d::builder(TensorRef::new(&[1.0f32, -1.0], &[2, 1, 1, 1])?)
    ///     .input_activation(Activation::leaky_relu(0.5))
    ///     .activation(Activation::relu())
    ///     .output_scale(&[10.0f32, 100.0])
    ///     .output_shift(&[1.0f32])
    ///     .build(&cx)?;
    ///
    /// let mut y = Tensor::zeros(&[1, 2, 1, 2])?;
    /// conv.run(&mut cx, TensorRef::new(&[3.0f32, -4.0], &[1, 1, 1, 2])?, &mut y)?;
    /// assert_eq!(y.as_slice(), [31.0, 1.0, 1.0, 201.0]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    pub fn output_scale<S: Float>(mut self, values: impl Into<TensorRef<'a, S>>) -> Self {
        self.settings.output_scale = Some(values.into().any());
        self
    }

    /// Is added to each result after the [scale](Self::output_scale), as [`mul_add`](crate::ops::mul_add)
    /// does it: one value, or one for each output channel, of any element type. The default is 0.
    pub fn output_shift<S: Float>(mut self, values: impl Into<TensorRef<'a, S>>) -> Self {
        self.settings.output_shift = Some(values.into().any());
        self
    }

    /// The likely length of the input's spatial axes, to steer the choice of algorithm. Any size still runs,
    /// though a much smaller one may run slowly. Without a hint, a [Winograd](Conv#winograd) layer packs
    /// its weights in two forms, and each call takes the faster.
    pub fn input_size_hint(mut self, size: [usize; AXES]) -> Self {
        self.settings.size_hint = Some(with_three_axes(size, 1));
        self
    }

    /// Rules out [Winograd's algorithm](Conv#winograd). The default is `false`.
    pub fn direct_only(mut self, direct_only: bool) -> Self {
        self.settings.direct_only = direct_only;
        self
    }

    /// Replaces each weight and bias of a smaller magnitude with zero. The default is 0, which keeps all.
    ///
    /// Weight decay can leave dead filters near 1e-40. Subnormal numbers are computed, not flushed, and
    /// on Intel CPUs a few such filters make the whole layer up to 200 times slower. A `magnitude` of
    /// 1e-20 also keeps the products with ordinary inputs normal.
    pub fn zero_weights_below(mut self, magnitude: f32) -> Self {
        self.settings.smallest_weight = magnitude;
        self
    }
}

impl<const AXES: usize> ConvBuilder<'_, AXES> {
    /// Checks the settings and packs the weights for the target of `cx`. The operator also runs with a
    /// context for another target, though it may then keep to this one.
    ///
    /// # Errors
    /// If the weights do not have `AXES + 2` axes or are empty, if `groups` does not divide their first axis,
    /// if the bias, the scale or the shift has another length, if a stride or dilation is zero, if a stride,
    /// a padding or the dilated window is above 2^24, if the padding is for other axes, if a clamp has a NaN bound,
    /// if the smallest weight is negative or NaN, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Conv<AXES>> {
        Forward::new(cx, &self.settings).map(Conv).named(Conv::<AXES>::NAME)
    }
}

impl<const AXES: usize, Op> fmt::Debug for ConvBuilder<'_, AXES, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConvBuilder").field("weights", self.settings.weights.shape()).finish_non_exhaustive()
    }
}
