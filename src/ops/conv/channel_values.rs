//! Checking and copying the arguments that have a value for each output channel.

use kernlet_kernels::base::ScaleShift;

use crate::error::ensure;
use crate::ops::elementwise;
use crate::tensor::AnyRef;
use crate::{Context, Result, Shape, Tensor};

/// The scale and the shift that follow a layer's activation.
#[derive(Clone)]
pub(crate) struct OutputScaling {
    /// The scales, and then as many shifts.
    values: Tensor<f32>,
}

impl OutputScaling {
    /// None if neither is given. Errors call the layer's `outputs` by the plural `noun`.
    pub fn new([scale, shift]: [Option<AnyRef<'_>>; 2], outputs: usize, noun: &str) -> Result<Option<Self>> {
        let given = [("output_scale", scale, 1.0), ("output_shift", shift, -0.0)];
        let mut len = 0;
        for (name, tensor, _) in given {
            let Some(shape) = tensor.as_ref().map(|tensor| tensor.shape()) else { continue };
            ensure!(
                shape.elements() == 1 || is_vector_of(shape, outputs),
                Shape,
                "{name} has shape {shape:?}, but needs one value, or one for each of the {outputs} output {noun}"
            );
            len = len.max(shape.elements());
        }
        if len == 0 {
            return Ok(None);
        }
        let mut values = Tensor::zeros(&[2, len])?;
        for (half, (_, tensor, neutral)) in values.as_mut_slice().chunks_mut(len).zip(given) {
            match tensor {
                Some(tensor) => {
                    let row = tensor.reshape(&[tensor.shape().elements()])?.broadcast_to(&[len])?;
                    half.copy_from_slice(contiguous_f32(row)?.as_slice());
                }
                None => half.fill(neutral),
            }
        }
        Ok(Some(Self { values }))
    }

    /// The form that kernels take.
    #[inline]
    pub fn values(&self) -> ScaleShift<'_> {
        let (scale, shift) = self.values.as_slice().split_at(self.values.shape()[1]);
        ScaleShift::new(scale, shift)
    }
}

/// Whether `shape` has `len` elements along one axis, and no other that is longer than 1.
pub(crate) fn is_vector_of(shape: &Shape, len: usize) -> bool {
    shape.elements() == len && shape.iter().all(|&axis| axis == 1 || axis == len)
}

/// Copies a tensor of floats.
pub(crate) fn contiguous_f32(tensor: AnyRef<'_>) -> Result<Tensor<f32>> {
    let mut copy = Tensor::zeros(tensor.shape())?;
    elementwise::copy(&mut Context::new(), tensor, copy.view_mut().any())?;
    Ok(copy)
}
