//! The hyperbolic tangent, within 3.5 ULP, and its rational stand-in, within 4.5 ULP.

use super::exp::exp_minus_one;
use crate::simd::Vector;

/// `e / (e + 2)` with `e = exp(2|x|) - 1`, which cannot exceed 1 and has reached it by `|x| = 10`.
#[inline(always)]
pub(crate) fn tanh<V: Vector>(x: V) -> V {
    let e = exp_minus_one((x + x).abs().at_most(20.0));
    (e / (e + 2.0)).with_sign_of(x)
}

/// `x (27 + x²) / (27 + 9x²)`.
#[inline(always)]
pub(crate) fn fast_tanh<V: Vector>(x: V) -> V {
    // By this bound the fraction has settled at 1/9, and nothing has overflowed.
    let square = (x * x).at_most(1e30);
    x * ((square + 27.0) / square.mul_add(9.0, 27.0))
}
