//! Arithmetic and activations. Floats go to kernlet, in place where nothing else reads an operand.

mod binary;
mod formulas;
mod mul_add;
mod result;
mod unary;

pub(crate) use binary::Binary;
use kernlet::ops::{BinaryOp, UnaryOp};
pub(crate) use mul_add::MulAdd;
pub(super) use result::{KERNLET_RANK, on_one_axis};
pub(crate) use unary::Unary;

use self::binary::binary;
use self::formulas::one_by_one;
use self::unary::unary;

pub(super) const OPERATORS: super::Table = &[
    ("Add", |_| binary(BinaryOp::Add)),
    ("Sub", |_| binary(BinaryOp::Sub)),
    ("Mul", |_| binary(BinaryOp::Mul)),
    ("Div", |_| binary(BinaryOp::Div)),
    ("Pow", |_| binary(BinaryOp::Pow)),
    ("PRelu", |_| binary(BinaryOp::Prelu)),
    ("Min", |_| binary(BinaryOp::Min)),
    ("Max", |_| binary(BinaryOp::Max)),
    ("Sum", |_| binary(BinaryOp::Add)),
    ("Mod", |node| binary(if node.flag("fmod", false)? { BinaryOp::Fmod } else { BinaryOp::FloorMod })),
    ("Abs", |_| unary(UnaryOp::Abs)),
    ("Ceil", |_| unary(UnaryOp::Ceil)),
    ("Cos", |_| unary(UnaryOp::Cos)),
    ("Erf", |_| unary(UnaryOp::Erf)),
    ("Exp", |_| unary(UnaryOp::Exp)),
    ("Floor", |_| unary(UnaryOp::Floor)),
    ("HardSwish", |_| unary(UnaryOp::HardSwish)),
    ("Log", |_| unary(UnaryOp::Log)),
    ("Mish", |_| unary(UnaryOp::Mish)),
    ("Neg", |_| unary(UnaryOp::Neg)),
    ("Reciprocal", |_| unary(UnaryOp::Reciprocal)),
    ("Relu", |_| unary(UnaryOp::Relu)),
    ("Round", |_| unary(UnaryOp::Round)),
    ("Sigmoid", |_| unary(UnaryOp::Sigmoid)),
    ("Sin", |_| unary(UnaryOp::Sin)),
    ("Softplus", |_| unary(UnaryOp::Softplus)),
    ("Sqrt", |_| unary(UnaryOp::Sqrt)),
    ("Tanh", |_| unary(UnaryOp::Tanh)),
    ("Clip", unary::clip),
    ("Elu", |node| unary(UnaryOp::Elu { alpha: node.float("alpha")?.unwrap_or(1.0) })),
    ("Gelu", |node| {
        unary(node.choice("approximate", &[("none", UnaryOp::Gelu), ("tanh", UnaryOp::GeluTanh)])?)
    }),
    ("HardSigmoid", |node| {
        let (alpha, beta) = (node.float("alpha")?.unwrap_or(0.2), node.float("beta")?.unwrap_or(0.5));
        unary(UnaryOp::HardSigmoid { alpha, beta })
    }),
    ("LeakyRelu", |node| unary(UnaryOp::LeakyRelu { alpha: node.float("alpha")?.unwrap_or(0.01) })),
    ("Atan", formulas::atan),
    ("Celu", formulas::celu),
    ("Mean", formulas::mean),
    ("Selu", formulas::selu),
    ("Shrink", formulas::shrink),
    ("Softsign", formulas::softsign),
    ("Swish", formulas::swish),
    ("Tan", formulas::tan),
    ("ThresholdedRelu", formulas::thresholded_relu),
    ("Acos", |_| one_by_one(f32::acos)),
    ("Asin", |_| one_by_one(f32::asin)),
    ("Cosh", |_| one_by_one(f32::cosh)),
    ("Sinh", |_| one_by_one(f32::sinh)),
    ("Acosh", |_| one_by_one(|x| f64::from(x).acosh() as f32)),
    ("Asinh", |_| one_by_one(|x| f64::from(x).asinh() as f32)),
    ("Atanh", |_| one_by_one(|x| f64::from(x).atanh() as f32)),
];
