//! Convolution of bytes along one or two axes.

mod builder;
mod call;
mod dense;
mod depthwise;
mod layer;

use std::fmt;
use std::sync::Arc;

pub use builder::ConvBuilder;

use self::layer::Layer;
use super::{Byte, Input, Output, QuantizedRef};
use crate::error::Named;
use crate::{Context, Result, Shape, TensorRef};

/// A convolution of bytes with packed weights: `output = activation(conv(input) + bias + residual)`.
///
/// It has one or two spatial axes: see [`Conv1d`] and [`Conv2d`]. Padding stands for 0. The [`Output`] may be bytes,
/// floats or the sums themselves. It is immutable, so any number of threads can run it, on inputs of any size,
/// type and quantisation. NHWC is the fastest layout, and any other passes through scratch.
///
/// ```
/// use kernlet::ops::int8::{Conv2d, Quantization};
/// use kernlet::ops::{Activation, Padding};
/// use kernlet::{Context, Layout, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let weights = vec![2i8; 16 * 3 * 3 * 3];
/// let conv = Conv2d::builder(TensorRef::new(&weights, &[16, 3, 3, 3])?)
///     .scales(&[0.25f32])
///     .padding(Padding::all(1))
///     .layout(Layout::Nhwc)
///     .activation(Activation::relu())
///     .build(&cx)?;
///
/// // Each weight stands for 0.5, and each input for 1.
/// let image = Tensor::from_slice(&[130u8; 8 * 8 * 3], &[1, 8, 8, 3])?;
/// let mut features = Tensor::zeros(&conv.output_shape(image.shape())?)?;
/// let (x, y) = (Quantization::new(0.5, 128u8), Quantization::new(0.1, 0u8));
/// conv.run(&mut cx, x.view(&image), y.view_mut(&mut features))?;
/// assert_eq!(features.view().get(&[0, 1, 1, 0]), Some(135));
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone)]
pub struct Conv<const AXES: usize>(Arc<Layer>);

/// A [`Conv`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Nhwc`](crate::Layout::Nhwc).
pub type Conv1d = Conv<1>;
/// A [`Conv`] on images.
pub type Conv2d = Conv<2>;

impl<const AXES: usize> Conv<AXES> {
    const NAME: &str = ["int8::Conv1d", "int8::Conv2d"][AXES - 1];

    /// Starts a convolution with `weights` of shape `[out_channels, in_channels / groups, ...]`, with the
    /// window's axes last, whatever the layout of the input. They may have any strides.
    pub fn builder<'a, W: Byte>(weights: impl Into<TensorRef<'a, W>>) -> ConvBuilder<'a, W, AXES> {
        ConvBuilder::new(weights.into())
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
    /// Those of [`output_shape`](Self::output_shape), if `output` has another shape, if a scale is
    /// [refused](super::Quantization::new), if the [`Output`] does not take the activation or the float bias, or
    /// if scratch cannot be had.
    pub fn run<'y, T: Byte>(
        &self,
        cx: &mut Context,
        input: QuantizedRef<'_, T>,
        output: impl Into<Output<'y>>,
    ) -> Result<()> {
        self.0.run(cx, input.into(), None, output.into()).named(Self::NAME)
    }

    /// `output = activation(conv(input) + bias + residual)`, rounded once.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and if `residual` has another shape than `output`, or a type that the
    /// [`Output`] does not take.
    pub fn run_with_residual<'r, 'y, T: Byte>(
        &self,
        cx: &mut Context,
        input: QuantizedRef<'_, T>,
        residual: impl Into<Input<'r>>,
        output: impl Into<Output<'y>>,
    ) -> Result<()> {
        self.0.run(cx, input.into(), Some(residual.into()), output.into()).named(Self::NAME)
    }
}

impl<const AXES: usize> fmt::Debug for Conv<AXES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(Self::NAME, f)
    }
}
