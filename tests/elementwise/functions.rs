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
    reference: Box<Reference>,
}

/// The exact results for two runs of inputs. A unary function ignores the second.
type Reference = dyn Fn(&[f32], &[f32]) -> Vec<f64>;

/// The largest error met so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    pub share_of_bound: f64,
    pub inputs: [f32; 2],
    pub got: f64,
    pub want: f64,
}

impl Function {
    fn new(name: &'static str, op: Op, bound: Bound, exact: impl Fn(f64, f64) -> f64 + 'static) -> Self {
        let reference =
            move |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| exact(a.into(), b.into())).collect();
        Self { name, op, bound, reference: Box::new(reference) }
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

    /// Raises `worst` to the errors of `results`, which were computed in `T` from `a` and `b`.
    /// The steps are separate loops, which the compiler can vectorise.
    pub fn judge<T: Format>(&self, [a, b, results]: [&[f32]; 3], worst: &mut Worst) {
        let wanted = (self.reference)(a, b);
        let pairs = || results.iter().map(|&got| f64::from(got)).zip(wanted.iter().copied());
        let mut shares = self.bound.shares::<T>(pairs());
        if self.signs_zero() {
            for (share, (got, want)) in shares.iter_mut().zip(pairs()) {
                let flipped = want == 0.0 && got.to_bits() == (-want).to_bits();
                *share = if flipped { f64::INFINITY } else { *share };
            }
        }
        let cases = shares.iter_mut().zip(a.iter().copied().zip(results.iter().copied()));
        match self.op {
            Op::Unary(UnaryOp::Sigmoid) => {
                overrule(cases, f64::INFINITY, |_, y| !y.is_nan() && !(0.0..=1.0).contains(&y))
            }
            Op::Unary(UnaryOp::Tanh | UnaryOp::Erf) => overrule(cases, f64::INFINITY, |_, y| y.abs() > 1.0),
            Op::Unary(UnaryOp::Gelu | UnaryOp::GeluTanh) => {
                overrule(cases, f64::INFINITY, |x, y| x < 0.0 && y > 0.0)
            }
            Op::Unary(UnaryOp::FastTanh) => overrule(cases, 0.0, |x, _| x.abs() >= 1e12),
            _ => {}
        }
        // Shares are not negative, so their bits are in the same order.
        let largest = shares.iter().fold(0, |largest, share| share.to_bits().max(largest));
        if largest > worst.share_of_bound.to_bits() {
            let at = shares.iter().position(|share| share.to_bits() == largest).unwrap();
            let (inputs, got, want) = ([a[at], b[at]], results[at].into(), wanted[at]);
            assert!(!shares[at].is_nan(), "{} of {inputs:?} cannot be judged", self.name);
            *worst = Worst { share_of_bound: shares[at], inputs, got, want };
        }
    }
}

/// Sets the share of each case to `verdict` if its input and its result meet `condition`.
fn overrule<'a>(
    cases: impl Iterator<Item = (&'a mut f64, (f32, f32))>,
    verdict: f64,
    condition: impl Fn(f32, f32) -> bool,
) {
    for (share, (input, result)) in cases {
        *share = if condition(input, result) { verdict } else { *share };
    }
}

const SLOPE: f32 = 0.01;
const ELU_ALPHA: f32 = 1.673_263_2;
const SIXTH: f32 = 1.0 / 6.0;

fn unary(name: &'static str, op: UnaryOp, bound: Bound, exact: impl Fn(f64) -> f64 + 'static) -> Function {
    Function::new(name, Op::Unary(op), bound, move |x, _| exact(x))
}

fn binary(
    name: &'static str,
    op: BinaryOp,
    bound: Bound,
    exact: impl Fn(f64, f64) -> f64 + 'static,
) -> Function {
    Function::new(name, Op::Binary(op), bound, exact)
}

pub fn functions() -> Vec<Function> {
    use {BinaryOp::*, UnaryOp::*};
    let ulp = |ulps| Within(ulps, 0.0);
    vec![
        unary("exp", Exp, ulp(2.0), f64::exp),
        unary("log", Log, ulp(2.0), |x| if x < 0.0 { f64::NAN } else { x.ln() }),
        unary("sigmoid", Sigmoid, ulp(3.5), sigmoid),
        unary("tanh", Tanh, ulp(3.5), f64::tanh),
        unary("elu", Elu { alpha: ELU_ALPHA }, ulp(3.5), |x| {
            if x < 0.0 { f64::from(ELU_ALPHA) * x.exp_m1() } else { x }
        }),
        unary("softplus", Softplus, ulp(5.0), |x| if x > 700.0 { x } else { x.exp().ln_1p() }),
        unary("swish", Swish, Within(5.0, 1e-36), |x| gated(x, sigmoid(x))),
        unary("erf", Erf, Within(3.5, 3e-7), libm::erf),
        unary("gelu", Gelu, Within(3.5, 1e-6), |x| gated(x, libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)),
        unary("gelu_tanh", GeluTanh, Within(3.5, 1e-6), |x| {
            gated(x, sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)))
        }),
        unary("fast_tanh", FastTanh, ulp(4.5), |x| x * (27.0 + x * x) / (27.0 + 9.0 * x * x)),
        unary("leaky_relu", LeakyRelu { alpha: SLOPE }, ulp(1.0), |x| leaky(x, SLOPE.into())),
        unary("hard_sigmoid", HardSigmoid { alpha: SIXTH, beta: 0.5 }, Within(1.5, 1e-7), |x| {
            (x * f64::from(SIXTH) + 0.5).clamp(0.0, 1.0)
        }),
        unary("hard_swish", HardSwish, Within(2.5, 4e-7), |x| gated(x, (x / 6.0 + 0.5).clamp(0.0, 1.0))),
        unary("relu", Relu, CorrectlyRounded, |x| x.clamp(0.0, f64::INFINITY)),
        unary("clamp", Clamp { min: -0.3, max: 6.1 }, CorrectlyRounded, |x| {
            x.clamp((-0.3f32).into(), 6.1f32.into())
        }),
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

#[test]
fn broken_promises_are_failures() {
    let functions = functions();
    for (name, x, y) in [
        ("exp", 0.0, 1.000_001),
        ("neg", 0.0, 0.0),
        ("sigmoid", 30.0, 1.0f32.next_up()),
        ("tanh", -30.0, (-1.0f32).next_down()),
        ("gelu", -30.0, 1e-9),
        ("sqrt", -1.0, 0.0),
    ] {
        let (function, mut worst) = (functions.iter().find(|f| f.name == name).unwrap(), Worst::default());
        function.judge::<f32>([&[x], &[x], &[y]], &mut worst);
        assert!(worst.share_of_bound > 1.0, "{y} passes for {name}({x})");
    }
}
