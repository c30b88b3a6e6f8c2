//! 8-bit convolution.

use anyhow::Result;
use kernlet::ops::Padding;
use kernlet::ops::int8::{Conv2d, Quantization};
use kernlet::{Layout, TensorMut, TensorRef};

use super::Kernlet;
use crate::quantized::{QuantizedConv, QuantizedOperands, Sign};
use crate::timing::Run;

impl Kernlet {
    /// How many of kernlet's steps make one of the peers' weights, which are even and at most 64.
    fn weight_steps(self) -> f32 {
        if self.full_range { 1.5 } else { 1.0 }
    }

    /// The same numbers in those steps, and their scales.
    pub(super) fn own_weights(self, weights: &[i8], scales: &[f32]) -> (Vec<i8>, Vec<f32>) {
        let steps = self.weight_steps();
        (
            weights.iter().map(|&weight| (f32::from(weight) * steps) as i8).collect(),
            scales.iter().map(|scale| scale / steps).collect(),
        )
    }

    pub fn prepare_quantized<'a>(
        self,
        conv: &QuantizedConv,
        operands: &'a QuantizedOperands,
    ) -> Result<Run<'a>> {
        let (mut cx, layer) = (self.context()?, &conv.layer);
        let quantization = Quantization::new(1.0, conv.zero_point);
        let (weights, scales) = self.own_weights(&operands.weights, &operands.scales);
        let bias: Vec<_> =
            operands.bias.iter().map(|&bias| (bias as f32 * self.weight_steps()) as i32).collect();
        let conv = Conv2d::builder(TensorRef::new(&weights, &layer.weights())?)
            .scales(&scales)
            .bias(&bias)
            .groups(layer.groups)
            .stride(layer.stride)
            .dilation(layer.dilation)
            .padding(Padding::symmetric(layer.padding))
            .layout(Layout::Nhwc)
            .build(&cx)?;
        let (input, output) = (layer.shape(layer.input), layer.output_shape());
        Run::checked(move || {
            // SAFETY: no engine writes an input, engines take turns, and the slices end with this call.
            let (x, y) = unsafe {
                (operands.input(Sign::Signed).as_slice::<i8>(), operands.tensors.output.as_mut_slice())
            };
            let (x, y) = (TensorRef::new(x, &input)?, TensorMut::new(y, &output)?);
            conv.run(&mut cx, quantization.view(x), quantization.view_mut(y))
        })
    }
}
