//! The elementwise functions in float64. tests/elementwise holds each to its own, tighter bound.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use kernlet::ops::{Activation, BinaryOp, UnaryOp};

use crate::values::Expected;

/// Five units in the last place of an `f32`: the widest of the documented bounds.
const RELATIVE: f64 = 5.0 * f32::EPSILON as f64;
const ABSOLUTE: f64 = 1e-6;
/// No activation is steeper than this, so none magnifies an error by more.
const STEEPEST: f64 = 1.5;

/// An activation, and the unary operator that does the same.
#[derive(Clone, Copy, Debug)]
pub struct Fused(pub Activation, pub Option<UnaryOp>);

impl Fused {
    pub const NONE: Self = Self(Activation::none(), None);

    pub const ALL: [Self; 13] = [
        Self(Activation::relu(), Some(UnaryOp::Relu)),
        Self(Activation::clamp(-0.5, 6.0), Some(UnaryOp::Clamp { min: -0.5, max: 6.0 })),
        Self(Activation::leaky_relu(0.1), Some(UnaryOp::LeakyRelu { alpha: 0.1 })),
        Self(Activation::elu(0.7), Some(UnaryOp::Elu { alpha: 0.7 })),
        Self(Activation::sigmoid(), Some(UnaryOp::Sigmoid)),
        Self(Activation::tanh(), Some(UnaryOp::Tanh)),
        Self(Activation::fast_tanh(), Some(UnaryOp::FastTanh)),
        Self(Activation::gelu(), Some(UnaryOp::Gelu)),
        Self(Activation::gelu_tanh(), Some(UnaryOp::GeluTanh)),
        Self(Activation::swish(), Some(UnaryOp::Swish)),
        Self(Activation::softplus(), Some(UnaryOp::Softplus)),
        Self(Activation::hard_sigmoid(0.2, 0.5), Some(UnaryOp::HardSigmoid { alpha: 0.2, beta: 0.5 })),
        Self(Activation::hard_swish(), Some(UnaryOp::HardSwish)),
    ];

    /// Favours none and the clamps, which kernels apply in registers.
    pub fn draw(rng: &mut fastrand::Rng) -> Self {
        match rng.u8(..4) {
            0 | 1 => Self::NONE,
            2 => Self::ALL[rng.usize(..2)],
            _ => Self::ALL[rng.usize(2..Self::ALL.len())],
        }
    }

    pub fn after(self, before: Expected) -> Expected {
        let Some(op) = self.1 else { return before };
        let overflows = (before.value as f32).is_infinite();
        let result = unary(op, if overflows { before.value * f64::INFINITY } else { before.value });
        let inherited = if overflows { 0.0 } else { STEEPEST * before.slack };
        Expected { slack: result.slack + inherited, ..result }
    }
}

pub fn unary_ops() -> impl Iterator<Item = UnaryOp> {
    use UnaryOp::*;
    let others = [Exp, Log, Erf, Abs, Neg, Sqrt, Reciprocal, Floor, Ceil, Round];
    Fused::ALL.into_iter().filter_map(|fused| fused.1).chain(others)
}

pub const BINARY_OPS: [BinaryOp; 13] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, Min, Max, SquaredDifference, FloorDiv, FloorMod, Fmod, Pow, Atan2, Prelu]
};

fn approximately(value: f64) -> Expected {
    Expected::within(value, 1.0, RELATIVE * value.abs() + ABSOLUTE)
}

pub fn unary(op: UnaryOp, x: f64) -> Expected {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let gated = |gate: f64| if gate == 0.0 { 0.0 } else { x * gate };
    approximately(match op {
        UnaryOp::Relu => x.clamp(0.0, f64::INFINITY),
        UnaryOp::Clamp { min, max } => x.clamp(min.into(), max.into()),
        UnaryOp::LeakyRelu { alpha } if x < 0.0 => f64::from(alpha) * x,
        UnaryOp::Elu { alpha } if x < 0.0 => f64::from(alpha) * x.exp_m1(),
        UnaryOp::LeakyRelu { .. } | UnaryOp::Elu { .. } => x,
        UnaryOp::Sigmoid => sigmoid(x),
        UnaryOp::Tanh => x.tanh(),
        UnaryOp::FastTanh if x.abs() >= 1e12 => return Expected::UNSPECIFIED,
        UnaryOp::FastTanh => x * (27.0 + x * x) / (27.0 + 9.0 * x * x),
        UnaryOp::Exp => x.exp(),
        UnaryOp::Log => x.ln(),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Gelu => gated(libm::erfc(-x * FRAC_1_SQRT_2) / 2.0),
        UnaryOp::GeluTanh => gated(sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3)))),
        UnaryOp::Swish => gated(sigmoid(x)),
        UnaryOp::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        UnaryOp::HardSigmoid { alpha, beta } => (f64::from(alpha) * x + f64::from(beta)).clamp(0.0, 1.0),
        UnaryOp::HardSwish => gated((x / 6.0 + 0.5).clamp(0.0, 1.0)),
        UnaryOp::Abs => x.abs(),
        UnaryOp::Neg => -x,
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Reciprocal => x.recip(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::Round => x.round_ties_even(),
        _ => unreachable!("{op:?} has no formula"),
    })
}

pub fn binary(op: BinaryOp, a: f64, b: f64) -> Expected {
    let wraps = || a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
    approximately(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min | BinaryOp::Max if a.is_nan() || b.is_nan() => f64::NAN,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::SquaredDifference => (a - b).powi(2),
        BinaryOp::FloorDiv if b == 0.0 => a / b,
        BinaryOp::FloorDiv => ((a - a % b) / b).round() - f64::from(wraps()),
        BinaryOp::FloorMod if wraps() => a % b + b,
        BinaryOp::FloorMod | BinaryOp::Fmod => a % b,
        BinaryOp::Pow => a.powf(b),
        BinaryOp::Atan2 => a.atan2(b),
        BinaryOp::Prelu if a < 0.0 => a * b,
        BinaryOp::Prelu => a,
        _ => unreachable!("{op:?} has no formula"),
    })
}
