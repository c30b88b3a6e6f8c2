//! Plain loops over tensors that keep their order in memory, and never write out what is only repeated.

use smallvec::SmallVec;

use crate::env::Env;
use crate::value::{Dims, Value, broadcast_shape};
use crate::{Element, ElementType, Result};

/// Undoes `permute(order)`.
pub(super) fn unpermute(value: Value, order: &[usize]) -> Result<Value> {
    let mut inverse = Dims::from_slice(order);
    order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
    value.permute(&inverse)
}

/// `value` with a length of one along each axis that only repeats it.
fn distinct(mut value: Value) -> Value {
    for axis in 0..value.rank() {
        if value.strides()[axis] == 0 && value.shape()[axis] > 1 {
            value = value.narrow(axis, 0..1);
        }
    }
    value
}

/// A tensor of type `ty` with `formula` of each element. It lies, and repeats, as `x` does.
pub(super) fn map<X: Element, Y: Element>(
    env: &mut Env<'_>,
    x: Value,
    ty: ElementType,
    formula: impl Fn(X) -> Y,
) -> Result<Value> {
    let (shape, order) = (Dims::from_slice(x.shape()), x.order());
    unpermute(env.map(distinct(x).permute(&order)?, ty, formula)?, &order)?.broadcast_to(&shape)
}

/// The same for two tensors, with NumPy's broadcasting. The result lies as the larger one does.
pub(crate) fn zip<A: Element, B: Element, Y: Element>(
    env: &mut Env<'_>,
    [a, b]: [Value; 2],
    ty: ElementType,
    formula: impl Fn(A, B) -> Y,
) -> Result<Value> {
    let (a, b) = (env.readable_as::<A>(a)?, env.readable_as::<B>(b)?);
    let y = allocate_for(env, ty.computed_as::<Y>(), &broadcast_shape(a.shape(), b.shape())?, [&a, &b])?;
    let y = update(env, y, [a, b], |_, a, b| formula(a, b))?;
    env.narrowed(y, ty)
}

/// A tensor of unspecified values that lies as the larger of two `operands` does.
pub(super) fn allocate_for(
    env: &mut Env<'_>,
    ty: ElementType,
    shape: &[usize],
    [a, b]: [&Value; 2],
) -> Result<Value> {
    let larger = if b.len() > a.len() { b } else { a };
    match larger.is_contiguous() {
        true => env.allocate(ty, shape),
        false => env.allocate_in_order(ty, shape, &larger.clone().broadcast_to(shape)?.order()),
    }
}

/// Replaces each element of the writable `y` with `formula` of itself and of two operands that broadcast to it.
pub(super) fn update<A: Element, B: Element, Y: Element>(
    env: &mut Env<'_>,
    mut y: Value,
    [a, b]: [Value; 2],
    formula: impl Fn(Y, A, B) -> Y,
) -> Result<Value> {
    if !env.needs(&y) {
        return Ok(y);
    }
    // Arithmetic on shapes comes here hundreds of times in a run, and needs no planning.
    if [&y, &a, &b].iter().all(|x| x.len() == 1 || x.len() == y.len() && x.is_contiguous()) {
        let axis = Axis { len: y.len(), strides: [&a, &b].map(|x| usize::from(x.len() > 1)) };
        update_along(&[axis], y.as_mut_slice()?, a.as_slice()?, b.as_slice()?, &formula);
        return Ok(y);
    }
    let order = y.order();
    let mut align = |x: Value| env.contiguous(distinct(x.broadcast_to(y.shape())?).permute(&order)?);
    let (a, b) = (align(a)?, align(b)?);
    let mut y = env.contiguous(y.permute(&order)?)?;
    let axes = merged_axes(y.shape(), [&a, &b]);
    update_along(&axes, y.as_mut_slice()?, a.as_slice()?, b.as_slice()?, &formula);
    unpermute(y, &order)
}

/// An axis of a result, with the stride of each operand.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    strides: [usize; 2],
}

/// The axes of `shape`, with those that continue each other in both contiguous operands as one.
fn merged_axes(shape: &[usize], operands: [&Value; 2]) -> SmallVec<[Axis; 6]> {
    let mut axes = SmallVec::<[Axis; 6]>::new();
    for (index, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1) {
        let strides = operands.map(|x| if x.shape()[index] == 1 { 0 } else { x.strides()[index] as usize });
        match axes.last_mut() {
            Some(outer) if outer.strides == strides.map(|stride| stride * len) => {
                *outer = Axis { len: outer.len * len, strides };
            }
            _ => axes.push(Axis { len, strides }),
        }
    }
    axes
}

/// Along the last axis an operand has a stride of one or none. Each case has a loop that compilers vectorise.
fn update_along<A: Copy, B: Copy, Y: Copy>(
    axes: &[Axis],
    y: &mut [Y],
    a: &[A],
    b: &[B],
    formula: &impl Fn(Y, A, B) -> Y,
) {
    let (first_a, first_b) = (a[0], b[0]);
    match *axes {
        [] | [Axis { strides: [0, 0], .. }] => y.iter_mut().for_each(|y| *y = formula(*y, first_a, first_b)),
        [Axis { strides: [_, 0], .. }] => {
            y.iter_mut().zip(a).for_each(|(y, &a)| *y = formula(*y, a, first_b))
        }
        [Axis { strides: [0, _], .. }] => {
            y.iter_mut().zip(b).for_each(|(y, &b)| *y = formula(*y, first_a, b))
        }
        [_] => y.iter_mut().zip(a.iter().zip(b)).for_each(|(y, (&a, &b))| *y = formula(*y, a, b)),
        [Axis { len, strides }, ref inner @ ..] => {
            for (index, y) in y.chunks_exact_mut(y.len() / len).enumerate() {
                update_along(inner, y, &a[index * strides[0]..], &b[index * strides[1]..], formula);
            }
        }
    }
}
