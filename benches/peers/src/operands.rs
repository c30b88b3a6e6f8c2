//! The seeded data of one workload, which every engine shares.

use std::ops::Range;

use crate::buffer::Buffer;
use crate::problem::Problem;
use crate::workload::{Arithmetic, Dtype, Function, Op, Workload};

pub struct Operands {
    /// One buffer for each of [`Workload::inputs`] or [`Problem::inputs`].
    pub inputs: Vec<Buffer>,
    /// A convolution's or a linear layer's in PyTorch's order, or a norm's gains. Otherwise empty, like the bias.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    pub output: Buffer,
}

impl Operands {
    /// Draws values that `precision` holds exactly, and stores them in the workload's type.
    pub fn new(work: &Workload, precision: Dtype) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |shape: &[usize], range| draw(&mut random, shape, range, precision);
        let store = |values: Vec<f32>| Buffer::new(&values, work.dtype);

        let lowest = match work.op {
            Op::Unary(Function::Log) | Op::Binary(Arithmetic::Pow) => 0.1,
            _ => -4.0,
        };
        let inputs = (work.inputs().into_iter().zip([lowest..4.0, 0.5..2.0, 0.5..2.0]))
            .map(|(size, range)| store(draw(&work.shape(size), range)))
            .collect();
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        if work.op == Op::Conv {
            let shape = work.weights();
            let bound = (shape[1..].iter().product::<usize>() as f32).sqrt().recip();
            weights = draw(&shape, -bound..bound);
            bias = draw(&shape[..1], -1.0..1.0);
        }
        let output = store(vec![0.0; work.output_shape().iter().product()]);
        Self { inputs, weights, bias, output }
    }

    pub fn of_problem(problem: &Problem) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |shape: &[usize], range, precision| draw(&mut random, shape, range, precision);
        // Sums of this many products stay near the size of the input.
        let factors = |terms: usize| -(terms as f32).sqrt().recip()..(terms as f32).sqrt().recip();

        let second = if let Problem::MatMul(product) = problem { factors(product.inner) } else { -1.0..1.0 };
        let inputs = (problem.inputs().iter().zip([-4.0..4.0, second, -4.0..4.0]))
            .map(|(shape, range)| Buffer::new(&draw(shape, range, Dtype::F32), Dtype::F32))
            .collect();
        let (weight_count, range, bias_count) = match problem {
            Problem::Linear(layer) => (layer.outputs * layer.inputs, factors(layer.inputs), layer.outputs),
            Problem::LayerNorm(rows) => (rows.width, 0.5..2.0, rows.width),
            Problem::RmsNorm(rows) => (rows.width, 0.5..2.0, 0),
            Problem::GroupNorm(groups) => (groups.size[1], 0.5..2.0, groups.size[1]),
            Problem::Conv(conv) => (
                conv.weights().iter().product(),
                factors(conv.group_inputs() * conv.taps()),
                conv.output.channels,
            ),
            _ => (0, 0.0..0.0, 0),
        };
        Self {
            inputs,
            weights: draw(&[weight_count], range, problem.weight_type()),
            bias: draw(&[bias_count], -1.0..1.0, Dtype::F32),
            output: Buffer::floats(problem.output().iter().product()),
        }
    }
}

/// Uniform values that `precision` holds exactly.
fn draw(random: &mut fastrand::Rng, shape: &[usize], range: Range<f32>, precision: Dtype) -> Vec<f32> {
    let values: Vec<_> = (0..shape.iter().product())
        .map(|_: usize| range.start + random.f32() * (range.end - range.start))
        .collect();
    match precision {
        Dtype::F32 => values,
        _ => Buffer::new(&values, precision).to_f32(),
    }
}
