//! Checking the operands of an elementwise operator and handing them to its kernel.

use kernlet_kernels::elementwise::Operator;

use crate::error::ensure;
use crate::tensor::{AnyMut, AnyRef, Walk};
use crate::threads::workers_for;
use crate::{Context, Element, Result, TensorRef};

/// Where an operator reads one of its inputs.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Tensor(AnyRef<'a>),
    /// The operator works in place.
    Output,
}

impl<'a, T: Element> From<TensorRef<'a, T>> for Input<'a> {
    #[inline(always)]
    fn from(view: TensorRef<'a, T>) -> Self {
        Self::Tensor(view.any())
    }
}

/// Runs `operator`. Equal, contiguous operands go straight to the kernel, so a small call is cheap.
#[inline(always)]
pub(super) fn run<const INPUTS: usize>(
    cx: &mut Context,
    operator: Operator,
    inputs: [Input<'_>; INPUTS],
    output: AnyMut<'_>,
) -> Result<()> {
    let len = output.shape().elements();
    let (mut flat, mut firsts) = (output.is_contiguous(), [output.first(); INPUTS]);
    for (first, input) in firsts.iter_mut().zip(&inputs) {
        if let Input::Tensor(input) = input {
            flat &=
                input.is_contiguous() && input.dtype() == output.dtype() && input.shape() == output.shape();
            *first = input.first();
        }
    }
    if flat && (cx.threads() == 1 || workers_for(len as f32 * operator.cycles(), 2) == 1) {
        // SAFETY: each view holds `len` adjacent elements, and the output is borrowed exclusively.
        unsafe { operator.run_flat(cx.kernel_target(), output.dtype(), len, firsts, output.first()) };
        return Ok(());
    }
    let views = inputs.map(|input| match input {
        Input::Tensor(view) => view,
        Input::Output => output.view(),
    });
    check_and_run(cx, &operator, &views, &output)
}

fn check_and_run(
    cx: &mut Context,
    operator: &Operator,
    inputs: &[AnyRef<'_>],
    output: &AnyMut<'_>,
) -> Result<()> {
    let mut wanted = *inputs[0].shape();
    for input in &inputs[1..] {
        wanted = wanted.broadcast_with(input.shape())?;
    }
    let (shape, source) =
        (output.shape(), if inputs.len() == 1 { "input has" } else { "inputs broadcast to" });
    ensure!(*shape == wanted, Shape, "the output has shape {shape:?}, but the {source} {wanted:?}");
    run_checked(cx, operator, inputs, output)
}

/// Runs `operator` on inputs that broadcast to the output. One of them may be a view of the output.
pub(super) fn run_checked(
    cx: &mut Context,
    operator: &Operator,
    inputs: &[AnyRef<'_>],
    output: &AnyMut<'_>,
) -> Result<()> {
    if output.shape().elements() == 0 {
        return Ok(());
    }
    let (target, count) = (cx.kernel_target(), inputs.len());
    Walk::new(&output.view(), inputs, None).for_each(cx, operator.cycles(), 0, |size, grids, _| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { operator.run(target, size, &grids[1..=count], grids[0]) }
    })
}
