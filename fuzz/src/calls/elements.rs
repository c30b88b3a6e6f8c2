//! Elementwise operators, copies and views.

use kernlet::half::f16;
use kernlet::{Float, Shape, Tensor, ops};

use super::{Call, broadcast, call, images, or_any};
use crate::buffer::{Buffer, LONGEST, product};
use crate::choices::Choices;

pub fn elementwise<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let shape = choices.shape();
    let [a, b, c] = [(); 3].map(|()| broadcast::<T>(choices, &shape));
    let (kind, unary, binary, then) =
        (choices.byte() % 8, choices.unary_op(), choices.binary_op(), choices.activation());
    let (halves, value) = (Buffer::<f16>::new(choices, &shape), T::from_f32(choices.number()));
    call(choices, &shape, 1, move |cx, y| match kind {
        0 => ops::unary(cx, unary, a.view()?, y),
        1 => ops::unary_in_place(cx, unary, y),
        2 => ops::binary(cx, binary, a.view()?, b.view()?, y, then),
        3 => ops::binary_in_place(cx, binary, y, b.view()?, then),
        4 => ops::mul_add(cx, a.view()?, b.view()?, c.view()?, y),
        5 => ops::mul_add_in_place(cx, y, b.view()?, c.view()?),
        6 => ops::convert(cx, halves.view()?, y),
        _ => ops::fill(cx, value, y),
    })
}

pub fn convert_layout<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (dims, from, to) = (choices.sizes(), choices.layout(), choices.layout());
    let (x, shape) =
        (images::<T>(choices, from, [dims[0], dims[1]], &dims[2..]), or_any(choices, to.shape(dims)));
    let channels = if choices.rarely() { choices.size() } else { dims[1] };
    call(choices, &shape, 1, move |cx, y| ops::convert_layout(cx, x.view()?, from, y, to, channels))
}

/// Permutes, narrows, reshapes and broadcasts a view, reads what is left, and copies between its halves.
pub fn views<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, other) = (choices.shape(), choices.shape());
    let mut axes: Vec<_> = if choices.rarely() { choices.shape() } else { (0..shape.len()).collect() };
    fastrand::Rng::with_seed(choices.byte().into()).shuffle(&mut axes);
    let ([axis, start, end], x) =
        (choices.sizes().map(|size| size.wrapping_sub(1)), Buffer::<T>::new(choices, &shape));
    if let Ok(whole) = x.view() {
        let permuted = whole.permute(&axes).unwrap_or(whole);
        let narrowed = permuted.narrow(axis, start..end).unwrap_or(permuted);
        let view = narrowed.reshape(&other).or_else(|_| narrowed.broadcast_to(&other)).unwrap_or(narrowed);
        std::hint::black_box((view.get(&other), format!("{view:?}"), Shape::broadcast(&shape, &other).ok()));
        if !(LONGEST..1 << 25).contains(&product(view.shape())) {
            std::hint::black_box(
                view.to_vec().and_then(|data| Tensor::from_slice(&data, &other)?.resize(&shape)).ok(),
            );
        }
    }
    call(choices, &shape, 1, move |cx, y| {
        let (front, back) = y.permute(&axes)?.split_at_mut(axis, start)?;
        ops::convert(cx, &front, back.narrow(axis, 0..start)?)
    })
}
