//! Max, average and global pooling of bytes.

use kernlet_kernels::base::Clamp;
use kernlet_kernels::int8::{PoolCall, PoolPlan};
use kernlet_kernels::sliding::Pooling;

use super::quantization::{check_output_scale, check_scale, clamp_of};
use super::{Byte, Input, Output, QuantizedMut, QuantizedRef};
use crate::error::{Named, ensure};
use crate::ops::pool::Checked;
use crate::ops::{self, Activation, Padding};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Layout, Result, Shape};

/// An [`ops::Pool`] on bytes, with one or two spatial axes: see [`Pool1d`] and [`Pool2d`].
///
/// A maximum between equal quantisations only moves bytes. Any other, and an average's exact sum, is scaled in
/// `f32` and rounded once. A window of padding alone gives the type's lowest value for a maximum, and the zero
/// point for an average. Channels-last tensors are the fastest.
///
/// ```
/// use kernlet::ops::int8::{Pool1d, Quantization};
/// use kernlet::{Context, Tensor};
///
/// let pool = Pool1d::average([2]).stride([2]).build()?;
/// let signal = Tensor::from_slice(&[1u8, 2, 7, 9], &[1, 1, 4])?;
/// let mut pooled = Tensor::zeros(&pool.output_shape(signal.shape())?)?;
/// let (ones, halves) = (Quantization::new(1.0, 0), Quantization::new(0.5, 0));
/// pool.run(&mut Context::new(), ones.view(&signal), halves.view_mut(&mut pooled))?;
/// assert_eq!(pooled.as_slice(), [3, 16]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pool<const AXES: usize>(BytePool);

/// A [`Pool`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Layout::Nhwc`].
pub type Pool1d = Pool<1>;
/// A [`Pool`] on images.
pub type Pool2d = Pool<2>;

/// The settings of a [`Pool`]. Arrays hold a value for each spatial axis, with the width last.
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct PoolBuilder<const AXES: usize>(ops::PoolBuilder<AXES>);

impl<const AXES: usize> Pool<AXES> {
    const NAME: &str = ["int8::Pool1d", "int8::Pool2d"][AXES - 1];

    /// Starts a max pool with a `window` of those lengths.
    pub fn max(window: [usize; AXES]) -> PoolBuilder<AXES> {
        PoolBuilder(ops::Pool::max(window))
    }

    /// Starts an average pool with a `window` of those lengths.
    pub fn average(window: [usize; AXES]) -> PoolBuilder<AXES> {
        PoolBuilder(ops::Pool::average(window))
    }

    /// Starts a max pool whose window is the whole input.
    pub fn global_max() -> PoolBuilder<AXES> {
        PoolBuilder(ops::Pool::global_max())
    }

    /// Starts an average pool whose window is the whole input.
    pub fn global_average() -> PoolBuilder<AXES> {
        PoolBuilder(ops::Pool::global_average())
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout, or the window yields no output.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.pool.output_shape(input).named(Self::NAME)
    }

    /// `output = activation(pool(input))`, on the numbers that the bytes stand for.
    ///
    /// # Errors
    /// Those of [`output_shape`](Self::output_shape), if `output` has another shape, if a scale is negative or not
    /// finite, if the output's is 0, if a window has more than 2^23 inputs to average or spans more than 2^24, or
    /// if scratch cannot be had.
    pub fn run<T: Byte>(
        &self,
        cx: &mut Context,
        input: QuantizedRef<'_, T>,
        output: QuantizedMut<'_, T>,
    ) -> Result<()> {
        self.0.run(cx, input.into(), output.into()).named(Self::NAME)
    }
}

impl<const AXES: usize> PoolBuilder<AXES> {
    /// The distance between windows. The default is 1.
    pub fn stride(self, stride: [usize; AXES]) -> Self {
        Self(self.0.stride(stride))
    }

    /// The distance between a window's taps. The default is 1.
    pub fn dilation(self, dilation: [usize; AXES]) -> Self {
        Self(self.0.dilation(dilation))
    }

    /// The padding around the input, which never wins a maximum. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self(self.0.padding(padding))
    }

    /// Rounds the output's size up, as [`ops::PoolBuilder::ceil_mode`] does. The default is `false`.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self(self.0.ceil_mode(ceil_mode))
    }

    /// Whether an average counts padding as the input's zero point. The default is `false`.
    pub fn count_padding(self, count_padding: bool) -> Self {
        Self(self.0.count_padding(count_padding))
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(self, layout: Layout) -> Self {
        Self(self.0.layout(layout))
    }

    /// A clamp, such as ReLU, for each result. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self(self.0.activation(activation))
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Those of [`ops::PoolBuilder::build`], or if the activation is not a clamp.
    pub fn build(self) -> Result<Pool<AXES>> {
        self.0.checked().and_then(BytePool::new).map(Pool).named(Pool::<AXES>::NAME)
    }
}

/// The same settings for bytes.
impl<const AXES: usize> From<ops::PoolBuilder<AXES>> for PoolBuilder<AXES> {
    fn from(builder: ops::PoolBuilder<AXES>) -> Self {
        Self(builder)
    }
}

/// A pool with its number of axes erased.
#[derive(Clone, Debug)]
struct BytePool {
    pool: Checked,
    clamp: Clamp,
}

impl BytePool {
    fn new(pool: Checked) -> Result<Self> {
        Ok(Self { clamp: clamp_of(pool.activation)?, pool })
    }

    fn run(&self, cx: &mut Context, input: Input<'_>, output: Output<'_>) -> Result<()> {
        let quantizations = [input.quantization, output.quantization];
        check_scale("input", input.quantization.scale)?;
        check_output_scale(output.quantization.scale)?;
        let (input, output, placement) = self.pool.operands(input.tensor, output.tensor)?;
        if output.is_empty() {
            return Ok(());
        }
        let (input, mut output) = (input.into_images(), output.into_images());
        let (pooling, window, [height, width, _]) =
            (self.pool.pooling(&placement), placement.window, input.size());
        let taps = [window.y.size.min(height), window.x.size.min(width)];
        ensure!(
            window.y.is_in_range(output.size()[0]) && window.x.is_in_range(output.size()[1]),
            TooLarge,
            "an input of {height} by {width} is too long for this window"
        );
        ensure!(
            pooling == Pooling::Max || taps[0].saturating_mul(taps[1]) <= PoolPlan::LONGEST_SUM,
            TooLarge,
            "an average of {taps:?} inputs could overflow its sum: the limit is {} in all",
            PoolPlan::LONGEST_SUM
        );

        let images = [input.get(0), output.get(0)];
        let call = PoolCall { pooling, window, images, quantizations, clamp: self.clamp };
        let plan = PoolPlan::new(cx.kernel_target(), &call);
        cx.record(Selected::Int8Pool(plan.kernel()));
        let split = Split::new(cx, &output, plan.grain(), |size| plan.cycles(size));
        split.run(cx, &mut output, plan.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            plan.run(input.get(block.image), output, origin, scratch);
        })
    }
}
