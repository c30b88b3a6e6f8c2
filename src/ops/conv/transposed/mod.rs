//! Transposed convolution along one or two axes.

mod bundles;
mod layer;
mod run;
mod spread;

use std::fmt;

use kernlet_kernels::base::Addend;

use self::layer::Transposed;
use super::ConvBuilder;
use crate::error::Named;
use crate::tensor::with_three_axes;
use crate::{Context, Float, Result, Shape, TensorMut, TensorRef};

/// A transposed convolution with packed weights: each input adds its multiple of the window to the output,
/// a stride further on than its neighbour. It has one or two spatial axes: see [`ConvTranspose1d`] and
/// [`ConvTranspose2d`].
///
/// Along each axis the output has a length of
/// `(input - 1) * stride + (window - 1) * dilation + 1 + output_padding`, less the
/// [padding](ConvBuilder::padding), which here crops it. [`same_upper`](crate::ops::Padding::same_upper)
/// crops it to `input * stride` with the odd one from the end, and
/// [`same_lower`](crate::ops::Padding::same_lower) from the start. If it is shorter than that, both extend it
/// at the end. An output that no window reaches has a sum of zero, and still gets the bias and the activation.
///
/// It runs as an ordinary convolution for each phase of the stride, and shares the settings, the fused
/// steps and the promises of a [`Conv`](super::Conv). Without dilation, phases of several taps may use
/// [Winograd's algorithm](super::Conv#winograd), within the same bounds.
///
/// ```
/// use kernlet::ops::{Activation, ConvTranspose2d, Padding};
/// use kernlet::{Context, Layout, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let weights = vec![0.5f32; 8 * 3 * 4 * 4];
/// let double = ConvTranspose2d::builder(TensorRef::new(&weights, &[8, 3, 4, 4])?)
///     .bias(&[1.0f32; 3])
///     .stride([2, 2])
///     .padding(Padding::all(1))
///     .layout(Layout::Nhwc)
///     .activation(Activation::relu())
///     .build(&cx)?;
///
/// let features = Tensor::from_slice(&[0.25f32; 5 * 5 * 8], &[1, 5, 5, 8])?;
/// let mut image = Tensor::zeros(&double.output_shape(features.shape())?)?;
/// double.run(&mut cx, &features, &mut image)?;
/// assert_eq!(image.shape(), [1, 10, 10, 3]);
/// assert_eq!(image.view().get(&[0, 1, 1, 0]), Some(4.0 * 8.0 * 0.125 + 1.0));
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone)]
pub struct ConvTranspose<const AXES: usize>(Transposed);

/// A [`ConvTranspose`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as
/// [`Nhwc`](crate::Layout::Nhwc).
///
/// ```
/// use kernlet::ops::ConvTranspose1d;
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let interpolate =
///     ConvTranspose1d::builder(TensorRef::new(&[0.5f32, 1.0, 0.5], &[1, 1, 3])?).stride([2]).build(&cx)?;
/// let mut fine = Tensor::zeros(&[1, 1, 5])?;
/// interpolate.run(&mut cx, TensorRef::new(&[2.0f32, 4.0], &[1, 1, 2])?, &mut fine)?;
/// assert_eq!(fine.as_slice(), [1.0, 2.0, 3.0, 4.0, 2.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
pub type ConvTranspose1d = ConvTranspose<1>;
/// A [`ConvTranspose`] on images.
pub type ConvTranspose2d = ConvTranspose<2>;

impl<const AXES: usize> ConvTranspose<AXES> {
    const NAME: &str = ["ConvTranspose1d", "ConvTranspose2d"][AXES - 1];

    /// Starts a transposed convolution with `weights` of shape `[in_channels, out_channels / groups, ...]`, with
    /// the window's axes last, as in PyTorch and ONNX, whatever the layout of the input. They may have any
    /// element type and any strides, and must be finite.
    pub fn builder<'a, W: Float>(weights: impl Into<TensorRef<'a, W>>) -> ConvBuilder<'a, AXES, Self> {
        ConvBuilder::new(weights.into().any())
    }

    /// Whether any phase runs with [Winograd's algorithm](super::Conv#winograd). Without a size hint, it does
    /// so only on the inputs where that is faster.
    pub fn uses_winograd(&self) -> bool {
        self.0.uses_winograd()
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout or the weights, if a spatial axis is empty, if the padding leaves
    /// no output, or if the output is too large for a tensor.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.output_shape(input).named(Self::NAME)
    }

    /// `output = activation(conv_transpose(input) + bias)`.
    ///
    /// # Errors
    /// Those of [`output_shape`](Self::output_shape), if `output` has another shape, or if scratch
    /// cannot be had.
    pub fn run<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.0.run(cx, input.into().any(), Addend::None, output.into().any()).named(Self::NAME)
    }

    /// `output = activation(conv_transpose(input) + bias + residual)`.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and if `residual` has another shape than `output`.
    pub fn run_with_residual<'x, 'r, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        residual: impl Into<TensorRef<'r, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        let residual = Addend::Tensor(residual.into().any());
        self.0.run(cx, input.into().any(), residual, output.into().any()).named(Self::NAME)
    }

    /// `output = activation(conv_transpose(input) + bias + output)`: the residual is the output's old contents.
    ///
    /// # Errors
    /// Those of [`run`](Self::run).
    pub fn run_in_place<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.0.run(cx, input.into().any(), Addend::Output, output.into().any()).named(Self::NAME)
    }
}

impl<const AXES: usize> ConvBuilder<'_, AXES, ConvTranspose<AXES>> {
    /// Further outputs at the end of each axis, which choose among the lengths that a strided convolution
    /// would shrink to the input's. The default is none.
    pub fn output_padding(mut self, amounts: [usize; AXES]) -> Self {
        self.settings.output_padding = with_three_axes(amounts, 0);
        self
    }

    /// Checks the settings and packs the weights for the target of `cx`. The operator also runs with a
    /// context for another target, though it may then keep to this one.
    ///
    /// # Errors
    /// Those of an ordinary convolution's `build`, and if an output padding is below neither the stride nor
    /// the dilation.
    pub fn build(self, cx: &Context) -> Result<ConvTranspose<AXES>> {
        Transposed::new(cx, &self.settings).map(ConvTranspose).named(ConvTranspose::<AXES>::NAME)
    }
}

impl<const AXES: usize> fmt::Debug for ConvTranspose<AXES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(Self::NAME, f)
    }
}
