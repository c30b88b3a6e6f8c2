//! Layer, RMS, group, instance and Lp normalisation.

use std::cmp::Reverse;
use std::ops::Range;
use std::{array, fmt};

use kernlet_kernels::norm::{Axes, Axis, NormCall, NormPlan, Operand, Residual, Statistic};

use super::Activation;
use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, MAX_RANK, Shape};
use crate::{Context, Float, Layout, Result, TensorMut, TensorRef};

const CYCLES_PER_ELEMENT: f32 = 0.35;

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

/// What is normalised.
enum Inputs<'a> {
    Output,
    One(AnyRef<'a>),
    Sum(AnyRef<'a>, AnyRef<'a>),
    Onto(AnyRef<'a>, AnyMut<'a>),
}

/// The parts that a tensor's axes play.
struct Roles {
    along: Range<usize>,
    /// The axis of the channels, and the number in a group.
    channels: Option<(usize, usize)>,
}

impl Norm<'_> {
    fn call(&self, cx: &mut Context, inputs: Inputs<'_>, output: AnyMut<'_>) -> Result<()> {
        let output = &output.view();
        let (tensors, residual) = match &inputs {
            Inputs::Output => ([output; 3], Residual::None),
            Inputs::One(input) => ([output, input, input], Residual::None),
            Inputs::Sum(input, residual) => ([output, input, residual], Residual::Added),
            Inputs::Onto(input, residual) => ([output, input, &residual.view()], Residual::Updated),
        };
        // SAFETY: what is written came as exclusive views, which last until this returns.
        unsafe { self.normalize(cx, tensors, residual) }.named("Norm")
    }

    /// # Safety
    /// `tensors` are the output, the input and the residual. The first, and a residual that is updated,
    /// are borrowed exclusively, but that the input may be the output if there is no residual.
    #[inline]
    unsafe fn normalize(
        &self,
        cx: &mut Context,
        tensors: [&AnyRef<'_>; 3],
        residual: Residual,
    ) -> Result<()> {
        let ([to, shape, added], epsilon) = (tensors.map(|tensor| tensor.shape()), self.epsilon);
        ensure!(to.equals(shape), Shape, "the output has shape {to:?}, but the input has {shape:?}");
        ensure!(added.equals(shape), Shape, "the residual has shape {added:?}, but the input has {shape:?}");
        ensure!(
            (0.0..f32::INFINITY).contains(&epsilon),
            Argument,
            "epsilon is {epsilon}, but must be finite and not negative"
        );
        let (activation, Roles { along, channels }) = (self.activation.checked()?, self.roles(shape)?);
        let varying = channels.map_or(along.clone(), |(axis, _)| axis..axis + 1);
        let (parameters, wanted) =
            ([self.scale.as_ref(), self.bias.as_ref()], Shape::of_checked(&shape[varying.clone()]));
        for (name, parameter) in ["scale", "bias"].into_iter().zip(parameters) {
            let own = parameter.map_or(&wanted, |parameter| parameter.shape());
            ensure!(
                own.broadcasts_to(&wanted),
                Shape,
                "the {name} has shape {own:?}, but an input of {shape:?} needs one that broadcasts to {wanted:?}"
            );
        }
        if shape.elements() == 0 {
            return Ok(());
        }

        let axis = |index: usize| {
            let [y, x, r] = tensors.map(|tensor| tensor.strides()[index]);
            let [scale, bias] = parameters.map(|parameter| match parameter {
                Some(view) if varying.contains(&index) => {
                    view.broadcast_stride(index - varying.start, varying.len())
                }
                _ => 0,
            });
            Axis { len: shape[index], strides: [y, x, r, scale, bias] }
        };
        let operand = |view: &AnyRef<'_>| Operand { first: view.first(), dtype: view.dtype() };
        let mut call = NormCall {
            statistic: self.statistic,
            epsilon,
            activation,
            residual,
            tensors: tensors.map(operand),
            parameters: parameters.map(|parameter| parameter.map(operand)),
            across: Axes::NONE,
            channels: channels.map(|(index, group)| (axis(index), group)),
            along: Axes::NONE,
        };
        along.clone().for_each(|index| call.along.push(axis(index)));
        let mut order: [usize; MAX_RANK] = array::from_fn(|index| index);
        let order = &mut order[..shape.len()];
        if !tensors[0].is_contiguous() {
            order.sort_unstable_by_key(|&index| Reverse(tensors[0].strides()[index].abs()));
        }
        for index in order.iter().filter(|index| !along.contains(index) && !varying.contains(index)) {
            call.across.push(axis(*index));
        }

        let workers = workers_for(shape.elements() as f32 * CYCLES_PER_ELEMENT, cx.threads());
        let plan = NormPlan::new(cx.kernel_target(), &mut call, workers);
        cx.record(Selected::Norm(plan.kernel()));
        let (tiles, each) = (plan.tiles(), plan.tiles().div_ceil(workers));
        cx.for_each(workers, tiles.div_ceil(each), plan.scratch_bytes(), |task, scratch| {
            // SAFETY: the axes are those of the views, and each task has tiles of its own.
            unsafe { plan.run(task * each..tiles.min((task + 1) * each), scratch) }
        })
    }

    #[inline]
    fn roles(&self, shape: &Shape) -> Result<Roles> {
        let rank = shape.len();
        let groups = match self.extent {
            Extent::LastAxes(axes) => {
                ensure!(axes > 0, Argument, "the number of axes to normalise is 0");
                ensure!(
                    axes <= rank,
                    Shape,
                    "the input has shape {shape:?}, which lacks {axes} axes to normalise"
                );
                return Ok(Roles { along: rank - axes..rank, channels: None });
            }
            Extent::Axis(axis) => {
                ensure!(axis < rank, Shape, "the input has shape {shape:?}, which has no axis {axis}");
                return Ok(Roles { along: axis..axis + 1, channels: None });
            }
            Extent::Groups(groups) => Some(groups),
            Extent::Channel => None,
        };
        ensure!(self.layout != Layout::Nchw4, Argument, "the layout is NCHW4, but must be NCHW or NHWC");
        ensure!(
            rank >= 2,
            Shape,
            "the input has shape {shape:?}, but needs axes for a batch and for channels"
        );
        let (axis, along) = if self.layout == Layout::Nchw { (1, 2..rank) } else { (rank - 1, 1..rank - 1) };
        let channels = shape[axis];
        let Some(groups) = groups else { return Ok(Roles { along, channels: Some((axis, 1)) }) };
        ensure!(groups > 0, Argument, "the number of groups is 0");
        ensure!(
            channels.is_multiple_of(groups),
            Shape,
            "{groups} groups do not divide the {channels} channels of an {} input of {shape:?}",
            self.layout
        );
        Ok(Roles { along, channels: Some((axis, channels / groups)) })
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
