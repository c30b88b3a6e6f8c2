//! Prepares, checks and times every engine on one 8-bit convolution.

use anyhow::{Context as _, Result, bail};

use crate::bench::{Bench, Times};
use crate::buffer::Buffer;
use crate::engines::Way;
use crate::limits;
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::{Dtype, Workload};

/// A dot-product instruction does this many multiply-adds in the time of one on `f32`.
pub const BYTES_TO_A_LANE: usize = 4;

/// An NHWC layer from `i8` to `i8`, with a scale and an `i32` bias for each output channel.
#[derive(Debug, PartialEq)]
pub struct QuantizedConv {
    /// The same layer on floats.
    pub layer: Workload,
    /// Of the input and of the output, whose scales are 1.
    pub zero_point: i8,
}

/// How an engine spells the numbers of the input and of the output.
#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Signed,
    /// As `u8`s that are 128 larger.
    Unsigned,
}

pub struct QuantizedOperands {
    /// The signed input and the weights, which a call must read, and the output.
    pub tensors: Operands,
    pub unsigned_input: Buffer,
    /// In PyTorch's order.
    pub weights: Vec<i8>,
    pub scales: Vec<f32>,
    pub bias: Vec<i32>,
}

impl QuantizedOperands {
    fn new(layer: &Workload) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let count = |size: &[usize]| 0..size.iter().product::<usize>();
        let input: Vec<_> = count(&layer.input).map(|_| random.i8(..)).collect();
        let unsigned: Vec<_> = input.iter().map(|&byte| byte as u8 ^ 0x80).collect();
        // Without VNNI, oneDNN saturates sums of two products, or halves the weights. These survive both.
        let weights: Vec<_> = count(&layer.weights()).map(|_| 2 * random.i8(-32..=32)).collect();
        // The scales spread the outputs over their range.
        let largest = (count(&layer.weights()[1..]).len() as f32).sqrt().recip() / 64.0;
        let scales: Vec<_> = (0..layer.output[1]).map(|_| largest * (1.0 - random.f32() / 2.0)).collect();
        let bias = scales.iter().map(|scale| (f32::from(random.i8(-16..=16)) / scale) as i32).collect();
        let tensors = Operands {
            inputs: vec![Buffer::copy_of(&input), Buffer::copy_of(&weights)],
            weights: Vec::new(),
            bias: Vec::new(),
            output: Buffer::zeroed(count(&layer.output).len()),
        };
        Self { tensors, unsigned_input: Buffer::copy_of(&unsigned), weights, scales, bias }
    }

    pub fn input(&self, sign: Sign) -> &Buffer {
        if sign == Sign::Signed { &self.tensors.inputs[0] } else { &self.unsigned_input }
    }

    /// What one call writes, as signed bytes.
    fn output_of(&self, run: &mut Run, sign: Sign) -> Vec<i8> {
        self.tensors.output.poison();
        run.once();
        let flip = if sign == Sign::Signed { 0 } else { i8::MIN };
        // SAFETY: no engine runs while the slice is in use.
        unsafe { self.tensors.output.as_slice::<i8>() }.iter().map(|byte| byte ^ flip).collect()
    }
}

impl Bench {
    pub fn race_quantized(&self, conv: &QuantizedConv) -> Result<Times> {
        let (layer, operands) = (&conv.layer, QuantizedOperands::new(&conv.layer));
        let mut xnnpack =
            self.xnnpack.prepare_quantized(conv, &operands)?.context("XNNPACK lacks this layer")?;
        let expected = operands.output_of(&mut xnnpack, Sign::Signed);
        let check = |name: &str, run: &mut Run, sign| {
            compare(&operands.output_of(run, sign), &expected)
                .with_context(|| format!("{name} disagrees with XNNPACK"))
        };

        let mut ours = self.kernlet.prepare_quantized(conv, &operands)?;
        check("kernlet", &mut ours, Sign::Signed)?;
        let mut ways = Vec::new();
        for sign in [Sign::Signed, Sign::Unsigned] {
            for Way { name, mut run } in self.onednn.quantized_ways(conv, &operands, sign)? {
                check(&format!("oneDNN ({name})"), &mut run, sign)?;
                ways.push(Way { name, run });
            }
        }
        let onednn = self.fastest("oneDNN", ways, |_, _| Ok(()))?;
        let floats = Operands::new(layer, Dtype::F32);
        let (baseline_name, baseline) = match self.kernlet.threads {
            1 => ("f32", self.kernlet.prepare(layer, &floats)?),
            _ => ("one-thread", Some(self.kernlet.on_one_thread().prepare_quantized(conv, &operands)?)),
        };

        let target = self.kernlet.target;
        let arithmetic = Some(limits::arithmetic(layer.multiply_adds() / BYTES_TO_A_LANE, target));
        let memory = Some(limits::memory(&operands.tensors, Dtype::F32, target));
        Ok(self.time(
            [Some(ours), Some(xnnpack), onednn, None],
            (baseline_name, baseline),
            [arithmetic, memory],
        ))
    }
}

/// Engines scale in different orders, so a value near a tie may round either way.
fn compare(got: &[i8], expected: &[i8]) -> Result<()> {
    match got.iter().zip(expected).position(|(&got, &expected)| got.abs_diff(expected) > 1) {
        Some(index) => bail!("element {index} is {}, and should be {}", got[index], expected[index]),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::compare;

    #[test]
    fn bytes_agree_within_one_step() {
        assert!(compare(&[-128, 5, 127], &[-127, 5, 126]).is_ok());
        assert!(compare(&[0, 3], &[0, 5]).is_err());
        assert!(compare(&[-128], &[127]).is_err());
    }
}
