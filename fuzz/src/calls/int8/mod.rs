//! The 8-bit operators, by the type of their output.

mod elements;
mod layers;
mod operands;

use kernlet::Float;

use self::operands::{Code, Number};
use super::Call;
use crate::choices::Choices;

pub fn draw_bytes<T: Code>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let families = [
        draw_layer,
        draw_layer,
        draw_layer,
        draw_layer,
        elements::arithmetic,
        elements::lookup,
        elements::pool::<T, 1>,
        elements::pool::<T, 2>,
        elements::quantize::<f32, T>,
        elements::quantize::<kernlet::half::f16, T>,
        elements::moves,
    ];
    choices.pick(&families)(choices)
}

pub fn draw_floats<T: Float + Number>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let families =
        [draw_layer, draw_layer, draw_layer, elements::dequantize::<u8, T>, elements::dequantize::<i8, T>];
    choices.pick(&families)(choices)
}

pub fn draw_layer<T: Number>(choices: &mut Choices<'_>) -> Option<Call<T>> {
    let families = [
        layers::conv::<u8, i8, T, 1>,
        layers::conv::<u8, i8, T, 2>,
        layers::conv::<i8, i8, T, 2>,
        layers::conv::<u8, u8, T, 2>,
        layers::linear::<u8, i8, T>,
        layers::linear::<i8, u8, T>,
        layers::linear::<f32, i8, T>,
        layers::linear::<kernlet::half::bf16, u8, T>,
    ];
    choices.pick(&families)(choices)
}
