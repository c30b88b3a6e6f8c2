//! The error function, within 3.5 ULP plus 3e-7.
//!
//! `log(1 - erf(a))` is close to a parabola, so `erf(a) = -(exp(a P(a)) - 1)` for `a` from 0 to 4,
//! where it has reached 1. Unlike `1 - exp(..)`, that keeps its digits near 0.

use std::f32::consts::FRAC_2_SQRT_PI;

use super::exp::exp_minus_one;
use super::polynomial;
use crate::simd::Vector;

const P: [f32; 8] = [
    -FRAC_2_SQRT_PI,
    -0.63661504,
    -0.1028308,
    0.019386366,
    -0.0003208628,
    -0.0011512688,
    0.0003393081,
    -3.4166176e-5,
];

#[inline(always)]
pub(crate) fn erf<V: Vector>(x: V) -> V {
    let a = x.abs().at_most(4.0);
    exp_minus_one(a * polynomial(a, P)).abs().with_sign_of(x)
}
