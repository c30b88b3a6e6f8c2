//! Max, average and global pooling.

use kernlet_kernels as kernels;
use kernlet_kernels::base::Addend;
use kernlet_kernels::sliding::{ChannelwiseCall, PoolPlan, Pooling};
use kernlet_kernels::stage::ChannelwiseTask;

use super::window::{Placement, WindowSpec};
use super::{Activation, Padding};
use crate::error::{Named, ensure};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Images, ImagesMut};
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A pool: each output is the maximum or the average of a window on one channel.
///
/// It is immutable, so any number of threads can run it, on inputs of any size and element type.
/// NaN propagates. A window of padding alone gives -inf for a maximum and 0 for an average. For a
/// 1-D pool use a height of 1. In NCHW4 the spare lanes are pooled like channels.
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
pub struct Pool2d {
    settings: Pool2dBuilder,
    activation: kernels::base::Activation,
}

/// The settings of a [`Pool2d`]. Pairs hold the vertical value, then the horizontal one.
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct Pool2dBuilder {
    kind: Kind,
    global: bool,
    spec: WindowSpec,
    count_padding: bool,
    layout: Layout,
    activation: Activation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Max,
    Average,
}

impl Pool2d {
    /// Starts a max pool with a `window` of that height and width.
    pub fn max(window: [usize; 2]) -> Pool2dBuilder {
        Pool2dBuilder::new(Kind::Max, Some(window))
    }

    /// Starts an average pool with a `window` of that height and width.
    pub fn average(window: [usize; 2]) -> Pool2dBuilder {
        Pool2dBuilder::new(Kind::Average, Some(window))
    }

    /// Starts a max pool whose window is the whole image.
    pub fn global_max() -> Pool2dBuilder {
        Pool2dBuilder::new(Kind::Max, None)
    }

    /// Starts an average pool whose window is the whole image.
    pub fn global_average() -> Pool2dBuilder {
        Pool2dBuilder::new(Kind::Average, None)
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the shape does not fit the layout, or the window yields no output.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.place(input).and_then(|([_, output], _)| self.settings.layout.shape(output)).named("Pool2d")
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
        self.pool(cx, input.into().any(), output.into().any()).named("Pool2d")
    }

    /// The batch, channels, height and width of the input and of the output, and the window.
    fn place(&self, input: &[usize]) -> Result<([[usize; 4]; 2], Placement)> {
        let Pool2dBuilder { global, mut spec, layout, .. } = self.settings;
        let dims @ [batch, channels, height, width] = layout.dims("input", input)?;
        if global {
            ensure!(height > 0 && width > 0, Shape, "input of shape {input:?} has no pixels as {layout}");
            spec = WindowSpec::new([height, width]);
        }
        let placement = spec.place([height, width])?;
        Ok(([dims, [batch, channels, placement.output[0], placement.output[1]]], placement))
    }

    fn pool(&self, cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        let Pool2dBuilder { kind, count_padding, layout, .. } = self.settings;
        let ([input_dims, output_dims], placement) = self.place(input.shape())?;
        let input = Images::new("input", input, layout, input_dims)?;
        let mut output = ImagesMut::new("output", output, layout, output_dims)?;
        if output.is_empty() {
            return Ok(());
        }
        let Placement { window, padding_after: [bottom, right], .. } = placement;
        let padding = [window.y.start.unsigned_abs(), window.x.start.unsigned_abs(), bottom, right];
        let pooling = match kind {
            Kind::Max => Pooling::Max,
            Kind::Average => {
                Pooling::Average { counted_padding: if count_padding { padding } else { [0; 4] } }
            }
        };
        let images = [input.get(0), output.get(0)];
        let (layout, activation) = (layout.arrangement(), self.activation);
        let call = ChannelwiseCall { window, layout, images, has_addend: false, fusion: activation.into() };
        let plan = PoolPlan::new(cx.kernel_target(), pooling, &call);
        cx.record(Selected::Pool(plan.kernel()));
        let split = Split::new(cx, &output, ChannelwiseCall::GRAIN, |size| plan.cycles(size));
        split.run(cx, &mut output, plan.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            plan.run(
                ChannelwiseTask { input: input.get(block.image), addend: Addend::None, output, origin },
                scratch,
            );
        })
    }
}

impl Pool2dBuilder {
    fn new(kind: Kind, window: Option<[usize; 2]>) -> Self {
        Self {
            kind,
            global: window.is_none(),
            spec: WindowSpec::new(window.unwrap_or([1, 1])),
            count_padding: false,
            layout: Layout::default(),
            activation: Activation::none(),
        }
    }

    /// The distance between windows. The default is `[1, 1]`, as in ONNX and unlike PyTorch.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { spec: WindowSpec { stride, ..self.spec }, ..self }
    }

    /// The distance between a window's taps. The default is `[1, 1]`.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { spec: WindowSpec { dilation, ..self.spec }, ..self }
    }

    /// The padding around the input, which never wins a maximum. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { spec: WindowSpec { padding, ..self.spec }, ..self }
    }

    /// Rounds the output's size up, so that a last window may overhang the padding if it starts
    /// before the input ends. The overhang never counts in a divisor. The default is `false`.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { spec: WindowSpec { ceil_mode, ..self.spec }, ..self }
    }

    /// Whether an average counts padding as zeros. The default is `false`, as in ONNX and unlike
    /// PyTorch. A maximum ignores it.
    pub fn count_padding(self, count_padding: bool) -> Self {
        Self { count_padding, ..self }
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The function applied to each result. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// If the window, a stride or a dilation is zero, if a stride, a padding or the dilated window is
    /// above 2^24, if a global pool has padding or a dilation, or if a clamp has a NaN bound.
    pub fn build(self) -> Result<Pool2d> {
        self.prepare().named("Pool2d")
    }

    fn prepare(self) -> Result<Pool2d> {
        self.spec.validate()?;
        let WindowSpec { padding, dilation, .. } = self.spec;
        ensure!(
            !self.global || padding == Padding::none() && dilation == [1, 1],
            Argument,
            "a global pool takes no padding or dilation, but has {padding:?} and dilation {dilation:?}"
        );
        Ok(Pool2d { activation: self.activation.checked()?, settings: self })
    }
}
