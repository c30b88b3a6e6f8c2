//! The seeded data of one workload, which every engine shares.

use std::ops::Range;

use crate::buffer::Buffer;
use crate::workload::{Arithmetic, Dtype, Function, Op, Workload};

pub struct Operands {
    /// One buffer for each of [`Workload::inputs`].
    pub inputs: Vec<Buffer>,
    /// OIHW. Empty, like the bias, unless the workload is a convolution.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    pub output: Buffer,
}

impl Operands {
    /// Draws values that `precision` holds exactly, and stores them in the workload's type.
    pub fn new(work: &Workload, precision: Dtype) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |shape: &[usize], range: Range<f32>| {
            let values: Vec<_> = (0..shape.iter().product())
                .map(|_: usize| range.start + random.f32() * (range.end - range.start))
                .collect();
            match precision {
                Dtype::F32 => values,
                _ => Buffer::new(&values, precision).to_f32(),
            }
        };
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
}
