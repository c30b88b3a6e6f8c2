//! Layer, RMS, group, instance and Lp normalisation.

mod call;

use std::fmt;

use call::Inputs;
use kernlet_kernels::norm::Statistic;

use super::Activation;
use crate::tensor::AnyRef;
use crate::{Context, Float, Layout, Result, TensorMut, TensorRef};

/// A normalisation: `activation((x - mean) / divisor * scale + bias)`.
///
/// | Made by | Measures | Subtracts the mean | Divisor | Scale and bias |
/// |---|---|---|---|---|
/// | [`layer`](Self::layer) | The last axes | Yes | `sqrt(variance + epsilon)` | As those axes |
/// | [`rms`](Self::rms) | The last axes | No | `sqrt(mean(x²) + epsilon)` | As those axes |
/// | [`group`](Self::group) | A group of an image's channels | Yes | `sqrt(variance + epsilon)` | `[channels]` |
/// | [`instance`](Self::instance) | One channel of an image | Yes | `sqrt(variance + epsilon)` | `[channels]` |
/// | [`l1`](Self::l1) | One axis | No | `max(sum(abs(x)), epsilon)` | As that axis |
/// | [`l2`](Self::l2) | One axis | No | `max(sqrt(sum(x²)), epsilon)` | As that axis |
///
/// It borrows its parameters and prepares nothing, so make one for each call if that is easier.
///
/// The variance is the population's. It keeps its accuracy where the mean is far larger than the
/// deviation, and over millions of elements. Squares are formed in `f32`, so their sum must stay within
/// its range. A NaN makes all that is measured with it NaN, and so does an infinity if the mean is
/// subtracted. The values depend neither on strides nor on the layout. The half types are computed in
/// `f32` and rounded once.
///
/// ```
/// use kernlet::{Context, Tensor, TensorRef, ops::Norm};
///
/// let tokens = TensorRef::new(&[1.0f32, 3.0, 10_000.0, 9_996.0], &[2, 2])?;
/// let norm = Norm::layer(1).epsilon(0.0).scale(&[1.0f32, 2.0]).bias(&[0.5f32, 0.0]);
/// let mut output = Tensor::zeros(&[2, 2])?;
/// norm.run(&mut Context::new(), tokens, &mut output)?;
/// assert_eq!(output.as_slice(), [-0.5, 2.0, 1.5, -2.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Norm<'a> {
    statistic: Statistic,
    extent: Extent,
    epsilon: f32,
    scale: Option<AnyRef<'a>>,
    bias: Option<AnyRef<'a>>,
    layout: Layout,
    activation: Activation,
}

/// The elements that are measured together.
#[derive(Clone, Copy, Debug)]
enum Extent {
    LastAxes(usize),
    Axis(usize),
    Groups(usize),
    Channel,
}

impl<'a> Norm<'a> {
    #[inline]
    fn new(statistic: Statistic, extent: Extent, epsilon: f32) -> Self {
        let (layout, activation) = Default::default();
        Self { statistic, extent, epsilon, scale: None, bias: None, layout, activation }
    }

    /// Layer normalisation over the last `axes` axes. For another axis, permute the views.
    #[inline]
    pub fn layer(axes: usize) -> Self {
        Self::new(Statistic::Deviation, Extent::LastAxes(axes), 1e-5)
    }

    /// Root-mean-square normalisation over the last `axes` axes.
    #[inline]
    pub fn rms(axes: usize) -> Self {
        Self::new(Statistic::RootMeanSquare, Extent::LastAxes(axes), 1e-5)
    }

    /// Group normalisation, which cuts the channels into `groups` equal ranges.
    #[inline]
    pub fn group(groups: usize) -> Self {
        Self::new(Statistic::Deviation, Extent::Groups(groups), 1e-5)
    }

    /// Instance normalisation: a group for each channel.
    #[inline]
    pub fn instance() -> Self {
        Self::new(Statistic::Deviation, Extent::Channel, 1e-5)
    }

    /// Division by the sum of magnitudes along `axis`. A divisor that is zero or subnormal gives 0.
    #[inline]
    pub fn l1(axis: usize) -> Self {
        Self::new(Statistic::L1, Extent::Axis(axis), 0.0)
    }

    /// Division by the Euclidean length along `axis`. A divisor of zero gives 0.
    #[inline]
    pub fn l2(axis: usize) -> Self {
        Self::new(Statistic::L2, Extent::Axis(axis), 0.0)
    }

    /// Keeps the divisor from zero. The default is 1e-5, but 0 for the L1 and L2 norms, as ONNX has none there.
    #[inline]
    pub fn epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }

    /// Multiplies the normalised values. It may have any float type, and broadcasts to the shape in the table.
    #[inline]
    pub fn scale<P: Float>(self, scale: impl Into<TensorRef<'a, P>>) -> Self {
        Self { scale: Some(scale.into().any()), ..self }
    }

    /// Is added after the scale. It may have any float type, and broadcasts to the shape in the table.
    #[inline]
    pub fn bias<P: Float>(self, bias: impl Into<TensorRef<'a, P>>) -> Self {
        Self { bias: Some(bias.into().any()), ..self }
    }

    /// Where a group or instance norm finds the channels: on axis 1 in NCHW, the default, or on the last
    /// axis in NHWC. Either may have any rank from 2. NCHW4 is refused. The other norms ignore this.
    #[inline]
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Is applied last.
    #[inline]
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Writes the norm of `input`.
    ///
    /// # Errors
    /// If the shapes differ or lack the axes that are measured, if the groups do not divide the channels,
    /// if the scale or the bias does not fit, if epsilon is negative or not finite, if the layout is NCHW4,
    /// or if scratch memory cannot be had.
    pub fn run<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, Inputs::One(input.into().any()), output.into().any())
    }

    /// [`run`](Self::run) that overwrites its input.
    ///
    /// # Errors
    /// Those of [`run`](Self::run).
    pub fn run_in_place<'y, T: Float>(
        &self,
        cx: &mut Context,
        tensor: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, Inputs::Output, tensor.into().any())
    }

    /// Writes the norm of `input + residual`, as a post-norm transformer needs it. The sum stays in `f32`.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), or if the residual has another shape.
    pub fn run_with_residual<'x, 'r, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        residual: impl Into<TensorRef<'r, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, Inputs::Sum(input.into().any(), residual.into().any()), output.into().any())
    }

    /// Adds `input` onto `residual` and writes the norm of that, as a pre-norm transformer needs it. The
    /// values are those of an addition in place followed by [`run`](Self::run).
    ///
    /// ```
    /// use kernlet::{Context, ops::Norm};
    ///
    /// let (mut stream, mut normed) = ([1.0f32, -3.0], [0.0; 2]);
    /// Norm::rms(1).epsilon(0.0).run_onto_residual(&mut Context::new(), &[1.0, 1.0], &mut stream, &mut normed)?;
    /// assert_eq!((stream, normed), ([2.0, -2.0], [1.0, -1.0]));
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`run_with_residual`](Self::run_with_residual).
    pub fn run_onto_residual<'x, 'r, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        residual: impl Into<TensorMut<'r, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.call(cx, Inputs::Onto(input.into().any(), residual.into().any()), output.into().any())
    }
}

impl fmt::Debug for Norm<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Norm")
            .field("statistic", &self.statistic)
            .field("extent", &self.extent)
            .field("epsilon", &self.epsilon)
            .field("scale", &self.scale.map(|scale| *scale.shape()))
            .field("bias", &self.bias.map(|bias| *bias.shape()))
            .field("layout", &self.layout)
            .field("activation", &self.activation)
            .finish()
    }
}
