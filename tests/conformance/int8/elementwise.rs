//! Quantising, dequantising and adding.

use kernlet::half::{bf16, f16};
use kernlet::ops::int8::{self, Byte};
use kernlet::{Context, Float, Tensor};
use safetensors::Dtype;

use super::{Integer, integers, quantization, written};
use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn convert<T: Byte + Integer>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    match case.dtype_of(usize::from(case.op == "DequantizeLinear")) {
        Some(Dtype::F16) => with_floats::<T, f16>(cx, case),
        Some(Dtype::BF16) => with_floats::<T, bf16>(cx, case),
        _ => with_floats::<T, f32>(cx, case),
    }
}

fn with_floats<T: Byte + Integer, F: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let x = case.input(0)?;
    if case.op == "DynamicQuantizeLinear" {
        let output = written(&x.shape, |y| int8::quantize_dynamic(cx, &x.to_tensor::<F>(), y).map(drop));
        return Ok(vec![Attempt::of_integers::<u8>("dynamic".into(), None, output)]);
    }
    let (axis, scales) = (case.attributes.integer("axis", 1)?, case.input(1)?.to_tensor::<f32>());
    let axis = (if axis < 0 { axis + x.shape.len() as i64 } else { axis }) as usize;
    let zero_points = case.optional_input(2).map_or(Tensor::<T>::zeros(scales.shape())?, integers);
    let (scales, zero_points) = (scales.as_slice(), zero_points.as_slice());
    let whole = (scales.len() == 1).then(|| quantization::<T>(case, 1)).transpose()?;
    let form = if whole.is_some() { "per tensor" } else { "per axis" }.to_string();
    Ok(vec![if case.op == "QuantizeLinear" {
        let x = x.to_tensor::<F>();
        let output = written(x.shape(), |y| match whole {
            Some(whole) => int8::quantize(cx, &x, whole.view_mut(y)),
            None => int8::quantize_per_axis(cx, &x, axis, scales, zero_points, y),
        });
        Attempt::of_integers(form, None, output)
    } else {
        let (x, mut y) = (integers::<T>(x), Array::unwritten(&x.shape).to_tensor::<F>());
        let outcome = match whole {
            Some(whole) => int8::dequantize(cx, whole.view(&x), &mut y),
            None => int8::dequantize_per_axis(cx, &x, axis, scales, zero_points, &mut y),
        };
        Attempt::new(form, None, outcome.map(|()| y))
    }])
}

pub fn add<T: Byte + Integer>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let [a, b] = [case.input(0)?, case.input(3)?].map(integers::<T>);
    let (a, b) = (quantization(case, 1)?.view(&a), quantization(case, 4)?.view(&b));
    let (sum, activation) = (quantization(case, 6)?, case.attributes.activation()?);
    let shape = &case.expected().unwrap_or(case.input(0)?).shape;
    let attempts = [("a + b", a, b), ("b + a", b, a)].map(|(form, a, b)| {
        let output = written(shape, |y| int8::add(cx, a, b, activation, sum.view_mut(y)));
        Attempt::of_integers(form.into(), None, output)
    });
    Ok(attempts.into())
}
