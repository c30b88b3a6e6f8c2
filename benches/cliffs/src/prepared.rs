//! A call with its operator built and its tensors filled.

use anyhow::{Context as _, Result, bail, ensure};
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Activation, BinaryOp, Conv2d, Padding, Pool2d, UnaryOp};
use kernlet::{Context, Float, Layout, Tensor};

use crate::call::Call;
use crate::operand::{Operand, varied};

pub trait Prepared {
    fn run(&mut self, cx: &mut Context) -> kernlet::Result<()>;
    fn output(&self) -> Vec<f32>;
}

pub fn prepare(call: &Call, cx: &Context) -> Result<Box<dyn Prepared>> {
    Ok(match call.dtype.as_str() {
        "f32" => Box::new(Typed::<f32>::new(call, cx)?),
        "f16" => Box::new(Typed::<f16>::new(call, cx)?),
        "bf16" => Box::new(Typed::<bf16>::new(call, cx)?),
        other => bail!("unknown dtype `{other}`"),
    })
}

enum Operator {
    Conv(Box<Conv2d>),
    Pool(Pool2d),
    Softmax(usize),
    Copy,
    Unary(UnaryOp),
    Binary(BinaryOp),
    MulAdd,
    PlainLoop,
}

impl Operator {
    fn new(call: &Call, cx: &Context) -> Result<Self> {
        let pool = |builder: ops::Pool2dBuilder| {
            let builder = builder.stride(call.stride).dilation(call.dilation).layout(call.layout);
            builder.padding(Padding::symmetric(call.padding)).build()
        };
        Ok(match call.op.as_str() {
            "conv" => Self::Conv(Box::new(conv(call, cx)?)),
            "maxpool" => Self::Pool(pool(Pool2d::max(call.window))?),
            "avgpool" => Self::Pool(pool(Pool2d::average(call.window))?),
            "softmax" => Self::Softmax(call.axis),
            "copy" => Self::Copy,
            "relu" => Self::Unary(UnaryOp::Relu),
            "exp" => Self::Unary(UnaryOp::Exp),
            "add" => Self::Binary(BinaryOp::Add),
            "mul" => Self::Binary(BinaryOp::Mul),
            "pow" => Self::Binary(BinaryOp::Pow),
            "muladd" => Self::MulAdd,
            "loop" => {
                ensure!(
                    call.shape.len() == 1 && call.output_strides.is_none(),
                    "`loop` takes one axis, and no `ys`"
                );
                Self::PlainLoop
            }
            other => bail!("unknown op `{other}`"),
        })
    }
}

fn image_dims(call: &Call) -> Result<[usize; 4]> {
    call.shape[..].try_into().context("`x` must be N, C, H, W")
}

fn conv(call: &Call, cx: &Context) -> Result<Conv2d> {
    let [_, channels, height, width] = image_dims(call)?;
    let depth = channels.checked_div(call.groups).context("`g` is 0")?;
    let [rows, columns] = call.window;
    let scale = ((depth * rows * columns) as f32).sqrt().recip();
    let shape = [call.out_channels.unwrap_or(channels), depth, rows, columns];
    let weights = Tensor::from_fn(&shape, |n| scale * varied(!n))?;
    let builder = Conv2d::builder(&weights)
        .groups(call.groups)
        .stride(call.stride)
        .dilation(call.dilation)
        .padding(Padding::symmetric(call.padding))
        .layout(call.layout)
        .direct_only(call.direct_only);
    Ok(if call.hint { builder.input_size_hint([height, width]) } else { builder }.build(cx)?)
}

struct Typed<T: Float> {
    operator: Operator,
    input: Operand<T>,
    other: Operand<T>,
    output: Operand<T>,
}

impl<T: Float> Typed<T> {
    fn new(call: &Call, cx: &Context) -> Result<Self> {
        let operator = Operator::new(call, cx)?;
        let in_order = |shape: &[usize]| (0..shape.len()).collect::<Vec<_>>();
        // Images count their elements as NHWC does, where a batch of pixels equals a row of them.
        let (shape, order) = match operator {
            Operator::Conv(_) | Operator::Pool(_) => (
                call.layout.shape(image_dims(call)?)?.to_vec(),
                match call.layout {
                    Layout::Nchw => vec![0, 2, 3, 1],
                    Layout::Nchw4 => vec![0, 2, 3, 1, 4],
                    _ => vec![0, 1, 2, 3],
                },
            ),
            _ => (call.shape.clone(), in_order(&call.shape)),
        };
        let output_shape = match &operator {
            Operator::Conv(conv) => conv.output_shape(&shape)?.to_vec(),
            Operator::Pool(pool) => pool.output_shape(&shape)?.to_vec(),
            _ => shape.clone(),
        };
        let other_shape = match operator {
            Operator::Binary(_) | Operator::MulAdd => call.other_shape.as_deref().unwrap_or(&shape),
            _ => &[],
        };
        // Most powers of a negative number are NaN.
        let value = |n| if call.op == "pow" { varied(n).abs() } else { varied(n) };
        let other_value = |n| call.other_value.unwrap_or_else(|| value(n));
        Ok(Self {
            operator,
            input: Operand::new(&shape, call.input_strides.as_deref(), &order, value)?,
            other: Operand::new(
                other_shape,
                call.other_strides.as_deref(),
                &in_order(other_shape),
                other_value,
            )?,
            output: Operand::new(&output_shape, call.output_strides.as_deref(), &order, |_| f32::NAN)?,
        })
    }

    fn plain_loop(&mut self) {
        let (input, stride) = (self.input.memory.as_slice(), self.input.strides[0]);
        let first = if stride < 0 { input.len() - 1 } else { 0 };
        for (index, y) in self.output.memory.as_mut_slice().iter_mut().enumerate() {
            *y = T::from_f32(input[first.wrapping_add_signed(index as isize * stride)].to_f32().max(0.0));
        }
    }
}

impl<T: Float> Prepared for Typed<T> {
    fn run(&mut self, cx: &mut Context) -> kernlet::Result<()> {
        let (x, b, y) = (self.input.view()?, self.other.view()?, self.output.view_mut()?);
        match &self.operator {
            Operator::Conv(conv) => conv.run(cx, x, y),
            Operator::Pool(pool) => pool.run(cx, x, y),
            Operator::Softmax(axis) => ops::softmax(cx, x, y, *axis),
            Operator::Copy => ops::convert(cx, x, y),
            Operator::Unary(op) => ops::unary(cx, *op, x, y),
            Operator::Binary(op) => ops::binary(cx, *op, x, b, y, Activation::none()),
            Operator::MulAdd => ops::mul_add(cx, x, b, b, y),
            Operator::PlainLoop => {
                self.plain_loop();
                Ok(())
            }
        }
    }

    fn output(&self) -> Vec<f32> {
        self.output.values()
    }
}
