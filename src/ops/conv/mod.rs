//! Convolution along one, two or three axes, and its transpose.

mod algorithm;
mod batch_norm;
mod builder;
mod call;
mod channel_values;
mod dense;
mod depthwise;
mod forward;
mod geometry;
mod hint;
mod settings;
mod transposed;
mod volume;

use std::fmt;

pub use batch_norm::{BatchNorm, fold_batch_norm};
pub use builder::{Conv2dBuilder, ConvBuilder};
pub(crate) use channel_values::{OutputScaling, is_vector_of};
use kernlet_kernels::base::Addend;
pub(crate) use settings::check_smallest_weight;
pub use transposed::*;
#[cfg(feature = "int8")]
pub(crate) use {call::fold_images, channel_values::contiguous_f32, geometry::Geometry, settings::Settings};

use self::forward::Forward;
use crate::error::Named;
use crate::ops::Padding;
use crate::{Context, Float, Result, Shape, TensorMut, TensorRef};

/// A convolution with packed weights: `output = activation(conv(input) + bias + residual)`.
///
/// It has one, two or three spatial axes: see [`Conv1d`], [`Conv2d`] and [`Conv3d`].
/// It can also [activate its input](ConvBuilder::input_activation) first, and
/// [scale](ConvBuilder::output_scale) and [shift](ConvBuilder::output_shift) its output last.
///
/// It is immutable, so any number of threads can run it, on inputs of any size and element type.
/// Sums are accumulated in `f32` and rounded once.
///
/// ```
/// use kernlet::ops::{Activation, Conv2d, Padding};
/// use kernlet::{Context, Layout, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let weights = vec![0.5f32; 16 * 3 * 3 * 3];
/// let conv = Conv2d::builder(TensorRef::new(&weights, &[16, 3, 3, 3])?)
///     .bias(&[1.0f32; 16])
///     .stride([2, 2])
///     .padding(Padding::all(1))
///     .layout(Layout::Nhwc)
///     .activation(Activation::relu6())
///     .build(&cx)?;
///
/// let image = Tensor::from_slice(&[0.25f32; 8 * 8 * 3], &[1, 8, 8, 3])?;
/// let mut features = Tensor::zeros(&conv.output_shape(image.shape())?)?;
/// conv.run(&mut cx, &image, &mut features)?;
/// assert_eq!(features.shape(), [1, 4, 4, 16]);
/// assert_eq!(features.view().get(&[0, 1, 1, 0]), Some(27.0 * 0.125 + 1.0));
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Winograd
/// A layer with enough channels in a group uses Winograd's algorithm where that is faster, unless it is
/// built [`direct_only`](ConvBuilder::direct_only). It computes a 3x3 window in patches of 4x4 outputs,
/// up to three times as fast. Along one axis it serves any window of several taps, at any dilation or at
/// stride 2, in tiles of four outputs and up to twice as fast. That has a price:
///
/// - A NaN or an infinity spreads over the outputs of each patch or tile that reads it.
/// - The packed weights are up to four times as large. A layer without an
///   [`input_size_hint`](ConvBuilder::input_size_hint) also keeps its plain weights, for inputs too
///   small to fill the tiles.
/// - An output's error scales with `Σ|w| * max|x|`, over its filter and the inputs of its patch or tile, so
///   a small output beside large inputs has fewer correct digits. With `c` input channels in a group it is
///   below `1e-5 * (c + 24)` of that. Only channels that round alike, such as copies of one plane, come
///   near the bound. On unrelated channels the error stays below `1e-5` of it.
#[derive(Clone)]
pub struct Conv<const AXES: usize>(Forward);

/// A [`Conv`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Nhwc`](crate::Layout::Nhwc).
///
/// ```
/// use kernlet::ops::{Conv1d, Padding};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let difference = Conv1d::builder(TensorRef::new(&[-1.0f32, 1.0], &[1, 1, 2])?)
///     .padding(Padding::sides([1], [0]))
///     .build(&cx)?;
/// let mut steps = Tensor::zeros(&[1, 1, 3])?;
/// difference.run(&mut cx, TensorRef::new(&[1.0f32, 4.0, 9.0], &[1, 1, 3])?, &mut steps)?;
/// assert_eq!(steps.as_slice(), [1.0, 3.0, 5.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
pub type Conv1d = Conv<1>;
/// A [`Conv`] on images.
pub type Conv2d = Conv<2>;
/// A [`Conv`] on volumes or clips, which have a depth before their height and width.
///
/// [Winograd's algorithm](Conv#winograd) serves each slice of the window, and a window such as 3x1x1 along
/// the depth.
///
/// ```
/// use kernlet::ops::{Conv3d, Padding};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let neighbours = Conv3d::builder(TensorRef::new(&[1.0f32; 27], &[1, 1, 3, 3, 3])?)
///     .padding(Padding::all(1))
///     .build(&cx)?;
/// let mut counts = Tensor::zeros(&[1, 1, 3, 1, 2])?;
/// neighbours.run(&mut cx, TensorRef::new(&[1.0f32; 6], &[1, 1, 3, 1, 2])?, &mut counts)?;
/// assert_eq!(counts.as_slice(), [4.0, 4.0, 6.0, 6.0, 4.0, 4.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
pub type Conv3d = Conv<3>;

impl<const AXES: usize> Conv<AXES> {
    const NAME: &str = ["Conv1d", "Conv2d", "Conv3d"][AXES - 1];

    /// Starts a convolution with `weights` of shape `[out_channels, in_channels / groups, ...]`, with the
    /// window's axes last, as in PyTorch and ONNX, whatever the layout of the input. They may have any element
    /// type and any strides, and must be finite.
    pub fn builder<'a, W: Float>(weights: impl Into<TensorRef<'a, W>>) -> ConvBuilder<'a, AXES> {
        ConvBuilder::new(weights.into().any())
    }

    /// Whether the layer runs with [Winograd's algorithm](Self#winograd). Without a size hint, it does so
    /// only on the inputs where that is faster.
    pub fn uses_winograd(&self) -> bool {
        self.0.uses_winograd()
    }

    /// The same layer with another `padding`, as a band of rows needs it. Nothing is packed again: like a
    /// clone, it shares the weights, or copies the few of a depthwise layer.
    ///
    /// Unless the layer [uses Winograd's algorithm](Self::uses_winograd), a band has the values of the whole.
    ///
    /// ```
    /// use kernlet::ops::{Conv1d, Padding};
    /// use kernlet::TensorRef;
    ///
    /// let weights = TensorRef::new(&[1.0f32; 3], &[1, 1, 3])?;
    /// let whole = Conv1d::builder(weights).padding(Padding::all(1)).build(&kernlet::Context::new())?;
    /// let start = whole.with_padding(Padding::sides([1], [0]))?;
    /// assert_eq!(start.output_shape(&[1, 1, 10])?, [1, 1, 9]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the padding is above 2^24 or for other axes, or if the layer has three axes, since a volume's
    /// weights are packed for its padding.
    pub fn with_padding(&self, padding: Padding) -> Result<Self> {
        self.0.with_padding(padding).map(Self).named(Self::NAME)
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout or the weights, or the window yields no output.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.output_shape(input).named(Self::NAME)
    }

    /// `output = activation(conv(input) + bias)`.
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

    /// `output = activation(conv(input) + bias + residual)`.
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

    /// `output = activation(conv(input) + bias + output)`: the residual is the output's old contents.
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

impl<const AXES: usize> fmt::Debug for Conv<AXES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(Self::NAME, f)
    }
}
