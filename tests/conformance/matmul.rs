//! Matrix products, through `MatMul` and, where the right operand is one matrix, through `Linear`.

use kernlet::ops::{Linear, MatMul};
use kernlet::{Context, Float, Tensor, TensorRef};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let attributes = &case.attributes;
    let (alpha, beta) = (attributes.float("alpha", 1.0)?, attributes.float("beta", 1.0)?);
    let swaps = [attributes.integer("transA", 0)? != 0, attributes.integer("transB", 0)? != 0];
    let operands = [case.input(0)?, case.input(1)?];
    let addend = case.optional_input(2).filter(|_| beta != 0.0);

    let mut attempts = Vec::new();
    let mut attempt = |form: &str, output| attempts.push(Attempt::new(form.into(), None, output));
    // A scaled addend would be rounded to a half type too soon, so it meets the product in `f32`.
    if addend.is_some() && beta != 1.0 {
        let [a, b] = operands.map(Array::to_tensor::<f32>);
        let addend = addend.map(|addend| scaled(addend, beta).to_tensor());
        let product = multiply(cx, &swapped(&a, swaps[0])?, &swapped(&b, swaps[1])?, alpha, addend.as_ref());
        attempt("MatMul in f32", product.map(|product| Array::from_tensor(&product).to_tensor::<T>()));
        return Ok(attempts);
    }

    let ([a, b], addend) = (operands.map(Array::to_tensor::<T>), addend.map(Array::to_tensor::<T>));
    let (a, b) = (swapped(&a, swaps[0])?, swapped(&b, swaps[1])?);
    attempt("MatMul", multiply(cx, &a, &b, alpha, addend.as_ref()));
    if b.shape().len() == 2 && !b.shape().contains(&0) && alpha == 1.0 {
        attempt("Linear", linear(cx, &a, &b, addend.as_ref()));
    }
    Ok(attempts)
}

fn scaled(array: &Array, factor: f32) -> Array {
    Array {
        shape: array.shape.clone(),
        values: array.values.iter().map(|value| value * f64::from(factor)).collect(),
    }
}

/// A view, with its last two axes swapped if `swaps`.
fn swapped<T: Float>(tensor: &Tensor<T>, swaps: bool) -> kernlet::Result<TensorRef<'_, T>> {
    let mut axes: Vec<_> = (0..tensor.shape().len()).collect();
    if let (true, [.., rows, columns]) = (swaps, &mut axes[..]) {
        std::mem::swap(rows, columns);
    }
    tensor.view().permute(&axes)
}

fn multiply<T: Float>(
    cx: &mut Context,
    a: &TensorRef<'_, T>,
    b: &TensorRef<'_, T>,
    scale: f32,
    addend: Option<&Tensor<T>>,
) -> kernlet::Result<Tensor<T>> {
    let matmul = MatMul::new().scale(scale);
    let shape = matmul.output_shape(a.shape(), b.shape())?;
    let mut output = Array::unwritten(&shape).to_tensor();
    match addend {
        None => matmul.run(cx, a, b, &mut output)?,
        Some(addend) => {
            kernlet::ops::convert(cx, addend.view().broadcast_to(&shape)?, &mut output)?;
            matmul.run_in_place(cx, a, b, &mut output)?;
        }
    }
    Ok(output)
}

fn linear<T: Float>(
    cx: &mut Context,
    a: &TensorRef<'_, T>,
    b: &TensorRef<'_, T>,
    addend: Option<&Tensor<T>>,
) -> kernlet::Result<Tensor<T>> {
    let is_bias = |addend: &&Tensor<T>| addend.shape() == &b.shape()[1..];
    let mut builder = Linear::builder(b.permute(&[1, 0])?);
    if let Some(bias) = addend.filter(is_bias) {
        builder = builder.bias(bias);
    }
    let linear = builder.build(cx)?;
    let shape = linear.output_shape(a.shape())?;
    let mut output = Array::unwritten(&shape).to_tensor();
    match addend.filter(|addend| !is_bias(addend)) {
        None => linear.run(cx, a, &mut output)?,
        Some(residual) => {
            linear.run_with_residual(cx, a, residual.view().broadcast_to(&shape)?, &mut output)?
        }
    }
    Ok(output)
}
