//! Pools that are given the size of their output.

use kernlet_kernels::resize::Combination;

use super::run::{Extent, Method, Settings};
use crate::error::Named;
use crate::ops::Pool;
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A pool whose output has a fixed size, whatever that of the input, as in PyTorch.
///
/// Along an axis of `n` inputs and `m` outputs, output `i` covers the inputs from `floor(i * n / m)` up to,
/// and without, `ceil((i + 1) * n / m)`. Windows may overlap, and `m` may exceed `n`.
///
/// It has one or two spatial axes: see [`AdaptivePool1d`] and [`AdaptivePool2d`]. It is immutable, so any
/// number of threads can run it, on inputs of any size and element type. NaN propagates. In NCHW4 the spare
/// lanes are pooled like channels.
///
/// ```
/// use kernlet::ops::AdaptivePool1d;
/// use kernlet::{Context, Tensor};
///
/// let pool = AdaptivePool1d::max([2]).build()?;
/// let signal = Tensor::from_slice(&[1.0f32, 2.0, 4.0, 3.0, 5.0], &[1, 1, 5])?;
/// let mut pooled = Tensor::zeros(&pool.output_shape(signal.shape())?)?;
/// pool.run(&mut Context::new(), &signal, &mut pooled)?;
/// assert_eq!(pooled.as_slice(), [4.0, 5.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AdaptivePool<const AXES: usize> {
    settings: Settings,
    combination: Combination,
    /// What serves a single output.
    global: Option<Pool<AXES>>,
}

/// An [`AdaptivePool`] on signals: `[batch, channels, width]`, or `[batch, width, channels]` as [`Layout::Nhwc`].
pub type AdaptivePool1d = AdaptivePool<1>;
/// An [`AdaptivePool`] on images.
pub type AdaptivePool2d = AdaptivePool<2>;

/// The settings of an [`AdaptivePool`].
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct AdaptivePoolBuilder<const AXES: usize> {
    size: [usize; AXES],
    combination: Combination,
    layout: Layout,
}

impl<const AXES: usize> AdaptivePool<AXES> {
    const NAME: &str = ["AdaptivePool1d", "AdaptivePool2d"][AXES - 1];

    /// Starts an average pool whose output has those lengths, with the width last.
    pub fn average(size: [usize; AXES]) -> AdaptivePoolBuilder<AXES> {
        AdaptivePoolBuilder { size, combination: Combination::Sum, layout: Layout::default() }
    }

    /// Starts a max pool whose output has those lengths, with the width last.
    pub fn max(size: [usize; AXES]) -> AdaptivePoolBuilder<AXES> {
        AdaptivePoolBuilder { size, combination: Combination::Max, layout: Layout::default() }
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout, if an axis is empty in the input and not in the output, or if
    /// the output is too large for a [`Shape`].
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.settings.output_shape(input).named(Self::NAME)
    }

    /// `output = pool(input)`.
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
        let (input, output) = (input.into(), output.into());
        let outcome = match &self.global {
            // A wrong shape takes the other way, to be refused in this operator's words.
            Some(pool) if *self.output_shape(input.shape())? == *output.shape() => {
                pool.run(cx, input, output)
            }
            _ => self.settings.run(cx, self.combination, input.any(), output.any()),
        };
        outcome.named(Self::NAME)
    }
}

impl<const AXES: usize> AdaptivePoolBuilder<AXES> {
    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// Makes the operator, which allocates nothing.
    ///
    /// # Errors
    /// None with the present settings. A size is checked against each input.
    pub fn build(self) -> Result<AdaptivePool<AXES>> {
        let Self { size, combination, layout } = self;
        let settings = Settings::new(&size.map(Extent::Size), Method::AdaptivePool, layout);
        let global =
            if combination == Combination::Max { Pool::global_max() } else { Pool::global_average() };
        let global = (size == [1; AXES]).then(|| global.layout(layout).build()).transpose()?;
        Ok(AdaptivePool { settings: settings.named(AdaptivePool::<AXES>::NAME)?, combination, global })
    }
}
