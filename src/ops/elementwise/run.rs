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

/// No operator gains from threads on fewer elements.
const ONE_THREAD_BELOW: usize = 8192;

/// Runs `operator`. Contiguous operands of one shape, and scalars, go straight to the kernel. With
/// this inlined, a small call on slices does not even build its views.
#[inline(always)]
pub(super) fn run<const INPUTS: usize>(
    cx: &mut Context,
    mut operator: Operator,
    inputs: [Input<'_>; INPUTS],
    output: AnyMut<'_>,
) -> Result<()> {
    let (shape, dtype) = (output.shape(), output.dtype());
    let len = shape.elements();
    let (mut flat, mut in_place, mut scalars) = (output.is_contiguous(), false, 0);
    let mut firsts = [output.first(); INPUTS];
    #[allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]
    for index in 0..INPUTS {
        let Input::Tensor(input) = &inputs[index] else {
            in_place = true;
            continue;
        };
        firsts[index] = input.first();
        flat &= input.is_contiguous() && input.dtype() == dtype;
        if !input.shape().equals(shape) {
            flat &= input.shape().elements() == 1 && input.shape().len() <= shape.len();
            scalars |= 1 << index;
        }
    }
    if !in_place {
        operator = operator.writing(len * dtype.size());
    }
    // Scalars alone do not make the output's shape.
    if flat
        && scalars != (1 << INPUTS) - 1
        && (len < ONE_THREAD_BELOW || stays_on_one_thread(cx, operator, len))
    {
        // SAFETY: each view holds one or `len` adjacent elements, and the output is borrowed exclusively.
        if unsafe { operator.try_run_flat(cx.kernel_target(), dtype, len, firsts, scalars, output.first()) } {
            return Ok(());
        }
    }
    // Copies, so that only this path puts them in memory.
    let (operator, output) = (operator, output);
    let mut views = [output.view(); INPUTS];
    for index in 0..INPUTS {
        if let Input::Tensor(input) = inputs[index] {
            views[index] = input;
        }
    }
    check_and_run(cx, &operator, &views, &output)
}

fn stays_on_one_thread(cx: &Context, operator: Operator, len: usize) -> bool {
    workers_for(len as f32 * operator.cycles(), cx.threads()) == 1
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
