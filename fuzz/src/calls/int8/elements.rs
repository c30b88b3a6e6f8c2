//! Sums, products, tables, pools, conversions and copies.

use kernlet::ops::int8::{self, Pool};
use kernlet::ops::{self, DepthToSpace, PadMode, SpaceToDepth};
use kernlet::{Float, Layout, Tensor};

use super::operands::{Code, Meaning, Operand, activation};
use crate::buffer::{Buffer, LONGEST, product};
use crate::calls::{Call, call_into, or_any, shape_of_images};
use crate::choices::Choices;

pub fn arithmetic<T: Code>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, (activation, _), output) = (choices.shape(), activation(choices), Meaning::new(choices).of());
    let [a, b] = [(); 2].map(|()| {
        let shape = choices.broadcast_shape(&shape);
        Operand::<T>::new(choices, &shape)
    });
    let function = if choices.flag() { int8::mul } else { int8::add };
    call_into(T::buffer(choices, &shape), 1, true, move |cx, y| {
        function(cx, a.view()?, b.view()?, activation, output.view_mut(y))
    })
}

pub fn lookup<T: Code>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, factor) = (choices.shape(), choices.byte());
    let table = std::array::from_fn(|bits| T::from_bits(factor.wrapping_mul(bits as u8)));
    let (x, shape) = (Operand::<T>::new(choices, &shape), or_any(choices, kernlet::Shape::new(&shape)));
    call_into(T::buffer(choices, &shape), 1, true, move |cx, y| int8::lookup(cx, x.buffer.view()?, &table, y))
}

pub fn pool<T: Code, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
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
    let pool = builder.layout(layout).activation(activation(choices).0).build().ok()?;
    let x = Operand::<T>::new(choices, &shape_of_images(layout, counts, &size));
    let output = if choices.flag() { x.view().ok()?.quantization() } else { Meaning::new(choices).of() };
    let first = if layout == Layout::Nhwc { 1 } else { 2 };
    let pixels = product(x.buffer.shape.get(first..first + AXES).unwrap_or(&[]));
    let shape = or_any(choices, pool.output_shape(&x.buffer.shape));
    call_into(T::buffer(choices, &shape), taps.min(pixels).max(1), true, move |cx, y| {
        pool.run(cx, x.view()?, output.view_mut(y))
    })
}

/// An axis of `shape`, and mostly a scale and a zero point for each of its places.
fn per_axis<T: Code>(choices: &mut Choices<'_>, shape: &[usize]) -> (usize, Vec<f32>, Vec<T>) {
    let axis = choices.axis(shape);
    let len = if choices.rarely() { choices.size() } else { shape.get(axis).copied().unwrap_or(1) };
    let period = [(); 3].map(|()| Meaning::new(choices).of::<T>());
    let places = period.iter().cycle().take(len.min(LONGEST));
    let (scales, zero_points) = places.map(|place| (place.scale(), place.zero_point())).unzip();
    (axis, scales, zero_points)
}

pub fn quantize<F: Float, T: Code>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (shape, kind, output) = (choices.shape(), choices.byte() % 3, Meaning::new(choices).of());
    let (x, (axis, scales, zero_points)) = (Buffer::<F>::new(choices, &shape), per_axis(choices, &shape));
    call_into(T::buffer(choices, &shape), 1, true, move |cx, y| match kind {
        0 => int8::quantize(cx, x.view()?, output.view_mut(y)),
        1 => int8::quantize_per_axis(cx, x.view()?, axis, &scales, &zero_points, y),
        _ => {
            // Its output is always `u8`. Quantising it again compares the scale that it has found, too.
            let (mut bytes, mut floats) = (Tensor::zeros(y.shape())?, Tensor::<f32>::zeros(y.shape())?);
            let found = int8::quantize_dynamic(cx, x.view()?, &mut bytes)?;
            int8::dequantize(cx, found.view(&bytes), &mut floats)?;
            int8::quantize(cx, &floats, output.view_mut(y))
        }
    })
}

pub fn dequantize<T: Code, F: Float>(choices: &mut Choices<'_>) -> Option<Call<F>> {
    let (shape, kind) = (choices.shape(), choices.byte() % 3);
    let (x, (axis, scales, zero_points)) = (Operand::<T>::new(choices, &shape), per_axis(choices, &shape));
    call_into(Buffer::new(choices, &shape), 1, true, move |cx, y| match kind {
        0 => int8::dequantize(cx, x.view()?, y),
        1 => int8::dequantize_per_axis(cx, x.buffer.view()?, axis, &scales, &zero_points, y),
        _ => ops::convert(cx, x.buffer.view()?, y),
    })
}

/// The operators of floats that also take bytes.
pub fn moves<T: Code>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (dims @ [batch, channels, height, width], block) = (choices.sizes(), choices.size());
    let (from, to, kind) = (choices.layout(), choices.layout(), choices.byte() % 8);
    let [deep, wide] = match kind {
        0 => [block.wrapping_mul(block), 1],
        1 => [1, block],
        _ => [1, 1],
    };
    let size = [height, width].map(|len| len.wrapping_mul(wide));
    let input = shape_of_images(from, [batch, channels.wrapping_mul(deep)], &size);
    let (x, floats) = (T::buffer(choices, &input), Buffer::<f32>::new(choices, &input));
    let (unpack, pack) = (DepthToSpace::new(block).layout(from), SpaceToDepth::new(block).layout(from));
    let mut amount = || choices.size().cast_signed().wrapping_mul(choices.pick(&[0, 0, 1, 1, -1]));
    let pads: Vec<_> = input.iter().map(|_| [amount(), amount()]).collect();
    let value = T::from_bits(choices.byte());
    let mode = choices.pick(&[PadMode::Constant(value), PadMode::Reflect, PadMode::Edge, PadMode::Wrap]);
    let shape = match kind {
        0 => or_any(choices, unpack.output_shape(&x.shape)),
        1 => or_any(choices, pack.output_shape(&x.shape)),
        2 | 3 => or_any(choices, to.shape(dims)),
        4 => or_any(choices, ops::padded_shape(&x.shape, &pads)),
        _ => input,
    };
    call_into(T::buffer(choices, &shape), 1, true, move |cx, y| match kind {
        0 => unpack.run(cx, x.view()?, y),
        1 => pack.run(cx, x.view()?, y),
        2 | 3 => ops::convert_layout(cx, x.view()?, from, y, to, channels),
        4 => ops::pad(cx, x.view()?, &pads, mode, y),
        5 => ops::convert(cx, x.view()?, y),
        6 => ops::convert(cx, floats.view()?, y),
        _ => ops::fill(cx, value, y),
    })
}
