//! Checking and keeping what a layer has for each output channel.

use kernlet_kernels as kernels;
use kernlet_kernels::base::DType;

use super::Byte;
use super::quantization::check_scale;
use crate::aligned::Aligned;
use crate::error::ensure;
use crate::ops::conv::{contiguous_f32, is_vector_of};
use crate::tensor::AnyRef;
use crate::{Item, Result, TensorRef};

/// What a builder is told, for weights of type `W`.
#[derive(Clone, Copy, Default)]
pub(super) struct Given<'a, W> {
    pub scales: Option<TensorRef<'a, f32>>,
    pub zero_points: Option<TensorRef<'a, W>>,
    pub bias: Option<TensorRef<'a, i32>>,
    pub float_bias: Option<AnyRef<'a>>,
}

/// A copy with one value for each output channel.
#[derive(Clone)]
pub(super) struct Parameters {
    scales: Aligned<f32>,
    zero_points: Option<Aligned<i32>>,
    bias: Aligned<i32>,
    float_bias: Option<Aligned<f32>>,
}

impl Parameters {
    pub fn new<W: Byte>(given: Given<'_, W>, outputs: usize) -> Result<Self> {
        let scales = for_each_output("scales", given.scales, 1.0, outputs, |scale| scale)?;
        scales.iter().try_for_each(|&scale| check_scale("a channel of the weights", scale))?;
        let offset = if W::STORAGE == DType::U8 { 128 } else { 0 };
        let zero_points =
            for_each_output("zero_points", given.zero_points, W::default(), outputs, |point| {
                point.into() - offset
            })?;
        let float_bias = given.float_bias.map(|bias| {
            let bias = contiguous_f32(bias)?;
            ensure!(
                bias.as_slice().iter().all(|value| value.is_finite()),
                Argument,
                "float_bias must be finite"
            );
            for_each_output("float_bias", Some(bias.view()), 0.0, outputs, |value| value)
        });
        Ok(Self {
            scales,
            zero_points: zero_points.iter().any(|&point| point != 0).then_some(zero_points),
            bias: for_each_output("bias", given.bias, 0, outputs, |value| value)?,
            float_bias: float_bias.transpose()?,
        })
    }

    /// The form that kernels take.
    #[inline]
    pub fn values(&self) -> kernels::int8::Parameters<'_> {
        kernels::int8::Parameters {
            scales: &self.scales,
            zero_points: self.zero_points.as_deref(),
            bias: &self.bias,
            float_bias: self.float_bias.as_deref(),
        }
    }
}

fn for_each_output<A: Item, B: Item>(
    name: &str,
    given: Option<TensorRef<'_, A>>,
    default: A,
    outputs: usize,
    convert: impl Fn(A) -> B,
) -> Result<Aligned<B>> {
    let given = given.unwrap_or(TensorRef::scalar(&default));
    let shape = *given.any().shape();
    ensure!(
        shape.elements() == 1 || is_vector_of(&shape, outputs),
        Shape,
        "{name} has shape {shape:?}, but needs one value, or one for each of the {outputs} outputs"
    );
    let mut copy = Aligned::zeros(outputs)?;
    let values = given.reshape(&[shape.elements()])?.broadcast_to(&[outputs])?;
    copy.iter_mut().zip(values.iter()).for_each(|(to, from)| *to = convert(from));
    Ok(copy)
}
