//! Checking a call of [`Norm`], and describing its axes to the kernels.

use std::array;
use std::cmp::Reverse;
use std::ops::Range;

use kernlet_kernels::norm::{Axes, Axis, NormCall, NormPlan, Operand, Residual};

use super::{Extent, Norm};
use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, MAX_RANK, Shape};
use crate::{Context, Layout, Result};

const CYCLES_PER_ELEMENT: f32 = 0.45;

/// What is normalised.
pub(super) enum Inputs<'a> {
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
    pub(super) fn call(&self, cx: &mut Context, inputs: Inputs<'_>, output: AnyMut<'_>) -> Result<()> {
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
        let ([y, x, r], epsilon) = (tensors, self.epsilon);
        let (to, shape, added) = (y.shape(), x.shape(), r.shape());
        ensure!(to.equals(shape), Shape, "the output has shape {to:?}, but the input has {shape:?}");
        ensure!(added.equals(shape), Shape, "the residual has shape {added:?}, but the input has {shape:?}");
        ensure!(
            (0.0..f32::INFINITY).contains(&epsilon),
            Argument,
            "epsilon is {epsilon}, but must be finite and not negative"
        );
        let (activation, Roles { along, channels }) = (self.activation.checked()?, self.roles(shape)?);
        let varying = channels.map_or(along.clone(), |(axis, _)| axis..axis + 1);
        let (scale, bias) = (self.scale.as_ref(), self.bias.as_ref());
        check_parameter("scale", scale, shape, &varying)?;
        check_parameter("bias", bias, shape, &varying)?;
        if shape.elements() == 0 {
            return Ok(());
        }

        let axis = |index: usize| {
            let stride = |parameter: Option<&AnyRef<'_>>| match parameter {
                Some(view) if varying.contains(&index) => {
                    view.broadcast_stride(index - varying.start, varying.len())
                }
                _ => 0,
            };
            let strides =
                [y.strides()[index], x.strides()[index], r.strides()[index], stride(scale), stride(bias)];
            Axis { len: shape[index], strides }
        };
        let operand = |view: &AnyRef<'_>| Operand { first: view.first(), dtype: view.dtype() };
        let mut call = NormCall {
            statistic: self.statistic,
            epsilon,
            activation,
            residual,
            tensors: [operand(y), operand(x), operand(r)],
            parameters: [scale.map(operand), bias.map(operand)],
            across: Axes::NONE,
            channels: channels.map(|(index, group)| (axis(index), group)),
            along: Axes::NONE,
        };
        along.clone().for_each(|index| call.along.push(axis(index)));
        let mut order: [usize; MAX_RANK] = array::from_fn(|index| index);
        let order = &mut order[..shape.len()];
        if !y.is_contiguous() {
            order.sort_unstable_by_key(|&index| Reverse(y.strides()[index].abs()));
        }
        for index in order.iter().filter(|index| !along.contains(index) && !varying.contains(index)) {
            call.across.push(axis(*index));
        }

        let workers = workers_for(shape.elements() as f32 * CYCLES_PER_ELEMENT, cx.threads());
        let plan = NormPlan::new(cx.kernel_target(), &mut call, workers);
        cx.record(Selected::Norm(plan.kernel()));
        cx.for_each_range(workers, plan.tiles(), plan.scratch_bytes(), |tiles, scratch| {
            // SAFETY: the axes are those of the views, and each task has tiles of its own.
            unsafe { plan.run(tiles, scratch) }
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

/// Requires that the scale or the bias broadcasts to the axes `varying` of an input of `shape`.
#[inline]
fn check_parameter(
    name: &str,
    parameter: Option<&AnyRef<'_>>,
    shape: &Shape,
    varying: &Range<usize>,
) -> Result<()> {
    let Some(own) = parameter.map(|view| view.shape()) else { return Ok(()) };
    let wanted = &shape[varying.clone()];
    ensure!(
        *own == *wanted || own.broadcasts_to(&Shape::of_checked(wanted)),
        Shape,
        "the {name} has shape {own:?}, but an input of {shape:?} needs one that broadcasts to {wanted:?}"
    );
    Ok(())
}
