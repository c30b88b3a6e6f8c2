//! Two-dimensional convolution.

mod batch_norm;
mod builder;
mod call;
mod channel_values;
mod dense;
mod depthwise;
mod hint;

use std::fmt;

pub use batch_norm::{BatchNorm, fold_batch_norm};
pub use builder::Conv2dBuilder;
pub(crate) use builder::check_smallest_weight;
pub(crate) use channel_values::{OutputScaling, is_vector_of};
use kernlet_kernels::base::{Activation, Addend, Fusion};

use self::call::Convolution;
use self::dense::Dense;
use self::depthwise::Depthwise;
use self::hint::WeightsHint;
use super::window::{Placement, WindowSpec};
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef, Images, ImagesMut};
use crate::{Context, Error, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A convolution with packed weights: `output = activation(conv(input) + bias + residual)`.
///
/// It can also [activate its input](Conv2dBuilder::input_activation) first, and
/// [scale](Conv2dBuilder::output_scale) and [shift](Conv2dBuilder::output_shift) its output last.
///
/// It is immutable, so any number of threads can run it, on inputs of any size and element type.
/// Sums are accumulated in `f32` and rounded once. For a 1-D convolution use a height of 1.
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
/// built [`direct_only`](Conv2dBuilder::direct_only). It computes a 3x3 window in patches of 4x4 outputs,
/// up to three times as fast. Along one axis it serves any window of several taps, at any dilation or at
/// stride 2, in tiles of four outputs and up to twice as fast. That has a price:
///
/// - A NaN or an infinity spreads over the outputs of each patch or tile that reads it.
/// - The packed weights are up to four times as large. A layer without an
///   [`input_size_hint`](Conv2dBuilder::input_size_hint) also keeps its plain weights, for inputs too
///   small to fill the tiles.
/// - An output's error scales with `Σ|w| * max|x|`, over its filter and the inputs of its patch or tile, so
///   a small output beside large inputs has fewer correct digits. With `c` input channels in a group it is
///   below `1e-5 * (c + 24)` of that. Only channels that round alike, such as copies of one plane, come
///   near the bound. On unrelated channels the error stays below `1e-5` of it.
#[derive(Clone)]
pub struct Conv2d {
    algorithm: Algorithm,
    in_channels: usize,
    out_channels: usize,
    groups: usize,
    spec: WindowSpec,
    input_layout: Layout,
    output_layout: Layout,
    input_activation: Activation,
    activation: Activation,
    scaling: Option<OutputScaling>,
}

#[derive(Clone)]
enum Algorithm {
    Dense(Dense),
    Depthwise(Depthwise),
}

impl Conv2d {
    /// Starts a convolution with `weights` of shape `[out_channels, in_channels / groups, height,
    /// width]`, as in PyTorch and ONNX, whatever the layout of the images. They may have any element
    /// type and any strides, and must be finite.
    pub fn builder<'a, W: Float>(weights: impl Into<TensorRef<'a, W>>) -> Conv2dBuilder<'a> {
        Conv2dBuilder::new(weights.into().any())
    }

    /// Whether the layer runs with [Winograd's algorithm](Self#winograd). Without a size hint, it does so
    /// only on the inputs where that is faster.
    pub fn uses_winograd(&self) -> bool {
        matches!(&self.algorithm, Algorithm::Dense(dense) if dense.is_winograd())
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout or the weights, or the window yields no output.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        let shape = self.place(input).and_then(|([batch, ..], Placement { output: [height, width], .. })| {
            self.output_layout.shape([batch, self.out_channels, height, width])
        });
        shape.named("Conv2d")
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
        self.convolve(cx, input.into().any(), Addend::None, output.into().any()).named("Conv2d")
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
        self.convolve(cx, input.into().any(), residual, output.into().any()).named("Conv2d")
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
        self.convolve(cx, input.into().any(), Addend::Output, output.into().any()).named("Conv2d")
    }

    /// The input's batch, channels, height and width, and the window on it.
    fn place(&self, input: &[usize]) -> Result<([usize; 4], Placement)> {
        let (layout, expected) = (self.input_layout, self.in_channels);
        let [batch, channels, height, width] = layout.dims("input", input)?;
        ensure!(
            channels == layout.stored_channels(expected),
            Shape,
            "input of shape {input:?} has {channels} channels as {layout}, but the weights take {expected}{}",
            self.hint().with_inputs(layout, channels)
        );
        let placement = self.spec.place([height, width]);
        let placement = placement.map_err(|error| self.hint().with_inputs(layout, channels).after(error))?;
        Ok(([batch, expected, height, width], placement))
    }

    #[cold]
    fn hint(&self) -> WeightsHint {
        let [height, width] = self.spec.size;
        WeightsHint::new([self.out_channels, self.in_channels / self.groups, height, width], self.groups)
    }

    /// Adds a hint to the `error` about an output of `shape`, if the weights could have its channels.
    #[cold]
    fn explain_output(&self, error: Error, shape: &[usize]) -> Error {
        let Ok([_, channels, ..]) = self.output_layout.dims("output", shape) else { return error };
        let inputs = self.input_layout.stored_channels(self.in_channels);
        self.hint()
            .with_inputs(self.input_layout, inputs)
            .with_outputs(self.output_layout, channels)
            .after(error)
    }

    fn convolve(
        &self,
        cx: &mut Context,
        input: AnyRef<'_>,
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let (input_dims, Placement { window, output: [height, width], .. }) = self.place(input.shape())?;
        let output_dims = [input_dims[0], self.out_channels, height, width];
        let input = Images::new("input", input, self.input_layout, input_dims)?;
        let shape = *output.shape();
        let mut output = ImagesMut::new("output", output, self.output_layout, output_dims)
            .map_err(|error| self.explain_output(error, &shape))?;
        let addend = match addend {
            Addend::None => Addend::None,
            Addend::Output => Addend::Output,
            Addend::Tensor(tensor) => {
                Addend::Tensor(Images::new("residual", tensor, self.output_layout, output_dims)?)
            }
        };
        if output.is_empty() {
            return Ok(());
        }
        let Self { input_activation, activation, .. } = *self;
        let fusion = Fusion {
            input_activation,
            activation,
            scale_shift: self.scaling.as_ref().map(OutputScaling::values),
        };
        let call = Convolution { input, output: &mut output, window, addend, fusion };
        match &self.algorithm {
            Algorithm::Dense(dense) => dense.run(cx, call)?,
            Algorithm::Depthwise(depthwise) => depthwise.run(cx, call)?,
        }
        output.clear_spare_lanes();
        Ok(())
    }
}

impl fmt::Debug for Conv2d {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conv2d")
            .field("in_channels", &self.in_channels)
            .field("out_channels", &self.out_channels)
            .field("window", &self.spec)
            .field("layouts", &[self.input_layout, self.output_layout])
            .field("input_activation", &self.input_activation)
            .field("activation", &self.activation)
            .field("scaled", &self.scaling.is_some())
            .field("winograd", &self.uses_winograd())
            .finish_non_exhaustive()
    }
}
