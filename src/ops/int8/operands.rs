//! What a layer reads and writes.

use std::fmt;

use kernlet_kernels as kernels;
use kernlet_kernels::base::{Activation, DType};
use kernlet_kernels::int8::Rescaling;

use super::quantization::{check_output_scale, check_scale, clamp_of};
use super::{Byte, QuantizedMut, QuantizedRef};
use crate::error::ensure;
use crate::tensor::{AnyMut, AnyRef};
use crate::{Float, Item, Result, Tensor, TensorMut, TensorRef};

/// What a layer reads. A [`QuantizedRef`] converts to it, and so does a [`TensorRef`] or a `&Tensor` of floats.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(super) tensor: AnyRef<'a>,
    pub(super) quantization: kernels::int8::Quantization,
}

impl<'a, T: Byte> From<QuantizedRef<'a, T>> for Input<'a> {
    fn from(view: QuantizedRef<'a, T>) -> Self {
        Self { tensor: view.tensor.any(), quantization: view.quantization.for_kernels() }
    }
}

impl<'a, T: Float> From<TensorRef<'a, T>> for Input<'a> {
    fn from(view: TensorRef<'a, T>) -> Self {
        Self { tensor: view.any(), quantization: kernels::int8::Quantization::UNIT }
    }
}

impl<'a, T: Float> From<&'a Tensor<T>> for Input<'a> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view().into()
    }
}

/// Where a layer's results go. Each of these converts to it, and a `&mut Tensor` does as its view does:
///
/// | View | Gets | Activation | Residual |
/// |---|---|---|---|
/// | [`QuantizedMut`] | The results, quantised again | A clamp, such as ReLU | Bytes of the same type |
/// | [`TensorMut`] of floats | The results | Any | Floats of the same type, or bytes |
/// | [`TensorMut`] of `i32` | The sums of products and the bias, with no scale applied | None | None |
pub struct Output<'a> {
    pub(super) tensor: AnyMut<'a>,
    pub(super) quantization: kernels::int8::Quantization,
}

impl<'a, T: Byte> From<QuantizedMut<'a, T>> for Output<'a> {
    fn from(view: QuantizedMut<'a, T>) -> Self {
        Self { tensor: view.tensor.any(), quantization: view.quantization.for_kernels() }
    }
}

impl<'a, T: Float> From<TensorMut<'a, T>> for Output<'a> {
    fn from(view: TensorMut<'a, T>) -> Self {
        Self { tensor: view.any(), quantization: kernels::int8::Quantization::UNIT }
    }
}

impl<'a> From<TensorMut<'a, i32>> for Output<'a> {
    fn from(view: TensorMut<'a, i32>) -> Self {
        Self { tensor: view.any(), quantization: kernels::int8::Quantization::UNIT }
    }
}

impl<'a, T: Item> From<&'a mut Tensor<T>> for Output<'a>
where
    TensorMut<'a, T>: Into<Self>,
{
    fn from(tensor: &'a mut Tensor<T>) -> Self {
        tensor.view_mut().into()
    }
}

impl Output<'_> {
    /// Checks that a layer's call can end in this output, and gathers its scales.
    pub(super) fn rescaling(
        &self,
        input: &Input<'_>,
        residual: Option<&Input<'_>>,
        activation: Activation,
        has_float_bias: bool,
    ) -> Result<Rescaling> {
        let dtype = self.tensor.dtype();
        check_scale("input", input.quantization.scale)?;
        check_output_scale(self.quantization.scale)?;
        if dtype == DType::I32 {
            ensure!(
                input.tensor.dtype().is_byte()
                    && residual.is_none()
                    && activation == Activation::NONE
                    && !has_float_bias,
                Argument,
                "an output of i32 holds plain sums, so it takes no float input, float bias, residual or activation"
            );
        }
        if !dtype.is_float() {
            clamp_of(activation)?;
        }
        if let Some(Input { tensor, quantization }) = residual {
            let (shape, expected, own) = (tensor.shape(), self.tensor.shape(), tensor.dtype());
            check_scale("residual", quantization.scale)?;
            ensure!(shape == expected, Shape, "residual has shape {shape:?}, but must have {expected:?}");
            ensure!(
                own == dtype || own.is_byte() && dtype.is_float(),
                Argument,
                "residual holds {own:?}, which does not suit an output of {dtype:?}"
            );
        }
        let residual = residual.map_or(kernels::int8::Quantization::UNIT, |residual| residual.quantization);
        Ok(Rescaling { input: input.quantization, residual, output: self.quantization, activation })
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("shape", self.tensor.shape()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("shape", self.tensor.shape()).finish_non_exhaustive()
    }
}
