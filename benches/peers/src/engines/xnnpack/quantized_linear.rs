//! A linear layer with 8-bit weights, after an operator that quantises each row.

use anyhow::Result;

use super::Xnnpack;
use super::chain::{Chain, NO_FLAGS, Tensor};
use crate::buffer::Buffer;
use crate::engines::Way;
use crate::engines::library::{NULL, call};
use crate::operands::Operands;
use crate::problem::Linear;
use crate::quantized_linear::QuantizedWeights;
use crate::workload::{Dtype, Function};

impl Xnnpack {
    /// With rows of signed and of unsigned bytes.
    pub fn quantized_linear_ways<'a>(
        &'a self,
        layer: &Linear,
        weights: &QuantizedWeights,
        operands: &'a Operands,
    ) -> Result<Vec<Way<'a>>> {
        let mut ways = Vec::new();
        for bytes in ["qd8", "qdu8"] {
            let run = self.chain(Dtype::F32, |chain| linear(chain, bytes, layer, weights, operands))?;
            ways.extend(run.map(|run| Way { name: bytes.to_string(), run }));
        }
        Ok(ways)
    }
}

#[rustfmt::skip] // One argument a line would run to pages.
fn linear(chain: &Chain, bytes: &str, layer: &Linear, weights: &QuantizedWeights, operands: &Operands) -> Result<()> {
    let Linear { rows, inputs, outputs, activation, .. } = *layer;
    let names = |operator: &str| ["create", "reshape", "setup"].map(|step| format!("xnn_{step}_{operator}"));
    let clamp = activation.and_then(Function::clamp);
    let [low, high] = clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
    let (library, x, y) = (chain.library, operands.inputs[0].as_ptr(), operands.output.as_ptr());
    // A row has a zero point and a scale. The spare bytes of a buffer serve as the spare rows that XNNPACK asks for.
    let [quantized, row_scales] = [rows * inputs, 8 * rows].map(|len| chain.keep(Buffer::zeroed(len)));
    let constants = [Buffer::copy_of(&weights.scales), Buffer::copy_of(&weights.bytes), Buffer::copy_of(&operands.bias)];
    let ([scales, weights, bias], mut workspace) = (constants.each_ref().map(Buffer::as_ptr), 0_usize);
    // SAFETY: the arguments follow xnnpack.h, the buffers have the layer's shapes, and creating copies the constants.
    unsafe {
        let [create, reshape, setup] = names(&format!("convert_nc_f32_{bytes}"));
        let operator = chain.create(|out| call!(library, create, (NO_FLAGS, out)))?;
        call!(library, reshape, (operator, rows, inputs, inputs, inputs, NULL))?;
        call!(library, setup, (operator, x, quantized, NULL, row_scales))?;

        let [create, reshape, setup] = names(&format!("fully_connected_nc_{bytes}_f32_qc8w"));
        let operator = chain.create(|out| call!(library, create,
            (inputs, outputs, inputs, outputs, scales, weights, bias, low, high, NO_FLAGS, NULL, out)))?;
        call!(library, reshape, (operator, rows, &raw mut workspace, NULL))?;
        call!(library, setup, (operator, quantized, y, chain.keep(Buffer::zeroed(workspace)), row_scales))?;
    }
    match activation {
        Some(function) if clamp.is_none() => chain.unary(function, &Tensor::new(y, &[rows, outputs]), y),
        _ => Ok(()),
    }
}
