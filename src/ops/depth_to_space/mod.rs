//! Moving channels into square blocks of pixels, and back. Each is a copy between two views.

mod blocks;

use blocks::Blocks;

use super::elementwise::copy;
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef};
use crate::{Context, Element, Layout, Result, Shape, TensorMut, TensorRef};

/// Which of the many channels holds channel `c` of `C`, at row `i` and column `j` of a block of side `b`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockOrder {
    /// Channel `(i * b + j) * C + c`: ONNX's DCR, and TensorFlow's order.
    #[default]
    DepthColumnRow,
    /// Channel `(c * b + i) * b + j`: ONNX's CRD, and PyTorch's pixel shuffle.
    ColumnRowDepth,
}

/// Turns `C * b * b` channels of `H` by `W` pixels into `C` channels of `H * b` by `W * b`, bit for bit.
/// With the feature `int8`, the elements may be bytes.
///
/// ```
/// use kernlet::ops::{BlockOrder, DepthToSpace};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let shuffle = DepthToSpace::new(2).order(BlockOrder::ColumnRowDepth);
/// let x = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], &[1, 4, 1, 2])?;
/// let mut y = Tensor::zeros(&shuffle.output_shape(x.shape())?)?;
/// shuffle.run(&mut Context::new(), x, &mut y)?;
/// assert_eq!(y.shape(), &[1, 1, 2, 4]);
/// assert_eq!(y.as_slice(), [1.0, 3.0, 2.0, 4.0, 5.0, 7.0, 6.0, 8.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct DepthToSpace(Blocks);

impl DepthToSpace {
    /// For blocks of `block` by `block` pixels.
    pub fn new(block: usize) -> Self {
        Self(Blocks::new(block))
    }

    /// The order of the input's channels. The default is [`BlockOrder::DepthColumnRow`].
    pub fn order(self, order: BlockOrder) -> Self {
        Self(Blocks { order, ..self.0 })
    }

    /// The layout of the input and the output. The default is NCHW. Spare lanes of NCHW4 become zero.
    pub fn layout(self, layout: Layout) -> Self {
        Self(Blocks { layout, ..self.0 })
    }

    /// The input's number of channels, which the shape of an NCHW4 tensor does not tell. By default it is
    /// as many as make whole blocks, which is right for every block above 1.
    pub fn channels(self, channels: usize) -> Self {
        Self(Blocks { channels: Some(channels), ..self.0 })
    }

    /// The shape of the output for an input of shape `input`.
    ///
    /// # Errors
    /// If the block is 0, the shape does not suit the layout and the channels, or those do not make
    /// whole blocks.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output_dims(input).and_then(|dims| self.0.layout.shape(dims)).named("DepthToSpace")
    }

    /// Moves the elements of `input` to `output`.
    ///
    /// # Errors
    /// Those of [`Self::output_shape`], or if `output` has another shape.
    pub fn run<'x, 'y, T: Element>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.run_any(cx, input.into().any(), output.into().any()).named("DepthToSpace")
    }

    fn output_dims(&self, input: &[usize]) -> Result<[usize; 4]> {
        let (Blocks { side, layout, .. }, area) = (self.0, self.0.area()?);
        let [batch, channels, height, width] = self.0.input_dims(input)?;
        let whole = channels / area * area;
        ensure!(
            channels == whole || self.0.channels.is_none() && channels == layout.stored_channels(whole),
            Shape,
            "the input's {channels} channels do not make whole blocks of {side} by {side}"
        );
        Ok([batch, channels / area, height.saturating_mul(side), width.saturating_mul(side)])
    }

    fn run_any(&self, cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        let dims = self.output_dims(input.shape())?;
        self.0
            .copy(output, dims, dims[1], |part, output| copy(cx, part.of_deep(input)?, part.of_wide(output)?))
    }
}

/// The inverse of [`DepthToSpace`]: each block of pixels becomes one, with all their channels.
///
/// ```
/// use kernlet::{Context, Tensor, TensorRef, ops::SpaceToDepth};
///
/// let unshuffle = SpaceToDepth::new(2);
/// let x = TensorRef::new(&[1.0f32, 3.0, 2.0, 4.0, 5.0, 7.0, 6.0, 8.0], &[1, 1, 2, 4])?;
/// let mut y = Tensor::zeros(&unshuffle.output_shape(x.shape())?)?;
/// unshuffle.run(&mut Context::new(), x, &mut y)?;
/// assert_eq!(y.shape(), &[1, 4, 1, 2]);
/// assert_eq!(y.as_slice(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SpaceToDepth(Blocks);

impl SpaceToDepth {
    /// For blocks of `block` by `block` pixels.
    pub fn new(block: usize) -> Self {
        Self(Blocks::new(block))
    }

    /// The order of the output's channels. The default is [`BlockOrder::DepthColumnRow`].
    pub fn order(self, order: BlockOrder) -> Self {
        Self(Blocks { order, ..self.0 })
    }

    /// The layout of the input and the output. The default is NCHW. Spare lanes of NCHW4 become zero.
    pub fn layout(self, layout: Layout) -> Self {
        Self(Blocks { layout, ..self.0 })
    }

    /// The input's number of channels, which the shape of an NCHW4 tensor does not tell. By default every
    /// lane counts as a channel.
    pub fn channels(self, channels: usize) -> Self {
        Self(Blocks { channels: Some(channels), ..self.0 })
    }

    /// The shape of the output for an input of shape `input`.
    ///
    /// # Errors
    /// If the block is 0 or does not divide the height and the width, or the shape does not suit the
    /// layout and the channels.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output_dims(input).and_then(|dims| self.0.layout.shape(dims)).named("SpaceToDepth")
    }

    /// Moves the elements of `input` to `output`.
    ///
    /// # Errors
    /// Those of [`Self::output_shape`], or if `output` has another shape.
    pub fn run<'x, 'y, T: Element>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.run_any(cx, input.into().any(), output.into().any()).named("SpaceToDepth")
    }

    fn output_dims(&self, input: &[usize]) -> Result<[usize; 4]> {
        let (side, area) = (self.0.side, self.0.area()?);
        let [batch, channels, height, width] = self.0.input_dims(input)?;
        ensure!(
            height.is_multiple_of(side) && width.is_multiple_of(side),
            Shape,
            "the input's {height} by {width} pixels do not make whole blocks of {side} by {side}"
        );
        Ok([batch, channels.saturating_mul(area), height / side, width / side])
    }

    fn run_any(&self, cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        let dims = self.output_dims(input.shape())?;
        let channels = dims[1] / self.0.area()?;
        self.0.copy(output, dims, channels, |part, output| {
            copy(cx, part.of_wide(input)?, part.of_deep(output)?)
        })
    }
}
