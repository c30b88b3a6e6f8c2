//! Every function, with its definition in float64 and its documented bound.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Context, Float};

use crate::bounds::Bound::{self, CorrectlyRounded, Quotient, Within};
use crate::bounds::Format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Unary(UnaryOp),
    Binary(BinaryOp),
}

pub struct Function {
    pub name: &'static str,
    pub op: Op,
    pub bound: Bound,
    /// A unary function ignores the second argument.
    pub reference: fn(f64, f64) -> f64,
}

/// The largest error met so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    pub share_of_bound: f64,
    pub inputs: [f32; 2],
    pub got: f64,
    pub want: f64,
}

impl Function {
    pub fn is_unary(&self) -> bool {
        matches!(self.op, Op::Unary(_))
    }

    pub fn run<T: Float>(&self, cx: &mut Context, a: &[T], b: &[T]) -> Vec<T> {
        let mut y = vec![T::default(); a.len()];
        match self.op {
            Op::Unary(op) => ops::unary(cx, op, a, &mut y),
            Op::Binary(op) => ops::binary(cx, op, a, b, &mut y, Activation::none()),
        }
        .unwrap();
        y
    }

    /// Whether the sign of a zero result is specified.
    pub fn signs_zero(&self) -> bool {
        use {BinaryOp::*, UnaryOp::*};
        !matches!(self.op, Op::Unary(Relu | Clamp { .. } | HardSigmoid { .. }) | Op::Binary(Min | Max))
    }

    /// Raises `worst` to the errors of `results`, which were computed in `T` from `a` and `b`.
    pub fn judge<T: Format>(&self, [a, b, results]: [&[f32]; 3], worst: &mut Worst) {
        let signs_zero = self.signs_zero();
        for ((&a, &b), &got) in a.iter().zip(b).zip(results) {
            let (got, want) = (f64::from(got), (self.reference)(a.into(), b.into()));
            if got.to_bits() == want.to_bits() {
                continue;
            }
            let broken = match self.op {
                _ if signs_zero && got == 0.0 && want == 0.0 => true,
                Op::Unary(UnaryOp::Sigmoid) => got < 0.0 || got > 1.0,
                Op::Unary(UnaryOp::Tanh | UnaryOp::Erf) => got.abs() > 1.0,
                Op::Unary(UnaryOp::Gelu | UnaryOp::GeluTanh) => a < 0.0 && got > 0.0,
                Op::Unary(UnaryOp::FastTanh) if a.abs() >= 1e12 => continue,
                _ => false,
            };
            let share_of_bound = if broken { f64::INFINITY } else { self.bound.share::<T>(got, want) };
            if share_of_bound > worst.share_of_bound {
                *worst = Worst { share_of_bound, inputs: [a, b], got, want };
            }
        }
    }
}

const SLOPE: f32 = 0.01;
const ELU_ALPHA: f32 = 1.673_263_2;
const SIXTH: f32 = 1.0 / 6.0;

pub fn functions() -> Vec<Function> {
    use {BinaryOp::*, UnaryOp::*};
    let unary = |name, op, bound, reference| Function { name, op: Op::Unary(op), bound, reference };
    let binary = |name, op, bound, reference| Function { name, op: Op::Binary(op), bound, reference };
    let ulp = |ulps| Within(ulps, 0.0);
    vec![
        unary("exp", Exp, ulp(2.0), |x, _| x.exp()),
        unary("log", Log, ulp(2.0), |x, _| if x < 0.0 { f64::NAN } else { x.ln() }),
        unary("sigmoid", Sigmoid, ulp(3.5), |x, _| sigmoid(x)),
        unary("tanh", Tanh, ulp(3.5), |x, _| x.tanh()),
        unary("elu", Elu { alpha: ELU_ALPHA }, ulp(3.5), |x, _| {
            if x < 0.0 { f64::from(ELU_ALPHA) * x.exp_m1() } else { x }
        }),
        unary("softplus", Softplus, ulp(5.0), |x, _| if x > 700.0 { x } else { x.exp().ln_1p() }),
        unary("swish", Swish, Within(5.0, 1e-36), |x, _| gated(x, sigmoid(x))),
        unary("erf", Erf, Within(3.5, 3e-7), |x, _| libm::erf(x)),
        unary("gelu", Gelu, Within(3.5, 1e-6), |x, _| gated(x, libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)),
        unary("gelu_tanh", GeluTanh, Within(3.5, 1e-6), |x, _| {
            gated(x, sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)))
        }),
        unary("fast_tanh", FastTanh, ulp(4.5), |x, _| x * (27.0 + x * x) / (27.0 + 9.0 * x * x)),
        unary("leaky_relu", LeakyRelu { alpha: SLOPE }, ulp(1.0), |x, _| leaky(x, SLOPE.into())),
        unary("hard_sigmoid", HardSigmoid { alpha: SIXTH, beta: 0.5 }, Within(1.5, 1e-7), |x, _| {
            (x * f64::from(SIXTH) + 0.5).clamp(0.0, 1.0)
        }),
        unary("hard_swish", HardSwish, Within(2.5, 4e-7), |x, _| gated(x, (x / 6.0 + 0.5).clamp(0.0, 1.0))),
        unary("relu", Relu, CorrectlyRounded, |x, _| x.clamp(0.0, f64::INFINITY)),
        unary("clamp", Clamp { min: -0.3, max: 6.1 }, CorrectlyRounded, |x, _| {
            x.clamp((-0.3f32).into(), 6.1f32.into())
        }),
        unary("abs", Abs, CorrectlyRounded, |x, _| x.abs()),
        unary("neg", Neg, CorrectlyRounded, |x, _| -x),
        unary("sqrt", Sqrt, CorrectlyRounded, |x, _| x.sqrt()),
        unary("reciprocal", Reciprocal, CorrectlyRounded, |x, _| x.recip()),
        unary("floor", Floor, CorrectlyRounded, |x, _| x.floor()),
        unary("ceil", Ceil, CorrectlyRounded, |x, _| x.ceil()),
        unary("round", Round, CorrectlyRounded, |x, _| x.round_ties_even()),
        binary("add", Add, CorrectlyRounded, |a, b| a + b),
        binary("sub", Sub, CorrectlyRounded, |a, b| a - b),
        binary("mul", Mul, CorrectlyRounded, |a, b| a * b),
        binary("div", Div, CorrectlyRounded, |a, b| a / b),
        binary("min", Min, CorrectlyRounded, |a, b| if a < b || a.is_nan() { a } else { b }),
        binary("max", Max, CorrectlyRounded, |a, b| if a > b || a.is_nan() { a } else { b }),
        binary("squared_difference", SquaredDifference, ulp(3.0), |a, b| (a - b) * (a - b)),
        binary("prelu", Prelu, ulp(1.0), leaky),
        binary("fmod", Fmod, CorrectlyRounded, |a, b| a % b),
        binary("floor_mod", FloorMod, CorrectlyRounded, |a, b| floor_div_mod(a, b).1),
        binary("floor_div", FloorDiv, Quotient, |a, b| floor_div_mod(a, b).0),
        binary("pow", Pow, ulp(3.5), pow),
        binary("atan2", Atan2, ulp(3.5), f64::atan2),
    ]
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// `x * gate`, whose limit at -inf is zero.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

fn leaky(x: f64, slope: f64) -> f64 {
    if x < 0.0 { x * slope } else { x }
}

/// C libraries differ on whether these two cases cover signalling NaNs.
fn pow(x: f64, y: f64) -> f64 {
    if x == 1.0 || y == 0.0 { 1.0 } else { x.powf(y) }
}

/// NumPy's `divmod`.
fn floor_div_mod(a: f64, b: f64) -> (f64, f64) {
    if b == 0.0 {
        return (a / b, f64::NAN);
    }
    let rest = a % b;
    let quotient = ((a - rest) / b).round();
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        (quotient - 1.0, rest + b)
    } else {
        (quotient.copysign(a / b), rest.copysign(b))
    }
}
