//! Resizing and adaptive pooling along one or two axes.

mod adaptive;
mod modes;
mod run;

use kernlet_kernels::resize::Combination;

pub use self::adaptive::{AdaptivePool, AdaptivePool1d, AdaptivePool2d, AdaptivePoolBuilder};
use self::modes::Modes;
pub use self::modes::{Coordinates, Interpolation, Rounding};
use self::run::{Extent, Method, Settings};
use crate::error::Named;
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// Resamples each channel to another size, as ONNX's `Resize` and PyTorch's `interpolate` do.
///
/// It has one or two spatial axes: see [`Resize1d`] and [`Resize2d`]. Building it allocates nothing. It is
/// immutable, so any number of threads can run it, on inputs of any size and element type.
///
/// Nearest copies bits. Linear and cubic are weighted sums, in which a tap of weight zero contributes
/// nothing even if it is NaN, and the sign of a zero is unspecified. In NCHW4 the spare lanes are resized
/// like channels.
///
/// ```
/// use kernlet::ops::{Interpolation, Resize2d};
/// use kernlet::{Context, Tensor};
///
/// let mut cx = Context::new();
/// let image = Tensor::from_slice(&[0.0f32, 4.0], &[1, 1, 1, 2])?;
///
/// let bilinear = Resize2d::to_size([1, 4]).build()?;
/// let mut resized = Tensor::zeros(&bilinear.output_shape(image.shape())?)?;
/// bilinear.run(&mut cx, &image, &mut resized)?;
/// assert_eq!(resized.as_slice(), [0.0, 1.0, 3.0, 4.0]);
///
/// let nearest = Resize2d::by_scale([1.0, 2.0]).interpolation(Interpolation::Nearest).build()?;
/// nearest.run(&mut cx, &image, &mut resized)?;
/// assert_eq!(resized.as_slice(), [0.0, 0.0, 4.0, 4.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resize<const AXES: usize>(Settings);

/// A [`Resize`] of signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Layout::Nhwc`].
pub type Resize1d = Resize<1>;
/// A [`Resize`] of images.
pub type Resize2d = Resize<2>;

/// The settings of a [`Resize`].
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct ResizeBuilder<const AXES: usize> {
    extents: [Extent; AXES],
    modes: Modes,
    layout: Layout,
}

impl<const AXES: usize> Resize<AXES> {
    const NAME: &str = ["Resize1d", "Resize2d"][AXES - 1];

    /// Starts a resize whose output has those lengths, with the width last.
    pub fn to_size(size: [usize; AXES]) -> ResizeBuilder<AXES> {
        ResizeBuilder::new(size.map(Extent::Size))
    }

    /// Starts a resize that multiplies each length by its `scale`, with the width last.
    ///
    /// The product is formed in `f32` and rounded down, so 10 by 0.7 gives 7. Coordinates follow the scale
    /// itself, and not the ratio of the two lengths, except under [`Coordinates::AlignCorners`].
    pub fn by_scale(scale: [f32; AXES]) -> ResizeBuilder<AXES> {
        ResizeBuilder::new(scale.map(Extent::Scale))
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout, if an axis is empty in the input and not in the output, or if
    /// the output is too large for a [`Shape`].
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.output_shape(input).named(Self::NAME)
    }

    /// `output = resize(input)`.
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
        self.0.run(cx, Combination::Sum, input.into().any(), output.into().any()).named(Self::NAME)
    }
}

impl<const AXES: usize> ResizeBuilder<AXES> {
    fn new(extents: [Extent; AXES]) -> Self {
        Self { extents, modes: Modes::default(), layout: Layout::default() }
    }

    /// How an output follows from the inputs around it. The default is linear, unlike in ONNX.
    pub fn interpolation(mut self, interpolation: Interpolation) -> Self {
        self.modes.interpolation = interpolation;
        self
    }

    /// Where the outputs lie among the inputs. The default is [`Coordinates::HalfPixel`].
    pub fn coordinates(mut self, coordinates: Coordinates) -> Self {
        self.modes.coordinates = coordinates;
        self
    }

    /// Which input is the nearest. The default is [`Rounding::HalfDown`]. Linear and cubic ignore it.
    pub fn rounding(mut self, rounding: Rounding) -> Self {
        self.modes.rounding = rounding;
        self
    }

    /// The cubic's slope at a distance of 1. The default is -0.75, as in ONNX and PyTorch. Pillow has -0.5.
    pub fn cubic_coefficient(mut self, coefficient: f32) -> Self {
        self.modes.cubic_coefficient = coefficient;
        self
    }

    /// Drops the taps outside the input, and scales the other weights to a sum of 1. The default is
    /// `false`, with which they repeat the edge.
    pub fn exclude_outside(mut self, exclude_outside: bool) -> Self {
        self.modes.exclude_outside = exclude_outside;
        self
    }

    /// Widens the filter by `1 / scale` on an axis that shrinks, so that every input counts. The default is
    /// `false`. Nearest ignores it. Pillow and PyTorch pair it with [`exclude_outside`](Self::exclude_outside).
    pub fn antialias(mut self, antialias: bool) -> Self {
        self.modes.antialias = antialias;
        self
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If a scale is not positive and finite, or the cubic coefficient is not finite.
    pub fn build(self) -> Result<Resize<AXES>> {
        Settings::new(&self.extents, Method::Resize(self.modes), self.layout)
            .map(Resize)
            .named(Resize::<AXES>::NAME)
    }
}
