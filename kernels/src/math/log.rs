//! The natural logarithm, within 2 ULP.
//!
//! With `x = 2^n (1 + r)` and `1 + r` between √½ and √2, `log(x) = n ln 2 + r + r² P(r)`.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use super::polynomial;
use crate::simd::{Mask, Vector};

const P: [f32; 8] =
    [-0.4999999, 0.33333945, -0.25001773, 0.19962235, -0.16570395, 0.149165, -0.14307174, 0.08737681];

/// What a step of the exponent adds to the bits of a number.
pub(super) const EXPONENT_STEP: f32 = (1 << 23) as f32;

#[inline(always)]
pub(crate) fn log<V: Vector>(x: V) -> V {
    let (r, steps) = if is_positive_normal(x).all() {
        split_normal(x)
    } else {
        // These exponents are their own logarithms, and swamp the finite rest.
        let (r, steps) = split(x);
        let edge = V::select(x.less(0.0), x.constant(f32::NAN), x);
        let edge = V::select(x.equal(0.0), x.constant(f32::NEG_INFINITY), edge);
        (r, V::select(x.constant(0.0).less(x).and(x.less(f32::INFINITY)), steps, edge))
    };
    log_of_split(r, steps)
}

#[inline(always)]
pub(super) fn log_of_split<V: Vector>(r: V, steps: V) -> V {
    steps.mul_add(LN_2 / EXPONENT_STEP, polynomial(r, P).mul_add(r * r, r))
}

#[inline(always)]
pub(super) fn is_positive_normal<V: Vector>(x: V) -> V::Mask {
    // The subtraction wraps the range around to the lowest signed integers.
    x.sub_bits(-f32::MIN_POSITIVE).bits_less(f32::from_bits(0xff00_0000))
}

/// `r`, and `n` times [`EXPONENT_STEP`], for a positive normal `x`. Both are finite for any `x`.
#[inline(always)]
pub(super) fn split_normal<V: Vector>(x: V) -> (V, V) {
    let steps = x.sub_bits(FRAC_1_SQRT_2).and_bits(f32::NEG_INFINITY);
    (x.sub_bits(steps) - 1.0, steps.bits_to_number())
}

/// [`split_normal`] for subnormals too.
#[inline(always)]
pub(super) fn split<V: Vector>(x: V) -> (V, V) {
    // A subnormal is its bits times 2^-149.
    let subnormal = x.less(f32::MIN_POSITIVE);
    let (r, steps) = split_normal(V::select(subnormal, x.bits_to_number(), x));
    (r, V::select(subnormal, steps - 149.0 * EXPONENT_STEP, steps))
}
