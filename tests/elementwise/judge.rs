//! Finding the worst of a function's results.

use kernlet::half::f16;
use kernlet::ops::UnaryOp;

use crate::common::bounds::{Bound, Format};
use crate::common::functions::{Function, Op};

/// The largest error met so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst {
    pub share_of_bound: f64,
    pub inputs: [f32; 2],
    pub got: f64,
    pub want: f64,
}

impl Function {
    /// Raises `worst` to the errors of `results`, which were computed in `T` from `a` and `b`.
    /// The steps are separate loops, which the compiler can vectorise.
    pub fn judge<T: Format>(&self, [a, b, results]: [&[f32]; 3], worst: &mut Worst) {
        let wanted = (self.exact_runs)(a, b);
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
            Op::Unary(UnaryOp::Tanh | UnaryOp::Erf | UnaryOp::Sin | UnaryOp::Cos) => {
                overrule(cases, f64::INFINITY, |_, y| y.abs() > 1.0)
            }
            Op::Unary(UnaryOp::Gelu | UnaryOp::GeluTanh) => {
                overrule(cases, f64::INFINITY, |x, y| x < 0.0 && y > 0.0)
            }
            _ => overrule(cases, 0.0, |x, _| !self.is_specified_at(x.into())),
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

#[test]
fn broken_promises_are_failures() {
    for (name, x, y) in [
        ("exp", 0.0, 1.000_001),
        ("neg", 0.0, 0.0),
        ("sigmoid", 30.0, 1.0f32.next_up()),
        ("tanh", -30.0, (-1.0f32).next_down()),
        ("gelu", -30.0, 1e-9),
        ("sqrt", -1.0, 0.0),
    ] {
        let (function, mut worst) = (Function::named(name), Worst::default());
        function.judge::<f32>([&[x], &[x], &[y]], &mut worst);
        assert!(worst.share_of_bound > 1.0, "{y} passes for {name}({x})");
    }
}

#[test]
fn wrong_results_exceed_their_bounds() {
    let step = f64::from(f32::EPSILON);
    assert_eq!(Bound::Within(2.0, 0.0).share::<f32>(1.0 + 3.0 * step, 1.0), 1.5);
    assert_eq!(Bound::Within(2.0, 0.0).share::<f16>(1.0 + 1.0 / 512.0, 1.0), 2.0);
    assert_eq!(Bound::CorrectlyRounded.share::<f32>(1.0, 1.0 + step / 2.0), 1.0);
    assert_eq!(Bound::CorrectlyRounded.share::<f16>(f64::INFINITY, 65520.0), 1.0);
    for (bound, got, want) in [
        (Bound::CorrectlyRounded, 1.0 + step, 1.0 + step / 2.0),
        (Bound::Within(2.0, 1.0), f64::NAN, 1.0),
        (Bound::Within(2.0, 1.0), 1.0, f64::NAN),
        (Bound::Within(2.0, 1.0), f32::MAX.into(), f64::INFINITY),
        (Bound::Quotient, 1000.0, 1001.0),
    ] {
        assert!(bound.share::<f32>(got, want) > 1.0, "{got} passes for {want}");
    }
}
