//! Elementwise and softmax cases.

use std::iter;

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Context, Float, Layout, Tensor};

use crate::Result;
use crate::array::{Array, has_layouts, shape_in};
use crate::case::Case;
use crate::verdict::Attempt;

#[derive(Clone, Copy)]
enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp, Activation),
    MulAdd,
    Softmax { axis: usize, log: bool },
}

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let operator = Operator::new(case)?;
    let inputs = (0..operator.arity()).map(|index| case.input(index)).collect::<Result<Vec<_>>>()?;
    let shape = broadcast_shape(&inputs);

    let mut attempts = Vec::new();
    let mut attempt =
        |operator: Operator, layout: Option<Layout>, inputs: Vec<Tensor<T>>, shape: &[usize]| {
            let form = layout.map_or("as stored".to_string(), |layout| format!("{layout:?}"));
            if inputs[0].shape() == shape {
                let output = operator.run_in_place(cx, &inputs);
                attempts.push(Attempt::new(format!("{form}, in place"), layout, output));
            }
            attempts.push(Attempt::new(form, layout, operator.run(cx, &inputs, shape)));
        };
    attempt(operator, None, inputs.iter().map(|input| input.to_tensor()).collect(), &shape);
    // Blocking the channels would hide a mismatch that a case wants refused.
    if has_layouts(&shape) && case.expected().is_some() {
        for layout in [Layout::Nhwc, Layout::Nchw4] {
            let Some(operator) = operator.in_layout(layout, shape.len()) else { continue };
            let inputs = inputs.iter().map(|input| arrange_operand(input, &shape, layout).to_tensor());
            attempt(operator, Some(layout), inputs.collect(), &shape_in(layout, &shape));
        }
    }
    Ok(attempts)
}

fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    iter::repeat_n(1, rank - shape.len()).chain(shape.iter().copied()).collect()
}

/// NumPy's result shape. Where the operands conflict the first wins, and the library must notice.
fn broadcast_shape(inputs: &[&Array]) -> Vec<usize> {
    let rank = inputs.iter().map(|input| input.shape.len()).max().unwrap_or(0);
    let sizes = |axis: usize| inputs.iter().map(move |input| with_rank(&input.shape, rank)[axis]);
    (0..rank).map(|axis| sizes(axis).find(|&size| size != 1).unwrap_or(1)).collect()
}

/// An operand in `layout`, still broadcasting to the same elements of `output`.
fn arrange_operand(operand: &Array, output: &[usize], layout: Layout) -> Array {
    let operand = Array { shape: with_rank(&operand.shape, output.len()), ..operand.clone() };
    if layout == Layout::Nchw4 && operand.shape[1] < output[1] {
        return Array { shape: [&operand.shape[..], &[1]].concat(), ..operand };
    }
    operand.arranged(layout)
}

impl Operator {
    fn new(case: &Case) -> Result<Self> {
        Ok(if let Some(op) = unary_op(case)? {
            Self::Unary(op)
        } else if let Some(op) = binary_op(&case.op) {
            Self::Binary(op, case.attributes.activation()?)
        } else if case.op == "MulAdd" {
            Self::MulAdd
        } else if let "Softmax" | "LogSoftmax" = case.op.as_str() {
            let (axis, rank) = (case.attributes.integer("axis", -1)?, case.input(0)?.shape.len());
            let axis = if axis < 0 { rank.wrapping_add_signed(axis as isize) } else { axis as usize };
            Self::Softmax { axis, log: case.op == "LogSoftmax" }
        } else {
            return Err(format!("unknown operator {}", case.op).into());
        })
    }

    /// The same operator on images in `layout`, unless channel blocks would split a softmax's axis.
    fn in_layout(self, layout: Layout, rank: usize) -> Option<Self> {
        let Self::Softmax { axis, log } = self else { return Some(self) };
        let axis = match (layout, axis) {
            (Layout::Nhwc, 1) => rank - 1,
            (Layout::Nhwc, 2..) => axis - 1,
            (_, 1) => return None,
            _ => axis,
        };
        Some(Self::Softmax { axis, log })
    }

    fn arity(self) -> usize {
        match self {
            Self::Unary(_) | Self::Softmax { .. } => 1,
            Self::Binary(..) => 2,
            Self::MulAdd => 3,
        }
    }

    fn run<T: Float>(self, cx: &mut Context, x: &[Tensor<T>], shape: &[usize]) -> kernlet::Result<Tensor<T>> {
        let mut y = Array::unwritten(shape).to_tensor();
        match self {
            Self::Unary(op) => ops::unary(cx, op, &x[0], &mut y),
            Self::Binary(op, activation) => ops::binary(cx, op, &x[0], &x[1], &mut y, activation),
            Self::MulAdd => ops::mul_add(cx, &x[0], &x[1], &x[2], &mut y),
            Self::Softmax { axis, log: false } => ops::softmax(cx, &x[0], &mut y, axis),
            Self::Softmax { axis, log: true } => ops::log_softmax(cx, &x[0], &mut y, axis),
        }?;
        Ok(y)
    }

    /// Overwrites a copy of the first operand.
    fn run_in_place<T: Float>(self, cx: &mut Context, x: &[Tensor<T>]) -> kernlet::Result<Tensor<T>> {
        let mut y = x[0].clone();
        match self {
            Self::Unary(op) => ops::unary_in_place(cx, op, &mut y),
            Self::Binary(op, activation) => ops::binary_in_place(cx, op, &mut y, &x[1], activation),
            Self::MulAdd => ops::mul_add_in_place(cx, &mut y, &x[1], &x[2]),
            Self::Softmax { axis, log: false } => ops::softmax_in_place(cx, &mut y, axis),
            Self::Softmax { axis, log: true } => ops::log_softmax_in_place(cx, &mut y, axis),
        }?;
        Ok(y)
    }
}

fn unary_op(case: &Case) -> Result<Option<UnaryOp>> {
    let float = |name, default| case.attributes.float(name, default);
    Ok(Some(match case.op.as_str() {
        "Abs" => UnaryOp::Abs,
        "Ceil" => UnaryOp::Ceil,
        "Clip" => UnaryOp::Clamp { min: float("min", f32::NEG_INFINITY)?, max: float("max", f32::INFINITY)? },
        "Cos" => UnaryOp::Cos,
        "Elu" => UnaryOp::Elu { alpha: float("alpha", 1.0)? },
        "Erf" => UnaryOp::Erf,
        "Exp" => UnaryOp::Exp,
        "FastTanh" => UnaryOp::FastTanh,
        "Floor" => UnaryOp::Floor,
        "Gelu" => match case.attributes.text("approximate")? {
            None | Some("none") => UnaryOp::Gelu,
            Some("tanh") => UnaryOp::GeluTanh,
            Some(other) => return Err(format!("unknown approximation {other}").into()),
        },
        "HardSigmoid" => UnaryOp::HardSigmoid { alpha: float("alpha", 0.2)?, beta: float("beta", 0.5)? },
        "HardSwish" => UnaryOp::HardSwish,
        "LeakyRelu" => UnaryOp::LeakyRelu { alpha: float("alpha", 0.01)? },
        "Log" => UnaryOp::Log,
        "Mish" => UnaryOp::Mish,
        "Neg" => UnaryOp::Neg,
        "Reciprocal" => UnaryOp::Reciprocal,
        "Relu" => UnaryOp::Relu,
        "Round" => UnaryOp::Round,
        "Rsqrt" => UnaryOp::Rsqrt,
        "Sigmoid" => UnaryOp::Sigmoid,
        "Sin" => UnaryOp::Sin,
        "Softplus" => UnaryOp::Softplus,
        "Sqrt" => UnaryOp::Sqrt,
        "Swish" if float("alpha", 1.0)? == 1.0 => UnaryOp::Swish,
        "Tanh" => UnaryOp::Tanh,
        _ => return Ok(None),
    }))
}

fn binary_op(name: &str) -> Option<BinaryOp> {
    Some(match name {
        "Add" => BinaryOp::Add,
        "Atan2" => BinaryOp::Atan2,
        "Div" => BinaryOp::Div,
        "FloorDiv" => BinaryOp::FloorDiv,
        "FloorMod" => BinaryOp::FloorMod,
        "Fmod" => BinaryOp::Fmod,
        "Max" => BinaryOp::Max,
        "Min" => BinaryOp::Min,
        "Mul" => BinaryOp::Mul,
        "PRelu" => BinaryOp::Prelu,
        "Pow" => BinaryOp::Pow,
        "SquaredDifference" => BinaryOp::SquaredDifference,
        "Sub" => BinaryOp::Sub,
        _ => return None,
    })
}
