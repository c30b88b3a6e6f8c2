//! Checking the operands of an elementwise operator and handing them to its kernel.

use kernlet_kernels::elementwise::{Operator, copy_axes};
use kernlet_kernels::simd::Target;

use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::tensor::{AnyMut, AnyRef, MAX_RANK, Walk};
use crate::{Context, Result};

/// No operator gains from threads, or from bypassing the caches, on fewer elements.
const FEW_ELEMENTS: usize = 8192;

/// Runs `operator`, whose errors start with `name`. In place, an input is a view of the output.
///
/// A few contiguous elements of one shape, and scalars, go straight to the kernel. With this
/// inlined, such a call on slices does not even build its views.
#[inline(always)]
pub(super) fn run<const INPUTS: usize>(
    cx: &mut Context,
    name: &'static str,
    operator: Operator,
    inputs: [AnyRef<'_>; INPUTS],
    output: AnyMut<'_>,
) -> Result<()> {
    if output.shape().elements() < FEW_ELEMENTS && try_run_flat(cx, operator, &inputs, &output) {
        return Ok(());
    }
    // Copies, so that only this path puts them in memory.
    run_any(cx, name, operator, &{ inputs }, &{ output })
}

#[inline(always)]
fn try_run_flat<const INPUTS: usize>(
    cx: &Context,
    operator: Operator,
    inputs: &[AnyRef<'_>; INPUTS],
    output: &AnyMut<'_>,
) -> bool {
    let (shape, dtype) = (output.shape(), output.dtype());
    let (mut firsts, mut scalars) = ([output.first(); INPUTS], 0);
    #[allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]
    for index in 0..INPUTS {
        let input = &inputs[index];
        if !input.is_contiguous() || input.dtype() != dtype {
            return false;
        }
        if !input.shape().equals(shape) {
            if input.shape().elements() != 1 || input.shape().len() > shape.len() {
                return false;
            }
            scalars |= 1 << index;
        }
        firsts[index] = input.first();
    }
    // Scalars alone do not make the output's shape.
    if !output.is_contiguous() || scalars == (1 << INPUTS) - 1 {
        return false;
    }
    // SAFETY: each view holds one element or all of them adjacent, and the output is borrowed exclusively.
    unsafe {
        operator.try_run_flat(cx.kernel_target(), dtype, shape.elements(), firsts, scalars, output.first())
    }
}

#[inline(never)]
fn run_any<const INPUTS: usize>(
    cx: &mut Context,
    name: &'static str,
    mut operator: Operator,
    inputs: &[AnyRef<'_>; INPUTS],
    output: &AnyMut<'_>,
) -> Result<()> {
    if inputs[0].first() != output.first() {
        let traffic = inputs.iter().map(bytes).fold(bytes(&output.view()), usize::saturating_add);
        operator = operator.moving(cx.kernel_target(), traffic);
    }
    let cycles = || output.shape().elements() as f32 * operator.cycles(output.dtype());
    let alone = cx.threads() == 1 || workers_for(cycles(), cx.threads()) == 1;
    if alone && try_run_flat(cx, operator, inputs, output) {
        return Ok(());
    }
    check_shapes(inputs, output).and_then(|()| run_checked(cx, &operator, inputs, output)).named(name)
}

#[inline]
fn bytes(view: &AnyRef<'_>) -> usize {
    view.shape().elements() * view.dtype().size()
}

pub(crate) fn check_shapes(inputs: &[AnyRef<'_>], output: &AnyMut<'_>) -> Result<()> {
    let shape = output.shape();
    // The usual case needs no new shape.
    if inputs.iter().any(|input| input.shape().equals(shape))
        && inputs.iter().all(|input| input.shape().broadcasts_to(shape))
    {
        return Ok(());
    }
    let mut wanted = *inputs[0].shape();
    for input in &inputs[1..] {
        wanted = wanted.broadcast_with(input.shape())?;
    }
    let source = if inputs.len() == 1 { "input has" } else { "inputs broadcast to" };
    ensure!(*shape == wanted, Shape, "the output has shape {shape:?}, but the {source} {wanted:?}");
    Ok(())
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
    let (walk, cycles) = (Walk::new(output, inputs, None), operator.cycles(output.dtype()));
    if operator.is_copy() {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        return walk.for_each_share(cx, cycles, |share| unsafe { copy_walk(target, operator, share) });
    }
    walk.for_each(cx, cycles, 0, |size, grids, _| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { operator.run(target, size, &grids[1..=count], &grids[0]) }
    })
}

/// Runs `operator`, which is a copy, on the calling thread.
///
/// # Safety
/// The walk's input is readable, and its output writable. They are the same elements, or share none.
pub(super) unsafe fn copy_walk(target: Target, operator: &Operator, walk: &Walk) {
    if walk.has_outer_axes() {
        let (axes, first @ [from, to]) = walk.as_copy();
        // The operator's own kernels repeat an element faster.
        let repeats = axes[MAX_RANK - 1].strides[0] == 0;
        if !repeats && from != to {
            // SAFETY: the axes are those of the walk, whose two sides share no element.
            return unsafe { copy_axes(target, &axes, first) };
        }
    }
    // SAFETY: the grids are those of the walk.
    walk.visit(|size, grids| unsafe { operator.run(target, size, &grids[1..2], &grids[0]) });
}

/// [`run`] whose first input is the output. `inputs` builds the list from that one.
#[inline(always)]
pub(super) fn run_in_place<'a, const INPUTS: usize>(
    cx: &mut Context,
    name: &'static str,
    operator: Operator,
    inputs: impl FnOnce(AnyRef<'a>) -> [AnyRef<'a>; INPUTS],
    output: AnyMut<'a>,
) -> Result<()> {
    // SAFETY: the kernels take raw pointers, and allow an input that is the output.
    let first = unsafe { output.alias() };
    run(cx, name, operator, inputs(first), output)
}
