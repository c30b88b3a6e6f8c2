//! Every elementwise function, with its definition in float64 and its documented bound.
//!
//! An entry in [`table`] is all that a function needs to be run by every suite.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::fmt;
use std::sync::LazyLock;

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Context, Float};

use super::bounds::Bound::{self, CorrectlyRounded, Quotient, Within};
use super::widen;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Unary(UnaryOp),
    Binary(BinaryOp),
}

pub struct Function {
    pub name: &'static str,
    pub op: Op,
    pub bound: Bound,
    /// The activation that does the same, if there is one.
    pub activation: Option<Activation>,
    /// The exact result. A unary function ignores the second input.
    pub exact: Box<dyn Fn(f64, f64) -> f64 + Send + Sync>,
    /// The same for two runs of inputs, in a loop that the compiler can vectorise.
    pub exact_runs: Box<ExactRuns>,
}

type ExactRuns = dyn Fn(&[f32], &[f32]) -> Vec<f64> + Send + Sync;

impl Function {
    fn new(
        name: &'static str,
        op: Op,
        bound: Bound,
        exact: impl Fn(f64, f64) -> f64 + Copy + Send + Sync + 'static,
    ) -> Self {
        let runs =
            move |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| exact(a.into(), b.into())).collect();
        Self { name, op, bound, activation: None, exact: Box::new(exact), exact_runs: Box::new(runs) }
    }

    fn fused_as(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    pub fn named(name: &str) -> &'static Self {
        functions()
            .iter()
            .find(|function| function.name == name)
            .unwrap_or_else(|| panic!("no function is called {name}"))
    }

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

    /// Whether the documentation promises any result for a first input of `x`.
    #[inline]
    pub fn is_specified_at(&self, x: f64) -> bool {
        !matches!(self.op, Op::Unary(UnaryOp::FastTanh)) || x.abs() < f64::from(1e12f32) || x.is_nan()
    }

    /// The bits of each result, but for those that are unspecified.
    pub fn specified_bits<T: Float>(&self, results: &[T]) -> Vec<u32> {
        let zero = if self.signs_zero() { -0.0 } else { 0.0 };
        widen(results).into_iter().map(|y| if y.is_nan() { u32::MAX } else { (y + zero).to_bits() }).collect()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

const SLOPE: f32 = 0.01;
const ELU_ALPHA: f32 = 1.673_263_2;
const SIXTH: f32 = 1.0 / 6.0;

fn unary(
    name: &'static str,
    op: UnaryOp,
    bound: Bound,
    exact: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static,
) -> Function {
    Function::new(name, Op::Unary(op), bound, move |x, _| exact(x))
}

fn binary(
    name: &'static str,
    op: BinaryOp,
    bound: Bound,
    exact: impl Fn(f64, f64) -> f64 + Copy + Send + Sync + 'static,
) -> Function {
    Function::new(name, Op::Binary(op), bound, exact)
}

fn clamp(name: &'static str, min: f32, max: f32) -> Function {
    unary(name, UnaryOp::Clamp { min, max }, CorrectlyRounded, move |x| x.clamp(min.into(), max.into()))
        .fused_as(Activation::clamp(min, max))
}

pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(table);
    &FUNCTIONS
}

/// The functions that an operator can apply to its result.
pub fn activations() -> impl Iterator<Item = &'static Function> {
    functions().iter().filter(|function| function.activation.is_some())
}

fn table() -> Vec<Function> {
    use {BinaryOp::*, UnaryOp::*};
    let ulp = |ulps| Within(ulps, 0.0);
    vec![
        unary("exp", Exp, ulp(2.0), f64::exp),
        unary("log", Log, ulp(2.0), |x| if x < 0.0 { f64::NAN } else { x.ln() }),
        unary("sigmoid", Sigmoid, ulp(3.5), sigmoid).fused_as(Activation::sigmoid()),
        unary("tanh", Tanh, ulp(3.5), f64::tanh).fused_as(Activation::tanh()),
        unary("elu", Elu { alpha: ELU_ALPHA }, ulp(3.5), |x| {
            if x < 0.0 { f64::from(ELU_ALPHA) * x.exp_m1() } else { x }
        })
        .fused_as(Activation::elu(ELU_ALPHA)),
        unary("softplus", Softplus, ulp(5.0), softplus).fused_as(Activation::softplus()),
        unary("swish", Swish, Within(5.0, 1e-36), |x| gated(x, sigmoid(x))).fused_as(Activation::swish()),
        unary("mish", Mish, Within(5.0, 1e-36), |x| gated(x, softplus(x).tanh()))
            .fused_as(Activation::mish()),
        unary("sin", Sin, ulp(4.0), f64::sin),
        unary("cos", Cos, ulp(4.0), f64::cos),
        unary("rsqrt", Rsqrt, ulp(1.5), |x| x.sqrt().recip()),
        unary("erf", Erf, Within(3.5, 3e-7), libm::erf),
        unary("gelu", Gelu, Within(3.5, 1e-6), |x| gated(x, libm::erfc(-x * FRAC_1_SQRT_2) / 2.0))
            .fused_as(Activation::gelu()),
        unary("gelu_tanh", GeluTanh, Within(3.5, 1e-6), |x| {
            gated(x, sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)))
        })
        .fused_as(Activation::gelu_tanh()),
        unary("fast_tanh", FastTanh, ulp(4.5), |x| x * (27.0 + x * x) / (27.0 + 9.0 * x * x))
            .fused_as(Activation::fast_tanh()),
        unary("leaky_relu", LeakyRelu { alpha: SLOPE }, ulp(1.0), |x| leaky(x, SLOPE.into()))
            .fused_as(Activation::leaky_relu(SLOPE)),
        unary("hard_sigmoid", HardSigmoid { alpha: SIXTH, beta: 0.5 }, Within(1.5, 1e-7), |x| {
            (x * f64::from(SIXTH) + 0.5).clamp(0.0, 1.0)
        })
        .fused_as(Activation::hard_sigmoid(SIXTH, 0.5)),
        unary("hard_swish", HardSwish, Within(2.5, 4e-7), |x| gated(x, (x / 6.0 + 0.5).clamp(0.0, 1.0)))
            .fused_as(Activation::hard_swish()),
        unary("relu", Relu, CorrectlyRounded, |x| x.clamp(0.0, f64::INFINITY)).fused_as(Activation::relu()),
        clamp("clamp", -0.3, 6.1),
        // Drawn values often pass both of these bounds.
        clamp("narrow_clamp", -0.7, 1.9),
        unary("abs", Abs, CorrectlyRounded, f64::abs),
        unary("neg", Neg, CorrectlyRounded, |x| -x),
        unary("sqrt", Sqrt, CorrectlyRounded, f64::sqrt),
        unary("reciprocal", Reciprocal, CorrectlyRounded, f64::recip),
        unary("floor", Floor, CorrectlyRounded, f64::floor),
        unary("ceil", Ceil, CorrectlyRounded, f64::ceil),
        unary("round", Round, CorrectlyRounded, f64::round_ties_even),
        binary("add", Add, CorrectlyRounded, |a, b| a + b),
        binary("sub", Sub, CorrectlyRounded, |a, b| a - b),
        binary("mul", Mul, CorrectlyRounded, |a, b| a * b),
        binary("div", Div, CorrectlyRounded, |a, b| a / b),
        binary("min", Min, CorrectlyRounded, |a, b| if a < b || a.is_nan() { a } else { b }),
        binary("max", Max, CorrectlyRounded, |a, b| if a > b || a.is_nan() { a } else { b }),
        binary("squared_difference", SquaredDifference, ulp(3.0), |a, b| (a - b) * (a - b)),
        binary("prelu", Prelu, ulp(1.0), leaky),
        binary("fmod", Fmod, CorrectlyRounded, fmod),
        binary("floor_mod", FloorMod, CorrectlyRounded, |a, b| floor_div_mod(a, b).1),
        binary("floor_div", FloorDiv, Quotient, |a, b| floor_div_mod(a, b).0),
        binary("pow", Pow, ulp(3.5), pow),
        binary("atan2", Atan2, ulp(3.5), f64::atan2),
    ]
}

/// The softmax of one line.
pub fn softmax(line: &[f32]) -> Vec<f64> {
    let max = f64::from(line.iter().copied().fold(f32::NEG_INFINITY, f32::max));
    let exps: Vec<f64> = line.iter().map(|&x| (f64::from(x) - max).exp()).collect();
    let sum: f64 = exps.iter().sum();
    exps.into_iter().map(|exp| exp / sum).collect()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f64) -> f64 {
    if x > 700.0 { x } else { x.exp().ln_1p() }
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

/// `a % b` for values of 24 bits. That is slow, and with a quotient of 26 bits every step here is exact.
fn fmod(a: f64, b: f64) -> f64 {
    let quotient = (a / b).trunc();
    if quotient.abs() < f64::from(1 << 26) && b.is_finite() { (a - quotient * b).copysign(a) } else { a % b }
}

/// NumPy's `divmod`.
fn floor_div_mod(a: f64, b: f64) -> (f64, f64) {
    if b == 0.0 {
        return (a / b, f64::NAN);
    }
    let rest = fmod(a, b);
    let quotient = ((a - rest) / b).round();
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        (quotient - 1.0, rest + b)
    } else {
        (quotient.copysign(a / b), rest.copysign(b))
    }
}
