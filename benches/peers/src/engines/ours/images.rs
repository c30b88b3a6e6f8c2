//! Convolutions, pools and elementwise operators.

use anyhow::Result;
use kernlet::half::{bf16, f16};
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{self, Activation, BinaryOp, Conv, Padding, Pool2d, UnaryOp};
use kernlet::{Context, Float, Layout, TensorMut, TensorRef};

use super::{Call, activation};
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::{Arithmetic, Dtype, Function, Op, Workload};

pub fn prepare<'a>(
    cx: Context,
    work: &Workload,
    operands: &'a Operands,
    direct_only: bool,
) -> Result<Option<Run<'a>>> {
    let plan = Plan { cx, work, operands, direct_only };
    match work.dtype {
        Dtype::F32 => plan.build::<f32>(),
        Dtype::F16 => plan.build::<f16>(),
        Dtype::Bf16 => plan.build::<bf16>(),
    }
}

struct Plan<'w, 'a> {
    cx: Context,
    work: &'w Workload,
    operands: &'a Operands,
    direct_only: bool,
}

impl<'a> Plan<'_, 'a> {
    fn build<T: Float>(self) -> Result<Option<Run<'a>>> {
        let work = self.work;
        let activation = work.activation.map_or(Activation::none(), activation);
        let padding = Padding::symmetric(work.padding);
        match work.op {
            _ if work.indirect => self.build_indirect::<T>(padding, activation),
            Op::Conv if work.is_line() => self.build_conv::<T, 1>(activation),
            Op::Conv => self.build_conv::<T, 2>(activation),
            Op::AveragePool | Op::MaxPool => {
                let builder = match work.op {
                    Op::MaxPool => Pool2d::max(work.window),
                    _ => Pool2d::average(work.window),
                };
                let pool = builder
                    .stride(work.stride)
                    .dilation(work.dilation)
                    .padding(padding)
                    .layout(work.layout)
                    .activation(activation)
                    .build()?;
                self.timed::<T, 1>(move |cx, [x], y| pool.run(cx, x, y))
            }
            Op::Unary(function) => {
                let op = unary_op(function);
                self.timed::<T, 1>(
                    #[inline(always)]
                    move |cx, [x], y| ops::unary(cx, op, x, y),
                )
            }
            Op::Binary(arithmetic) => {
                let op = binary_op(arithmetic);
                self.timed::<T, 2>(
                    #[inline(always)]
                    move |cx, [a, b], y| ops::binary(cx, op, a, b, y, activation),
                )
            }
            Op::MulAdd => self.timed::<T, 3>(
                #[inline(always)]
                |cx, [a, b, c], y| ops::mul_add(cx, a, b, c, y),
            ),
        }
    }

    /// A convolution along the last `AXES` of the height and the width.
    fn build_conv<T: Float, const AXES: usize>(self, activation: Activation) -> Result<Option<Run<'a>>> {
        let Self { cx, work, operands, direct_only } = self;
        let own = |pair: [usize; 2]| -> [usize; AXES] { std::array::from_fn(|axis| pair[2 - AXES + axis]) };
        let shape = |mut shape: Vec<usize>, layout| {
            let height = if layout == Layout::Nhwc { 1 } else { 2 };
            shape.drain(height..height + 2 - AXES);
            shape
        };
        let conv = Conv::<AXES>::builder(TensorRef::new(
            &operands.weights,
            &shape(work.weights().to_vec(), Layout::Nchw),
        )?)
        .bias(&operands.bias)
        .groups(work.groups)
        .stride(own(work.stride))
        .dilation(own(work.dilation))
        .padding(Padding::sides(own(work.padding), own(work.padding)))
        .layout(work.layout)
        .output_layout(work.output_layout)
        .activation(activation)
        .input_size_hint(own([work.input[2], work.input[3]]))
        .direct_only(direct_only)
        .build(&cx)?;
        let (input, output) =
            (shape(work.shape(work.input), work.layout), shape(work.output_shape(), work.output_layout));
        Call { cx, operands, inputs: vec![input], output }.timed::<T, 1>(move |cx, [x], y| conv.run(cx, x, y))
    }

    fn build_indirect<T: Float>(self, padding: Padding, activation: Activation) -> Result<Option<Run<'a>>> {
        let work = self.work;
        let window = Table::window(work.window).stride(work.stride).dilation(work.dilation).padding(padding);
        let table = window.build([work.input[2], work.input[3]])?;
        match work.op {
            Op::Conv => {
                let weights = TensorRef::new(&self.operands.weights, &work.weights())?;
                let weights = DepthwiseWeights::with_bias(weights, &self.operands.bias)?;
                self.timed::<T, 1>(move |cx, [x], y| {
                    indirect::depthwise(cx, &table, &weights, x, y, activation)
                })
            }
            Op::AveragePool => {
                let means = table.mean_multipliers();
                self.timed::<T, 1>(move |cx, [x], y| {
                    indirect::average_pool(cx, &table, &means, x, y, activation)
                })
            }
            _ => self.timed::<T, 1>(move |cx, [x], y| indirect::max_pool(cx, &table, x, y, activation)),
        }
    }

    /// Wraps `call`, which gets the `N` inputs and the output, and tries it once.
    fn timed<T: Float, const N: usize>(
        self,
        call: impl Fn(&mut Context, [TensorRef<T>; N], TensorMut<T>) -> kernlet::Result<()> + 'a,
    ) -> Result<Option<Run<'a>>> {
        let Self { mut cx, work, operands, .. } = self;
        if !work.flat {
            let inputs = work.inputs().into_iter().map(|size| work.shape(size)).collect();
            return Call { cx, operands, inputs, output: work.output_shape() }.timed(call);
        }
        // SAFETY: no engine writes an input.
        let data: [&[T]; N] = std::array::from_fn(|index| unsafe { operands.inputs[index].as_slice() });
        Run::checked(move || {
            // SAFETY: engines take turns, and the slice ends with this call.
            let y: &mut [T] = unsafe { operands.output.as_mut_slice() };
            call(&mut cx, data.map(TensorRef::from), y.into())
        })
        .map(Some)
    }
}

fn unary_op(function: Function) -> UnaryOp {
    match function {
        Function::Relu => UnaryOp::Relu,
        Function::Relu6 => UnaryOp::Clamp { min: 0.0, max: 6.0 },
        Function::Sigmoid => UnaryOp::Sigmoid,
        Function::Tanh => UnaryOp::Tanh,
        Function::Gelu => UnaryOp::Gelu,
        Function::HardSwish => UnaryOp::HardSwish,
        Function::Exp => UnaryOp::Exp,
        Function::Log => UnaryOp::Log,
    }
}

fn binary_op(arithmetic: Arithmetic) -> BinaryOp {
    match arithmetic {
        Arithmetic::Add => BinaryOp::Add,
        Arithmetic::Sub => BinaryOp::Sub,
        Arithmetic::Mul => BinaryOp::Mul,
        Arithmetic::Div => BinaryOp::Div,
        Arithmetic::Min => BinaryOp::Min,
        Arithmetic::Max => BinaryOp::Max,
        Arithmetic::SqDiff => BinaryOp::SquaredDifference,
        Arithmetic::Mod => BinaryOp::Fmod,
        Arithmetic::Pow => BinaryOp::Pow,
        Arithmetic::Atan2 => BinaryOp::Atan2,
    }
}
