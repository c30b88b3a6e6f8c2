//! Normalisation and rotary embedding.

use kernlet::half::bf16;
use kernlet::ops::{Norm, Rotary};
use kernlet::{Float, Layout};

use super::{Call, broadcast, call};
use crate::buffer::Buffer;
use crate::choices::Choices;

pub fn norm<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (mut shape, layout, kind) = (choices.shape(), choices.layout(), choices.byte() % 6);
    let axis = choices.axis(&shape);
    let count = if kind == 2 { choices.size() } else { shape.len().wrapping_sub(axis) };
    let channel_axis = if layout == Layout::Nhwc { shape.len().wrapping_sub(1) } else { 1 };
    if let (2, Some(channels)) = (kind, shape.get_mut(channel_axis)) {
        *channels = channels.wrapping_mul(count);
    }
    let parameters = match kind {
        0 | 1 => &shape[shape.len().saturating_sub(count)..],
        2 | 3 => shape.get(channel_axis).map_or(&[][..], std::slice::from_ref),
        _ => shape.get(axis).map_or(&[][..], std::slice::from_ref),
    };
    let scale = choices.flag().then(|| broadcast::<T>(choices, parameters));
    let bias = choices.flag().then(|| broadcast::<f32>(choices, parameters));
    let (epsilon, activation) = (choices.flag().then(|| choices.setting()), choices.activation());
    let (form, [x, other]) = (choices.byte() % 5, [(); 2].map(|()| Buffer::<T>::new(choices, &shape)));
    call(choices, &shape, 1, move |cx, y| {
        let mut norm = match kind {
            0 => Norm::layer(count),
            1 => Norm::rms(count),
            2 => Norm::group(count),
            3 => Norm::instance(),
            4 => Norm::l1(axis),
            _ => Norm::l2(axis),
        };
        norm = epsilon.into_iter().fold(norm.layout(layout).activation(activation), Norm::epsilon);
        if let Some(scale) = &scale {
            norm = norm.scale(scale.view()?);
        }
        if let Some(bias) = &bias {
            norm = norm.bias(bias.view()?);
        }
        match form {
            0 => norm.run(cx, x.view()?, y),
            1 => norm.run_in_place(cx, y),
            2 => norm.run_with_residual(cx, x.view()?, other.view()?, y),
            // This form writes two tensors, and each has its turn to be the one that is compared.
            3 => norm.run_onto_residual(cx, x.view()?, other.clone().view_mut()?, y),
            _ => norm.run_onto_residual(cx, x.view()?, y, other.clone().view_mut()?),
        }
    })
}

pub fn rotary<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    choices.pick(&[rotary_by::<T, f32>, rotary_by::<T, bf16>])(choices)
}

fn rotary_by<T: Float, A: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let [batch, heads, tokens, pairs, rows] = choices.sizes();
    let (rotated, passed) = (pairs.wrapping_mul(2), choices.flag().then(|| choices.size()));
    let shape = [batch, heads, tokens, rotated.wrapping_add(passed.unwrap_or(0))];
    let each_token = if choices.flag() { vec![batch, tokens] } else { vec![tokens] };
    let positions = choices.flag().then(|| {
        let offset = if choices.rarely() { choices.size().wrapping_sub(choices.size()) } else { 0 };
        Buffer::drawn(choices, &each_token, |random| random.usize(..rows.max(1)).wrapping_add(offset) as i64)
    });
    let table = if positions.is_some() { vec![rows, pairs] } else { [&each_token[..], &[pairs]].concat() };
    let [cos, sin] = [(); 2].map(|()| Buffer::<A>::new(choices, &table));
    let (interleaved, x) = (choices.flag(), choices.flag().then(|| Buffer::<T>::new(choices, &shape)));
    call(choices, &shape, 1, move |cx, y| {
        let (cos, sin) = (cos.view()?, sin.view()?);
        let mut rotary = if interleaved { Rotary::interleaved(cos, sin) } else { Rotary::halves(cos, sin) };
        if passed.is_some() {
            rotary = rotary.rotated_width(rotated);
        }
        if let Some(positions) = &positions {
            rotary = rotary.positions(positions.view()?);
        }
        match &x {
            Some(x) => rotary.run(cx, x.view()?, y),
            None => rotary.run_in_place(cx, y),
        }
    })
}
