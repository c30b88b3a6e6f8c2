//! Softmax and its logarithm, along an axis.

use kernlet_kernels::reduce::{SoftmaxForm, SoftmaxPlan};

use crate::error::{Named, ensure};
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Walk};
use crate::{Context, Float, Result, TensorMut, TensorRef};

const CYCLES_PER_ELEMENT: f32 = 0.8;

/// Writes `exp(x - max) / sum(exp(x - max))`, with the maximum and the sum taken along `axis`.
///
/// A line that holds NaN or +inf, or nothing but -inf, becomes NaN. The values do not depend on
/// how the tensors lie in memory. The half types are computed in `f32` and rounded once.
///
/// ```
/// use kernlet::{Context, Tensor, TensorRef, ops};
///
/// let logits = TensorRef::new(&[3.0f32, 3.0, 0.0, f32::NEG_INFINITY], &[2, 2])?;
/// let mut probabilities = Tensor::zeros(&[2, 2])?;
/// ops::softmax(&mut Context::new(), logits, &mut probabilities, 1)?;
/// assert_eq!(probabilities.as_slice(), [0.5, 0.5, 1.0, 0.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ, if there is no such axis, or if scratch memory cannot be had.
pub fn softmax<'x, 'y, T: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    axis: usize,
) -> Result<()> {
    run(cx, SoftmaxForm::Plain, Some(input.into().any()), output.into().any(), axis).named("softmax")
}

/// [`softmax`] that overwrites its input.
///
/// # Errors
/// If there is no such axis, or if scratch memory cannot be had.
pub fn softmax_in_place<'y, T: Float>(
    cx: &mut Context,
    tensor: impl Into<TensorMut<'y, T>>,
    axis: usize,
) -> Result<()> {
    run(cx, SoftmaxForm::Plain, None, tensor.into().any(), axis).named("softmax_in_place")
}

/// Writes `x - max - log(sum(exp(x - max)))`, the logarithm of [`softmax`].
///
/// Lines become NaN as they do there. Otherwise a result is finite wherever `x - max` is, and near 0
/// its error is absolute.
///
/// ```
/// use kernlet::{Context, ops};
///
/// let mut scores = [0.0f32; 2];
/// ops::log_softmax(&mut Context::new(), &[5.0f32, -995.0], &mut scores, 0)?;
/// assert_eq!(scores, [0.0, -1000.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// Those of [`softmax`].
pub fn log_softmax<'x, 'y, T: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    axis: usize,
) -> Result<()> {
    run(cx, SoftmaxForm::Log, Some(input.into().any()), output.into().any(), axis).named("log_softmax")
}

/// [`log_softmax`] that overwrites its input.
///
/// # Errors
/// Those of [`softmax_in_place`].
pub fn log_softmax_in_place<'y, T: Float>(
    cx: &mut Context,
    tensor: impl Into<TensorMut<'y, T>>,
    axis: usize,
) -> Result<()> {
    run(cx, SoftmaxForm::Log, None, tensor.into().any(), axis).named("log_softmax_in_place")
}

fn run(
    cx: &mut Context,
    form: SoftmaxForm,
    input: Option<AnyRef<'_>>,
    output: AnyMut<'_>,
    axis: usize,
) -> Result<()> {
    let input = input.unwrap_or(output.view());
    let (from, to) = (input.shape(), output.shape());
    ensure!(from == to, Shape, "the output has shape {to:?}, but the input has {from:?}");
    output.len_of(axis)?;
    if to.elements() == 0 {
        return Ok(());
    }
    let walk = Walk::new(&output, &[input], Some(axis));
    let (size, [y, x, ..]) = walk.inner();
    let (target, plan) = (cx.kernel_target(), SoftmaxPlan::new(form, size, x, y));
    cx.record(Selected::Softmax(plan.kernel()));
    walk.for_each(cx, CYCLES_PER_ELEMENT, plan.scratch_bytes(), |size, &[y, x, ..], scratch| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { plan.run(target, size, x, y, scratch) }
    })
}
