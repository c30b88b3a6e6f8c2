//! 8-bit convolution.

use anyhow::Result;
use kernlet::ops::Padding;
use kernlet::ops::int8::{Conv2d, Quantization};
use kernlet::{Layout, TensorMut, TensorRef};

use super::Kernlet;
use crate::quantized::{QuantizedConv, QuantizedOperands, Sign};
use crate::timing::Run;

impl Kernlet {
    pub fn prepare_quantized<'a>(
        self,
        conv: &QuantizedConv,
        operands: &'a QuantizedOperands,
    ) -> Result<Run<'a>> {
        let (mut cx, layer) = (self.context()?, &conv.layer);
        let quantization = Quantization::new(1.0, conv.zero_point);
        let conv = Conv2d::builder(TensorRef::new(&operands.weights, &layer.weights())?)
            .scales(&operands.scales)
            .bias(&operands.bias)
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
