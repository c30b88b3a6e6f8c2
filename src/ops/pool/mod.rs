//! Max, average and global pooling along one, two or three axes.

mod run;
mod volume;

pub(crate) use self::run::Checked;
use self::run::{Kind, Settings};
use super::window::WindowSpec;
use super::{Activation, Padding};
use crate::error::Named;
use crate::tensor::with_three_axes;
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A pool: each output is the maximum or the average of a window on one channel.
///
/// It has one, two or three spatial axes: see [`Pool1d`], [`Pool2d`] and [`Pool3d`].
/// It is immutable, so any number of threads can run it, on inputs of any size and element type.
/// NaN propagates. A window of padding alone gives -inf for a maximum and 0 for an average.
/// In NCHW4 the spare lanes are pooled like channels.
///
/// ```
/// use kernlet::ops::Pool2d;
/// use kernlet::{Context, Tensor};
///
/// let pool = Pool2d::max([2, 2]).stride([2, 2]).build()?;
/// let image = Tensor::from_slice(&[1.0f32, 2.0, 5.0, 6.0, 3.0, 4.0, 8.0, 7.0], &[1, 1, 2, 4])?;
/// let mut pooled = Tensor::zeros(&pool.output_shape(image.shape())?)?;
/// pool.run(&mut Context::new(), &image, &mut pooled)?;
/// assert_eq!(pooled.as_slice(), [4.0, 8.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pool<const AXES: usize>(Checked);

/// A [`Pool`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Layout::Nhwc`].
pub type Pool1d = Pool<1>;
/// A [`Pool`] on images.
pub type Pool2d = Pool<2>;
/// A [`Pool`] on volumes or clips, which have a depth before their height and width.
pub type Pool3d = Pool<3>;

/// The settings of a [`Pool`]. Arrays hold a value for each spatial axis, with the width last.
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct PoolBuilder<const AXES: usize>(Settings);

/// The settings of a [`Pool2d`].
pub type Pool2dBuilder = PoolBuilder<2>;

impl<const AXES: usize> Pool<AXES> {
    const NAME: &str = ["Pool1d", "Pool2d", "Pool3d"][AXES - 1];

    /// Starts a max pool with a `window` of those lengths.
    pub fn max(window: [usize; AXES]) -> PoolBuilder<AXES> {
        PoolBuilder::new(Kind::Max, Some(window))
    }

    /// Starts an average pool with a `window` of those lengths.
    pub fn average(window: [usize; AXES]) -> PoolBuilder<AXES> {
        PoolBuilder::new(Kind::Average, Some(window))
    }

    /// Starts a max pool whose window is the whole input.
    pub fn global_max() -> PoolBuilder<AXES> {
        PoolBuilder::new(Kind::Max, None)
    }

    /// Starts an average pool whose window is the whole input.
    pub fn global_average() -> PoolBuilder<AXES> {
        PoolBuilder::new(Kind::Average, None)
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout, or the window yields no output.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.output_shape(input).named(Self::NAME)
    }

    /// `output = activation(pool(input))`.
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
        self.0.run(cx, input.into().any(), output.into().any()).named(Self::NAME)
    }
}

impl<const AXES: usize> PoolBuilder<AXES> {
    fn new(kind: Kind, window: Option<[usize; AXES]>) -> Self {
        Self(Settings {
            kind,
            global: window.is_none(),
            spec: WindowSpec::new(window.unwrap_or([1; AXES])),
            count_padding: false,
            layout: Layout::default(),
            activation: Activation::none(),
        })
    }

    /// The distance between windows. The default is 1, as in ONNX and unlike PyTorch.
    pub fn stride(mut self, stride: [usize; AXES]) -> Self {
        self.0.spec.stride = with_three_axes(stride, 1);
        self
    }

    /// The distance between a window's taps. The default is 1.
    pub fn dilation(mut self, dilation: [usize; AXES]) -> Self {
        self.0.spec.dilation = with_three_axes(dilation, 1);
        self
    }

    /// The padding around the input, which never wins a maximum. The default is none.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.0.spec.padding = padding;
        self
    }

    /// Rounds the output's size up, so that a last window may overhang the padding if it starts
    /// before the input ends. The overhang never counts in a divisor. The default is `false`.
    pub fn ceil_mode(mut self, ceil_mode: bool) -> Self {
        self.0.spec.ceil_mode = ceil_mode;
        self
    }

    /// Whether an average counts padding as zeros. The default is `false`, as in ONNX and unlike
    /// PyTorch. A maximum ignores it.
    pub fn count_padding(mut self, count_padding: bool) -> Self {
        self.0.count_padding = count_padding;
        self
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.0.layout = layout;
        self
    }

    /// The function applied to each result. The default is none.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.0.activation = activation;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If the window, a stride or a dilation is zero, if a stride, a padding or the dilated window is
    /// above 2^24, if the padding is for other axes, if a global pool has padding or a dilation, or if a
    /// clamp has a NaN bound.
    pub fn build(self) -> Result<Pool<AXES>> {
        self.checked().map(Pool).named(Pool::<AXES>::NAME)
    }

    pub(crate) fn checked(self) -> Result<Checked> {
        self.0.checked()
    }
}
