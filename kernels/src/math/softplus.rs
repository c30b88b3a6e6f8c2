//! `log(1 + exp(x))`, within 5 ULP.
//!
//! It equals `max(x, 0) + log(1 + e)` with `e = exp(-|x|)`. As `e` is at most 1, the logarithm needs
//! no range reduction: it is `e + e² P(e)`.

use super::exp::exp_nonpositive;
use super::polynomial;
use crate::simd::Vector;

const P: [f32; 9] = [
    -0.4999993,
    0.33330464,
    -0.24958019,
    0.19692102,
    -0.1534488,
    0.10661128,
    -0.05745723,
    0.020086242,
    -0.0032904686,
];

/// From here on `e` is too small to change the result, and need not shrink to a subnormal.
const LINEAR: f32 = 20.0;

#[inline(always)]
pub(crate) fn softplus<V: Vector>(x: V) -> V {
    let e = exp_nonpositive(x.at_most(LINEAR).or_bits(-0.0));
    polynomial(e, P).mul_add(e, 1.0).mul_add(e, x.at_least(0.0))
}
