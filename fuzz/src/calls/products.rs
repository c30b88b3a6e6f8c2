//! Matrix products and attention.

use kernlet::Float;
use kernlet::half::f16;
use kernlet::ops::{self, Attention, Mask, MatMul};

use super::{Call, broadcast, call, or_any};
use crate::buffer::{Buffer, product};
use crate::choices::Choices;

pub fn matmul<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (batch, [rows, inner, columns]) = (choices.shape(), choices.sizes());
    let batch = &batch[..batch.len().min(choices.pick(&[0, 1, 1, 2, 7]))];
    let [a, b] = [[rows, inner], [inner, columns]].map(|matrix| {
        let shape = [&choices.broadcast_shape(batch)[..], &matrix].concat();
        Buffer::<T>::new(choices, &shape)
    });
    let (kind, scaled) = (choices.byte() % 3, MatMul::new().scale(choices.setting()));
    let shape = or_any(choices, scaled.output_shape(&a.shape, &b.shape));
    call(choices, &shape, a.shape.last().map_or(1, |&inner| inner.max(1)), move |cx, y| match kind {
        0 => ops::matmul(cx, a.view()?, b.view()?, y),
        1 => scaled.run(cx, a.view()?, b.view()?, y),
        _ => scaled.run_in_place(cx, a.view()?, b.view()?, y),
    })
}

pub fn attention<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let [batch, key_heads, group, queries, keys, width, value_width] = choices.sizes();
    let heads = key_heads.wrapping_mul(group);
    let mut attention = Attention::new();
    if choices.flag() {
        attention = attention.scale(choices.setting());
    }
    if choices.flag() {
        attention = attention.softcap(choices.setting());
    }
    let (causal, mask_kind) = (choices.flag(), choices.byte() % 6);
    if causal {
        attention = attention.causal(choices.size().wrapping_sub(choices.size()).cast_signed());
    }

    let q = Buffer::<T>::new(choices, &[batch, heads, queries, width]);
    // Hidden keys and values must be finite.
    let draw = if causal || mask_kind < 3 { Buffer::<T>::finite } else { Buffer::new };
    let [k, v] = [width, value_width].map(|width| draw(choices, &[batch, key_heads, keys, width]));
    let scores = [batch, heads, queries, keys];
    let (addends, halves) = (broadcast::<f32>(choices, &scores), broadcast::<f16>(choices, &scores));
    let (seen, density) = (choices.broadcast_shape(&scores), choices.byte());
    let seen = Buffer::drawn(choices, &seen, |random| random.u8(..) >= density);

    let shape = or_any(choices, attention.output_shape(&q.shape, &k.shape, &v.shape));
    let steps = product(&k.shape.iter().skip(2).map(|&len| len.max(1)).collect::<Vec<_>>());
    call(choices, &shape, steps, move |cx, y| {
        let (q, k, v) = (q.view()?, k.view()?, v.view()?);
        match mask_kind {
            0 => attention.run_with_mask(cx, q, k, v, Mask::additive(addends.view()?), y),
            1 => attention.run_with_mask(cx, q, k, v, Mask::additive(halves.view()?), y),
            2 => attention.run_with_mask(cx, q, k, v, Mask::boolean(seen.view()?), y),
            _ => attention.run(cx, q, k, v, y),
        }
    })
}
