//! Pools, and the operators over a table.

use kernlet::ops::Pool;
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::{Float, Layout};

use super::{Call, call, images, or_any, weights};
use crate::buffer::{Buffer, LONGEST, product};
use crate::choices::Choices;

pub fn pool<T: Float, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (counts, size) = (choices.sizes(), choices.sizes::<AXES>());
    let (layout, window) = (choices.layout(), choices.window::<AXES>());
    let (builder, taps) = match choices.byte() % 6 {
        0 | 1 => (Pool::<AXES>::max(window), product(&window)),
        2 | 3 => (Pool::<AXES>::average(window), product(&window)),
        4 => (Pool::<AXES>::global_max(), usize::MAX),
        _ => (Pool::<AXES>::global_average(), usize::MAX),
    };
    let builder =
        builder.stride(choices.steps()).dilation(choices.steps()).padding(choices.padding::<AXES>());
    let builder = builder.ceil_mode(choices.flag()).count_padding(choices.flag());
    let pool = builder.layout(layout).activation(choices.activation()).build().ok()?;
    let x = images::<T>(choices, layout, counts, &size);
    let first = if layout == Layout::Nhwc { 1 } else { 2 };
    let pixels = product(x.shape.get(first..first + AXES).unwrap_or(&[]));
    let shape = or_any(choices, pool.output_shape(&x.shape));
    call(choices, &shape, taps.min(pixels), move |cx, y| pool.run(cx, x.view()?, y))
}

pub fn table<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let [batch, channels, height, width] = choices.sizes();
    let table = if choices.flag() {
        let builder = Table::window(choices.window()).stride(choices.steps()).dilation(choices.steps());
        builder.padding(choices.padding::<2>()).ceil_mode(choices.flag()).build([height, width])
    } else {
        let [taps, step] = choices.sizes();
        let entries: Vec<_> = (0..choices.byte()).map(|_| choices.size().checked_sub(1)).collect();
        Table::with_step(height.wrapping_mul(width), taps, step, &entries)
    };
    let table = table.ok().filter(|table| table.output_rows() <= LONGEST)?;
    choices.has_large_tensor |= table.taps() > LONGEST;
    let (taps, [rows, columns]) = (table.taps(), table.output_size());
    let [input, output] = match choices.flag() {
        true => [vec![batch, height, width, channels], vec![batch, rows, columns, channels]],
        false => [vec![table.input_rows(), channels], vec![table.output_rows(), channels]],
    };
    let (x, w) = (Buffer::<T>::new(choices, &input), weights::<T>(choices, &[channels, taps])?);
    let (bias, activation) = (Buffer::<f32>::finite(choices, &[channels]), choices.activation());
    let multipliers = if choices.flag() { table.mean_multipliers() } else { vec![0.5; choices.size() % 8] };
    let kind = choices.byte() % 3;
    call(choices, &output, taps, move |cx, y| match kind {
        0 => indirect::max_pool(cx, &table, x.view()?, y, activation),
        1 => indirect::average_pool(cx, &table, &multipliers, x.view()?, y, activation),
        _ => {
            let weights = DepthwiseWeights::with_bias(w.view()?, bias.view()?)?;
            indirect::depthwise(cx, &table, &weights, x.view()?, y, activation)
        }
    })
}
