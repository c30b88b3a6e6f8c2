//! Prepares, checks and times every engine on one linear layer with 8-bit weights, from `f32` to `f32`.

use anyhow::{Context as _, Result, bail};

use crate::agreement::output_of;
use crate::bench::{Bench, Times};
use crate::buffer::Buffer;
use crate::limits;
use crate::operands::Operands;
use crate::problem::{Linear, Problem};
use crate::quantized::BYTES_TO_A_LANE;
use crate::timing::Run;
use crate::workload::Dtype;

/// The step of bytes that span the inputs, which lie within ±4.
pub const INPUT_STEP: f32 = 4.0 / 127.0;

/// Rounding the inputs gives a result a deviation of at most a sixth of a step, so this is nine deviations.
const TOLERANCE: f32 = 1.5 * INPUT_STEP;

pub struct QuantizedWeights {
    /// In PyTorch's order.
    pub bytes: Vec<i8>,
    pub scales: Vec<f32>,
}

impl QuantizedWeights {
    /// Draws them, and sets `floats` to what they stand for.
    fn new(layer: &Linear, floats: &mut [f32]) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        // Without VNNI, oneDNN saturates sums of two products, or halves the weights. These survive both.
        let bytes: Vec<_> = floats.iter().map(|_| 2 * random.i8(-32..=32)).collect();
        let largest = (layer.inputs as f32).sqrt().recip() / 64.0;
        let scales: Vec<_> = (0..layer.outputs).map(|_| largest * (1.0 - random.f32() / 2.0)).collect();
        for (index, (float, &byte)) in floats.iter_mut().zip(&bytes).enumerate() {
            *float = f32::from(byte) * scales[index / layer.inputs];
        }
        Self { bytes, scales }
    }
}

impl Bench {
    pub fn race_quantized_linear(&self, layer: &Linear) -> Result<Times> {
        let floats = Problem::Linear(*layer);
        let mut operands = Operands::of_problem(&floats);
        let weights = QuantizedWeights::new(layer, &mut operands.weights);
        let expected = self.expected(&floats, &operands)?;
        let check = |name: &str, run: &mut Run| {
            compare(&output_of(run, &operands), &expected)
                .with_context(|| format!("{name} disagrees with the first peer's f32 result"))
        };

        let mut ours = self.kernlet.prepare_quantized_linear(layer, &weights, &operands)?;
        ours.iter_mut().try_for_each(|run| check("kernlet", run))?;
        let xnnpack = self.xnnpack.quantized_linear_ways(layer, &weights, &operands)?;
        let onednn = self.onednn.quantized_linear_ways(layer, &weights, &operands)?;
        let [xnnpack, onednn] =
            [self.fastest("XNNPACK", xnnpack, check)?, self.fastest("oneDNN", onednn, check)?];
        let (baseline_name, baseline) = match self.kernlet.threads {
            1 => ("f32", self.kernlet.prepare_problem(&floats, &operands)?),
            _ => (
                "one-thread",
                self.kernlet.on_one_thread().prepare_quantized_linear(layer, &weights, &operands)?,
            ),
        };

        let touched = Operands {
            inputs: vec![Buffer::floats(layer.rows * layer.inputs), Buffer::copy_of(&weights.bytes)],
            weights: Vec::new(),
            bias: Vec::new(),
            output: Buffer::floats(layer.rows * layer.outputs),
        };
        touched.inputs[0].poison();
        let target = self.kernlet.target;
        let arithmetic =
            floats.multiply_adds().map(|count| limits::arithmetic(count / BYTES_TO_A_LANE, target));
        let memory = Some(limits::memory(&touched, Dtype::F32, target));
        Ok(self.time([ours, xnnpack, onednn, None], (baseline_name, baseline), [arithmetic, memory]))
    }
}

fn compare(got: &[f32], expected: &[f32]) -> Result<()> {
    let agree = |(got, expected): (&f32, &f32)| (got - expected).abs() <= TOLERANCE;
    match got.iter().zip(expected).position(|pair| !agree(pair)) {
        Some(index) => bail!("element {index} is {}, and should be {}", got[index], expected[index]),
        None => Ok(()),
    }
}
