//! Convolutions, pools and elementwise operators.

use anyhow::{Result, bail, ensure};
use kernlet::Layout;

use super::Onednn;
use super::plan::{
    ARG_BIAS, ARG_FIRST_POST_OP, ARG_SRC_1, Argument, BINARY_ADD, CONVOLUTION_DIRECT, FORWARD_INFERENCE,
    Format, Memory, Plan, Step, create, dims, eltwise_algorithm,
};
use crate::buffer::Buffer;
use crate::engines::library::{Unsupported, call, if_supported};
use crate::operands::Operands;
use crate::timing::Run;
use crate::workload::{Arithmetic, Op, Workload};

// Values from dnnl_types.h.
const POOLING_MAX: i32 = 0x1ff;
const POOLING_AVERAGE_WITHOUT_PADDING: i32 = 0x3ff;

/// The two ways to run a layer whose tensors are not NHWC.
#[derive(Clone, Copy, PartialEq)]
pub enum Path {
    /// On the caller's layout.
    Plain,
    /// On oneDNN's channel blocks, with the reorders in and out. An NHWC output needs only the one in.
    Blocked,
}

impl Onednn {
    pub fn prepare<'a>(
        &'a self,
        work: &'a Workload,
        operands: &'a Operands,
        path: Path,
    ) -> Result<Option<Run<'a>>> {
        let all_nhwc = [work.layout, work.output_layout] == [Layout::Nhwc; 2];
        if path == Path::Blocked && (all_nhwc || !work.op.has_window()) {
            return Ok(None);
        }
        let plan = Plan::new(self);
        let steps = if_supported(Layer { plan: &plan, work, operands }.steps(path))?;
        Ok(steps.map(|steps| Run::new(move || plan.execute(&steps))))
    }
}

struct Layer<'a> {
    plan: &'a Plan<'a>,
    work: &'a Workload,
    operands: &'a Operands,
}

impl Layer<'_> {
    fn steps(&self, path: Path) -> Result<Vec<Step>> {
        let Self { plan, work, operands } = *self;
        let x = self.tensor(work.input, work.layout, &operands.inputs[0])?;
        let y = self.tensor(work.output, work.output_layout, &operands.output)?;
        if path == Path::Plain {
            return Ok(vec![self.operator(x, y)?]);
        }
        if work.output_layout == Layout::Nhwc {
            let nhwc_x = plan.memory(plan.describe(&work.input, work.dtype, Format::Nhwc)?, None)?;
            return Ok(vec![plan.reorder(x, nhwc_x)?, self.operator(nhwc_x, y)?]);
        }
        let blocked =
            |size: [usize; 4]| plan.memory(plan.describe(&size, work.dtype, plan.onednn.blocks[1])?, None);
        let blocked_y = blocked(work.output)?;
        let mut steps = Vec::new();
        // oneDNN's first-layer kernel reads NCHW itself.
        if work.op == Op::Conv && work.layout == Layout::Nchw && work.input[1] <= 3 {
            steps.push(self.operator(x, blocked_y)?);
        } else {
            let blocked_x = blocked(work.input)?;
            steps.extend([plan.reorder(x, blocked_x)?, self.operator(blocked_x, blocked_y)?]);
        }
        steps.push(plan.reorder(blocked_y, y)?);
        Ok(steps)
    }

    fn tensor(&self, size: [usize; 4], layout: Layout, buffer: &Buffer) -> Result<Memory> {
        let format = match layout {
            Layout::Nchw4 if self.work.shape(size).len() > 1 => Format::Nchw4,
            Layout::Nhwc => Format::Nhwc,
            _ => Format::Nchw,
        };
        self.plan.memory(self.plan.describe(&size, self.work.dtype, format)?, Some(buffer.as_ptr()))
    }

    #[rustfmt::skip] // One argument a line would run to pages.
    fn operator(&self, x: Memory, y: Memory) -> Result<Step> {
        let Self { plan, work, operands } = *self;
        let engine = plan.engine();
        let others = work.inputs().into_iter().zip(&operands.inputs).skip(1)
            .map(|(size, buffer)| self.tensor(size, work.layout, buffer))
            .collect::<Result<Vec<_>>>()?;
        let roles = [ARG_SRC_1, ARG_FIRST_POST_OP | ARG_SRC_1];
        let mut arguments: Vec<_> =
            roles.into_iter().zip(&others).map(|(role, memory)| Argument(role, memory.object)).collect();
        let attributes = plan.fusions(others.get(1), work.activation)?;
        let geometry = [work.window, work.stride, work.padding, work.dilation.map(|d| d - 1)].map(|pair| dims(&pair));
        let [window, stride, padding, gaps] = geometry.each_ref().map(|pair| pair.as_ptr());
        let (src, dst) = (x.descriptor, y.descriptor);

        // SAFETY: the arguments follow dnnl.h.
        let descriptor = unsafe {
            match work.op {
                Op::Conv => {
                    let [k, c, height, width] = work.weights();
                    let (size, format) = match work.groups {
                        1 => (vec![k, c, height, width], Format::Nchw),
                        groups => (vec![groups, k / groups, c, height, width], Format::Abcde),
                    };
                    let weights = plan.describe(&size, work.dtype, Format::Any)?;
                    let bias = plan.view(&[k], Format::Vector, plan.constant(&operands.bias))?;
                    let conv = create!(plan, "primitive_desc", "convolution_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, CONVOLUTION_DIRECT, src, weights, bias.descriptor, dst,
                         stride, gaps, padding, padding, attributes))?;
                    arguments.extend([plan.pack(&operands.weights, &size, format, conv)?, Argument(ARG_BIAS, bias.object)]);
                    conv
                }
                Op::AveragePool | Op::MaxPool => {
                    let kind = if work.op == Op::MaxPool { POOLING_MAX } else { POOLING_AVERAGE_WITHOUT_PADDING };
                    create!(plan, "primitive_desc", "pooling_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, kind, src, dst, stride, window, gaps, padding, padding, attributes))?
                }
                Op::Unary(function) => {
                    let (algorithm, alpha, beta) = eltwise_algorithm(function);
                    create!(plan, "primitive_desc", "eltwise_forward_primitive_desc_create",
                        (engine, FORWARD_INFERENCE, algorithm, src, dst, alpha, beta, attributes))?
                }
                Op::Binary(_) | Op::MulAdd => {
                    let algorithm = binary_algorithm(if let Op::Binary(op) = work.op { op } else { Arithmetic::Mul })?;
                    create!(plan, "primitive_desc", "binary_primitive_desc_create",
                        (engine, algorithm, src, others[0].descriptor, dst, attributes))?
                }
            }
        };
        // Reference loops count as missing. They take seconds, and nobody would deploy them.
        ensure!(!plan.implementation(descriptor)?.starts_with("ref"), Unsupported);
        plan.step(descriptor, x, y, arguments)
    }
}

fn binary_algorithm(arithmetic: Arithmetic) -> Result<i32> {
    Ok(match arithmetic {
        Arithmetic::Add => BINARY_ADD,
        Arithmetic::Mul => 0x1fff1,
        Arithmetic::Max => 0x1fff2,
        Arithmetic::Min => 0x1fff3,
        Arithmetic::Div => 0x1fff4,
        Arithmetic::Sub => 0x1fff5,
        _ => bail!(Unsupported),
    })
}
