//! Convolutions and matrix products of bytes, which end in bytes or in plain sums.

use kernlet::ops::int8::{Byte, Conv, Linear, Output, Quantization};
use kernlet::{Context, Layout, Shape, Tensor};
use safetensors::Dtype;

use super::{Integer, integers, quantization, written, zero_point};
use crate::Result;
use crate::array::LAYOUTS;
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{padding, per_axis};

/// Everything but the input's bytes.
struct Operands<T, W: Byte> {
    input: Quantization<T>,
    weights: Tensor<W>,
    scales: Tensor<f32>,
    zero_points: Tensor<W>,
    bias: Tensor<i32>,
    /// None for plain sums.
    output: Option<Quantization<T>>,
}

impl<T: Byte + Integer, W: Byte + Integer> Operands<T, W> {
    fn of(case: &Case) -> Result<Self> {
        let bias = case.optional_input(8).map_or(Tensor::zeros(&[])?, integers);
        Ok(if gives_sums(case) {
            Self {
                input: Quantization::new(1.0, zero_point(case, 2)?),
                weights: integers(case.input(1)?),
                scales: Tensor::from_slice(&[1.0], &[])?,
                zero_points: case.optional_input(3).map_or(Tensor::zeros(&[])?, integers),
                bias,
                output: None,
            }
        } else {
            Self {
                input: quantization(case, 1)?,
                weights: integers(case.input(3)?),
                scales: case.input(4)?.to_tensor(),
                zero_points: integers(case.input(5)?),
                bias,
                output: Some(quantization(case, 6)?),
            }
        })
    }

    /// Runs a layer that may have been refused, and whose output has the shape beside it.
    fn attempt<Layer>(
        &self,
        form: String,
        layout: Option<Layout>,
        layer: kernlet::Result<(Shape, Layer)>,
        mut run: impl FnMut(Layer, Output<'_>) -> kernlet::Result<()>,
    ) -> Attempt {
        if let Some(output) = self.output {
            let bytes =
                layer.and_then(|(shape, layer)| written(&shape, |y| run(layer, output.view_mut(y).into())));
            return Attempt::of_integers::<T>(form, layout, bytes);
        }
        let sums =
            layer.and_then(|(shape, layer)| written::<i32>(&shape, |y| run(layer, y.view_mut().into())));
        Attempt::of_integers(form, layout, sums)
    }

    /// From each layout to each.
    fn conv<const AXES: usize>(&self, cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
        let attributes = &case.attributes;
        if attributes.sizes("kernel_shape")?.is_some_and(|size| size != self.weights.shape()[2..]) {
            return Err("`kernel_shape` differs from the weights' shape".into());
        }
        let builder = Conv::<AXES>::builder(&self.weights)
            .scales(&self.scales)
            .zero_points(&self.zero_points)
            .bias(&self.bias)
            .groups(attributes.integer("group", 1)?.try_into()?)
            .stride(per_axis(attributes, "strides", 1)?)
            .dilation(per_axis(attributes, "dilations", 1)?)
            .padding(padding::<AXES>(attributes)?)
            .activation(attributes.activation()?);
        let mut attempts = Vec::new();
        for from in LAYOUTS {
            let x = integers::<T>(&case.input(0)?.arranged(from));
            for to in LAYOUTS {
                let conv = builder.clone().layout(from).output_layout(to).build(cx);
                let conv = conv.and_then(|conv| Ok((conv.output_shape(x.shape())?, conv)));
                attempts.push(self.attempt(format!("{from:?} to {to:?}"), Some(to), conv, |conv, y| {
                    conv.run(cx, self.input.view(&x), y)
                }));
            }
        }
        Ok(attempts)
    }

    fn product(&self, cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
        let x = integers::<T>(case.input(0)?);
        let builder = Linear::builder(self.weights.view().permute(&[1, 0])?);
        let linear = builder.scales(&self.scales).zero_points(&self.zero_points).build(cx);
        let linear = linear.and_then(|linear| Ok((linear.output_shape(x.shape())?, linear)));
        Ok(vec![
            self.attempt("Linear".into(), None, linear, |linear, y| linear.run(cx, self.input.view(&x), y)),
        ])
    }

    fn run(&self, cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
        match (case.op.contains("Conv"), case.input(0)?.shape.len()) {
            (false, _) => self.product(cx, case),
            (true, 3) => self.conv::<1>(cx, case),
            (true, _) => self.conv::<2>(cx, case),
        }
    }
}

fn gives_sums(case: &Case) -> bool {
    case.op.ends_with("Integer")
}

pub fn run<T: Byte + Integer>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    match case.dtype_of(if gives_sums(case) { 1 } else { 3 }) {
        Some(Dtype::I8) => Operands::<T, i8>::of(case)?.run(cx, case),
        _ => Operands::<T, u8>::of(case)?.run(cx, case),
    }
}
