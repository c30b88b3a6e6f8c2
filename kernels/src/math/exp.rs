//! The exponential, within 2 ULP.
//!
//! With `n = round(x / ln 2)` and `r = x - n ln 2`, `exp(x) = 2^n exp(r)`, where `|r| < 0.35` and
//! `exp(r) = 1 + r + r² P(r)`.
//!
//! A product that underflows takes Intel's CPUs over a hundred cycles, even if it rounds to zero. So
//! a lane whose result is zero computes `exp(0)` and is cleared afterwards.

use std::f32::consts::{LN_2, LOG2_E};

use super::polynomial;
use crate::simd::{Vector, zero_below};

const P: [f32; 5] = [0.49999997, 0.16666542, 0.04166743, 0.0083668735, 0.0013871859];

/// Adding `1.5 * 2^23` rounds to an integer, and leaves it in the lowest bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0;
pub(super) const EXPONENT_BIAS: f32 = 127.0;
/// `ln 2` in two parts. The first is so short that its product with `n` is exact.
const LN_2_PARTS: [f32; 2] = [0.69314575, 1.4286068e-6];

/// The exponential rounds to zero from here down.
pub(super) const UNDERFLOW: f32 = -104.0;
const OVERFLOW: f32 = 89.0;

#[inline(always)]
pub(crate) fn exp<V: Vector>(x: V) -> V {
    let bounded = zero_below(x, UNDERFLOW, x.at_most(OVERFLOW));
    let n = bounded.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    zero_below(x, UNDERFLOW, exp_reduced(reduce(bounded, n), 1.0).scale(n))
}

/// [`exp`] in fewer steps, for `x` that is at most 0 or is NaN.
#[inline(always)]
pub(super) fn exp_nonpositive<V: Vector>(x: V) -> V {
    // Moving 2^32 from one factor to the other keeps both normal.
    const RAISED: f32 = ROUNDER + EXPONENT_BIAS + 32.0;
    let bounded = zero_below(x, UNDERFLOW, x);
    let rounded = bounded.mul_add(LOG2_E, RAISED);
    let lowered = exp_reduced(reduce(bounded, rounded - RAISED), 1.0 / (1u64 << 32) as f32);
    zero_below(x, UNDERFLOW, lowered * rounded.bits_to_exponent())
}

/// `exp(x) - 1`, without cancellation near 0, for `x` within ±20.
#[inline(always)]
pub(super) fn exp_minus_one<V: Vector>(x: V) -> V {
    let rounded = x.mul_add(LOG2_E, ROUNDER + EXPONENT_BIAS);
    // One part of ln 2 will do: where `n` is large, its callers saturate.
    let r = (rounded - (ROUNDER + EXPONENT_BIAS)).mul_add(-LN_2, x);
    let power = rounded.bits_to_exponent();
    polynomial(r, P).mul_add(r * r, r).mul_add(power, power - 1.0)
}

/// `x - n ln 2`.
#[inline(always)]
pub(super) fn reduce<V: Vector>(x: V, n: V) -> V {
    n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x))
}

/// `unit * exp(r)`, for a `unit` that is a power of two.
#[inline(always)]
pub(super) fn exp_reduced<V: Vector>(r: V, unit: f32) -> V {
    polynomial(r, [unit, unit, unit * P[0], unit * P[1], unit * P[2], unit * P[3], unit * P[4]])
}
