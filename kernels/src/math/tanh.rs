//! The hyperbolic tangent, within 3.5 ULP, and its rational stand-in, within 4.5 ULP.
//!
//! With `x = n ln 2 / 2 + r`, the first term has the tangent `(2^n - 1) / (2^n + 1)`, and the second
//! `t = r + r³ P(r²)`. The addition theorem joins them with one division. Rounding keeps the
//! numerator within the denominator, so the result stays within [-1, 1].

use std::f32::consts::{LN_2, LOG2_E};

use super::exp::{EXPONENT_BIAS, ROUNDER};
use super::polynomial;
use crate::simd::Vector;

const P: [f32; 2] = [-0.3333124, 0.13108864];
/// The tangent has reached 1 by here.
const SATURATED: f32 = 10.0;

#[inline(always)]
pub(crate) fn tanh<V: Vector>(x: V) -> V {
    let x = x.clamp(-SATURATED, SATURATED);
    let rounded = x.mul_add(2.0 * LOG2_E, ROUNDER + EXPONENT_BIAS);
    let r = (rounded - (ROUNDER + EXPONENT_BIAS)).mul_add(-LN_2 / 2.0, x);
    // The constant term of zero, and the negated difference, carry the sign of a zero through.
    let t = r.mul_add(polynomial(r * r, [0.0, P[0], P[1]]), r);
    let power = rounded.bits_to_exponent();
    let (below, above) = (-(x.constant(1.0) - power), power + 1.0);
    above.mul_add(t, below) / below.mul_add(t, above)
}

/// `x (27 + x²) / (27 + 9x²)`.
#[inline(always)]
pub(crate) fn fast_tanh<V: Vector>(x: V) -> V {
    // By this bound the fraction has settled at 1/9, and nothing has overflowed.
    let square = (x * x).at_most(1e30);
    x * ((square + 27.0) / square.mul_add(9.0, 27.0))
}
