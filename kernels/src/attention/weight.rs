//! The exponential that makes a weight, in fewer steps than `math::exp`.
//!
//! With `n = round(x log₂e)` and `r = x log₂e - n`, `exp(x) = 2^n (1 + r P(r))`. The relative error is
//! below `2e-7 + 2e-8 |x|`, and so grows only where the weight hardly counts. `weight(0)` is exactly 1.

use std::f32::consts::LOG2_E;

use crate::base::order::attention::NEGLIGIBLE;
use crate::simd::{Vector, zero_below};

#[allow(clippy::approx_constant, reason = "the fit moves the first coefficient away from ln 2")]
const P: [f32; 5] = [0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269407];

/// Adding `1.5 * 2^23` rounds to an integer, and leaves it in the lowest bits, here with an exponent's bias.
const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// The weight of a score that lies `x` from the largest. `x` is at most 0, or is NaN.
#[inline(always)]
pub(super) fn weight<V: Vector>(x: V) -> V {
    // The bound keeps a negligible lane from becoming subnormal before it is cleared.
    let bounded = x.at_least(NEGLIGIBLE);
    let rounded = bounded.mul_add(LOG2_E, ROUNDER);
    let r = bounded.exact_mul_add(LOG2_E, x.constant(ROUNDER) - rounded);
    let slope = r.mul_add(P[4], P[3]).mul_add(r, P[2]).mul_add(r, P[1]).mul_add(r, P[0]);
    zero_below(x, NEGLIGIBLE, slope.mul_add(r, 1.0) * rounded.bits_to_exponent())
}
