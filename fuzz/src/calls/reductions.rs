//! Softmax, reductions and the indices of extremes.

use kernlet::ops::{self, ReduceOp, Tie};
use kernlet::{Float, TensorRef};

use super::{Call, MOST_WORK, call, or_any};
use crate::buffer::{Buffer, LONGEST, product};
use crate::choices::Choices;

pub fn softmax<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let shape = choices.shape();
    let axis = choices.axis(&shape);
    let (x, logarithm) = (choices.flag().then(|| Buffer::<T>::new(choices, &shape)), choices.flag());
    call(choices, &shape, 1, move |cx, y| match (&x, logarithm) {
        (Some(x), false) => ops::softmax(cx, x.view()?, y, axis),
        (None, false) => ops::softmax_in_place(cx, y, axis),
        (Some(x), true) => ops::log_softmax(cx, x.view()?, y, axis),
        (None, true) => ops::log_softmax_in_place(cx, y, axis),
    })
}

/// An input that is quick to read.
fn input<T: Float>(choices: &mut Choices<'_>) -> Option<Buffer<T>> {
    let shape = choices.shape();
    Some(Buffer::new(choices, &shape)).filter(|x| product(&x.shape) <= MOST_WORK)
}

pub fn reduce<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    use ReduceOp::*;
    let op = choices.pick(&[Sum, Mean, Max, Min, SumOfSquares, L1, L2, LogSumExp]);
    let x = input::<T>(choices)?;
    let mut axes: Vec<_> = (0..x.shape.len()).filter(|_| choices.flag()).collect();
    axes.extend(choices.rarely().then(|| choices.size().wrapping_sub(1)));
    fastrand::Rng::with_seed(choices.byte().into()).shuffle(&mut axes);
    let shape = ops::reduced_shape(&x.shape, &axes, choices.flag());
    let shape = or_any(choices, shape);
    call(choices, &shape, 1, move |cx, y| ops::reduce(cx, op, x.view()?, y, &axes))
}

/// The indices are copied to a float output, which is what gets compared.
pub fn extreme_index<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let x = input::<T>(choices)?;
    let (axis, largest, tie) =
        (choices.axis(&x.shape), choices.flag(), choices.pick(&[Tie::First, Tie::Last]));
    let shape = ops::reduced_shape(&x.shape, &[axis], choices.flag());
    let shape = or_any(choices, shape);
    let unwritten =
        Some(Buffer::drawn(choices, &shape, |_| -1_i64)).filter(|y| product(&y.shape) <= LONGEST)?;
    call(choices, &shape, 1, move |cx, y| {
        let mut indices = unwritten.clone();
        let outcome = match largest {
            true => ops::argmax(cx, x.view()?, indices.view_mut()?, axis, tie),
            false => ops::argmin(cx, x.view()?, indices.view_mut()?, axis, tie),
        };
        let found = indices.view()?.to_vec()?;
        let valid = if outcome.is_ok() { 0..x.shape[axis] as i64 } else { -1..0 };
        assert!(found.iter().all(|index| valid.contains(index)), "{found:?} after {outcome:?}");
        outcome?;
        let found: Vec<_> = found.into_iter().map(|index| index as f32).collect();
        ops::convert(cx, TensorRef::new(&found, &indices.shape)?, y)
    })
}
