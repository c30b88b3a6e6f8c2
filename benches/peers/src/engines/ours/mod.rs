//! kernlet, through its public API. Each timed call builds its views and is validated afresh.

mod attention;
mod images;
mod linear;
mod matmul;
mod norm;
mod quantized;
mod quantized_linear;
mod reduce;
mod spatial;

use anyhow::Result;
use kernlet::ops::{self, Activation};
use kernlet::{Context, Extension, Float, Target, TensorMut, TensorRef};

use crate::operands::Operands;
use crate::problem::Problem;
use crate::timing::Run;
use crate::workload::{Function, Workload};

#[derive(Clone, Copy)]
pub struct Kernlet {
    pub target: Target,
    pub threads: usize,
    pub direct_only: bool,
    pub dot_products: bool,
    pub full_range: bool,
}

impl Kernlet {
    pub fn on_one_thread(self) -> Self {
        Self { threads: 1, ..self }
    }

    fn context(self) -> Result<Context> {
        let cx = Context::new().with_target(self.target)?.with_threads(self.threads)?;
        Ok(if self.dot_products { cx } else { cx.without_extension(Extension::DotProduct) })
    }

    pub fn prepare<'a>(self, work: &Workload, operands: &'a Operands) -> Result<Option<Run<'a>>> {
        images::prepare(self.context()?, work, operands, self.direct_only)
    }

    pub fn prepare_problem<'a>(self, problem: &Problem, operands: &'a Operands) -> Result<Option<Run<'a>>> {
        let call = Call { cx: self.context()?, operands, inputs: problem.inputs(), output: problem.output() };
        match problem {
            Problem::Linear(layer) => linear::prepare(call, layer),
            Problem::MatMul(product) => matmul::prepare(call, product),
            Problem::Attention(attention) => attention::prepare(call, attention),
            Problem::Softmax(_) => call.timed::<f32, 1>(|cx, [x], y| ops::softmax(cx, x, y, 1)),
            Problem::LayerNorm(_) => norm::layer(call),
            Problem::RmsNorm(_) => norm::rms(call),
            Problem::GroupNorm(groups) => norm::group(call, groups),
            Problem::Reduce(reduction) => reduce::prepare(call, reduction),
            Problem::Conv(conv) => spatial::convolution(call, conv, self.direct_only),
            Problem::Resize(resizing) if resizing.input.size.len() == 1 => {
                spatial::resize::<1>(call, resizing)
            }
            Problem::Resize(resizing) => spatial::resize::<2>(call, resizing),
            Problem::Transpose(permutation) => spatial::transpose(call, permutation),
        }
    }
}

/// The context, the operands and their shapes.
struct Call<'a> {
    cx: Context,
    operands: &'a Operands,
    inputs: Vec<Vec<usize>>,
    output: Vec<usize>,
}

impl<'a> Call<'a> {
    /// Wraps `operator`, which gets the `N` inputs and the output, and tries it once.
    fn timed<T: Float, const N: usize>(
        self,
        operator: impl Fn(&mut Context, [TensorRef<T>; N], TensorMut<T>) -> kernlet::Result<()> + 'a,
    ) -> Result<Option<Run<'a>>> {
        let Self { mut cx, operands, inputs: shapes, output } = self;
        // SAFETY: no engine writes an input.
        let data: [&[T]; N] = std::array::from_fn(|index| unsafe { operands.inputs[index].as_slice() });
        Run::checked(move || {
            let mut inputs = data.map(TensorRef::from);
            for ((input, data), shape) in inputs.iter_mut().zip(data).zip(&shapes) {
                *input = TensorRef::new(data, shape)?;
            }
            // SAFETY: engines take turns, and the slice ends with this call.
            let y = unsafe { operands.output.as_mut_slice() };
            operator(&mut cx, inputs, TensorMut::new(y, &output)?)
        })
        .map(Some)
    }
}

fn activation(function: Function) -> Activation {
    match function {
        Function::Relu => Activation::relu(),
        Function::Relu6 => Activation::relu6(),
        Function::Sigmoid => Activation::sigmoid(),
        Function::Tanh => Activation::tanh(),
        Function::Gelu => Activation::gelu(),
        Function::HardSwish => Activation::hard_swish(),
        Function::Exp | Function::Log => unreachable!("the parser takes neither as an activation"),
    }
}
