//! Resizing, adaptive pools, padding, and moving blocks between the channels and the plane.

use kernlet::Float;
use kernlet::ops::{
    self, AdaptivePool, BlockOrder, Coordinates, DepthToSpace, Interpolation, PadMode, Resize, Rounding,
    SpaceToDepth,
};

use super::{Call, call, images, or_any};
use crate::buffer::{Buffer, product};
use crate::choices::Choices;

/// The steps for each output of a call that reads all of its input, through windows that overlap.
fn steps_to_read_all(input: &[usize], output: &[usize]) -> usize {
    product(input).div_ceil(product(output).max(1)).saturating_mul(16)
}

pub fn resize<T: Float, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    use {Coordinates::*, Interpolation::*, Rounding::*};
    let builder = if choices.flag() {
        Resize::<AXES>::to_size(choices.sizes())
    } else {
        Resize::<AXES>::by_scale([(); AXES].map(|()| choices.scale()))
    };
    let (layout, antialias) = (choices.layout(), choices.flag());
    let resize = builder
        .interpolation(choices.pick(&[Nearest, Linear, Cubic]))
        .coordinates(choices.pick(&[
            HalfPixel,
            HalfPixelSymmetric,
            PytorchHalfPixel,
            AlignCorners,
            Asymmetric,
        ]))
        .rounding(choices.pick(&[HalfDown, HalfUp, Floor, Ceil]))
        .cubic_coefficient(if choices.flag() { choices.number() } else { -0.5 })
        .exclude_outside(choices.flag())
        .antialias(antialias)
        .layout(layout)
        .build()
        .ok()?;
    let (counts, size) = (choices.sizes(), choices.sizes::<AXES>());
    let x = images::<T>(choices, layout, counts, &size);
    let shape = or_any(choices, resize.output_shape(&x.shape));
    let steps = if antialias { steps_to_read_all(&x.shape, &shape) } else { 16 };
    call(choices, &shape, steps, move |cx, y| resize.run(cx, x.view()?, y))
}

pub fn adaptive_pool<T: Float, const AXES: usize>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (kind, layout) =
        (choices.pick(&[AdaptivePool::<AXES>::average, AdaptivePool::max]), choices.layout());
    let pool = kind(choices.sizes()).layout(layout).build().ok()?;
    let (counts, size) = (choices.sizes(), choices.sizes::<AXES>());
    let x = images::<T>(choices, layout, counts, &size);
    let shape = or_any(choices, pool.output_shape(&x.shape));
    call(choices, &shape, steps_to_read_all(&x.shape, &shape), move |cx, y| pool.run(cx, x.view()?, y))
}

pub fn pad<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let (input, value) = (choices.shape(), T::from_f32(choices.number()));
    let rank = if choices.rarely() { choices.size() % 8 } else { input.len() };
    let mut amount = || choices.size().cast_signed().wrapping_mul(choices.pick(&[0, 0, 1, 1, -1]));
    let pads: Vec<_> = (0..rank).map(|_| [amount(), amount()]).collect();
    let mode = choices.pick(&[PadMode::Constant(value), PadMode::Reflect, PadMode::Edge, PadMode::Wrap]);
    let x = Buffer::<T>::new(choices, &input);
    let shape = or_any(choices, ops::padded_shape(&x.shape, &pads));
    call(choices, &shape, 1, move |cx, y| ops::pad(cx, x.view()?, &pads, mode, y))
}

pub fn blocks<T: Float>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let ([batch, channels, block], size, layout) = (choices.sizes(), choices.sizes::<2>(), choices.layout());
    let order = choices.pick(&[BlockOrder::DepthColumnRow, BlockOrder::ColumnRowDepth]);
    let factor = if choices.rarely() { 1 } else { block };
    if choices.flag() {
        let op = DepthToSpace::new(block).order(order).layout(layout);
        let x =
            images::<T>(choices, layout, [batch, channels.wrapping_mul(factor).wrapping_mul(factor)], &size);
        let shape = or_any(choices, op.output_shape(&x.shape));
        call(choices, &shape, 1, move |cx, y| op.run(cx, x.view()?, y))
    } else {
        let op = SpaceToDepth::new(block).order(order).layout(layout);
        let x = images::<T>(choices, layout, [batch, channels], &size.map(|len| len.wrapping_mul(factor)));
        let shape = or_any(choices, op.output_shape(&x.shape));
        call(choices, &shape, 1, move |cx, y| op.run(cx, x.view()?, y))
    }
}
