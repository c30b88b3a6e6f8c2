//! A linear layer with 8-bit weights, which quantises each row as it runs.

use anyhow::Result;
use kernlet::TensorRef;
use kernlet::ops::{Activation, int8};

use super::{Call, Kernlet, activation};
use crate::operands::Operands;
use crate::problem::{Linear, Problem};
use crate::quantized_linear::QuantizedWeights;
use crate::timing::Run;

impl Kernlet {
    pub fn prepare_quantized_linear<'a>(
        self,
        layer: &Linear,
        weights: &QuantizedWeights,
        operands: &'a Operands,
    ) -> Result<Option<Run<'a>>> {
        let problem = Problem::Linear(*layer);
        let call = Call { cx: self.context()?, operands, inputs: problem.inputs(), output: problem.output() };
        let (bytes, scales) = self.own_weights(&weights.bytes, &weights.scales);
        let linear = int8::Linear::builder(TensorRef::new(&bytes, &[layer.outputs, layer.inputs])?)
            .scales(&scales)
            .float_bias(&operands.bias)
            .activation(layer.activation.map_or(Activation::none(), activation))
            .build(&call.cx)?;
        call.timed::<f32, 1>(move |cx, [x], y| linear.run(cx, x, y))
    }
}
