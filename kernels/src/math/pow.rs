//! `x` to the power `y`, within 3.5 ULP, with the special cases of C99.
//!
//! It is `2^(y log2|x|)`. That exponent reaches 150 before the result saturates, so the logarithm
//! needs eight bits more than the result has. An `f32` has them to spare for the half types. For
//! `f32` results the logarithm is the sum of a high and a low part.

use std::f32::consts::LN_2;

use super::exp::{exp, exp_reduced};
use super::log::{EXPONENT_STEP, is_positive_normal, log_of_split, split, split_normal};
use super::polynomial;
use crate::base::{DType, Float};
use crate::simd::{Mask, Vector, zero_below};

/// `log2(1 + r) = SLOPE s + CUBIC s³ + s³ P(s²)`, where `s = r / (2 + r)`.
const SLOPE: [f32; 2] = [2.88539, 3.851926e-8];
const CUBIC: f32 = 0.9617967;
const P: [f32; 4] = [-2.1761407e-8, 0.5770829, 0.41170424, 0.3402694];

/// An exponent so large that every base but 1 saturates, and that still overflows no product.
const HUGE: f32 = 1e30;

/// Two to any lower power rounds to zero.
const VANISHES: f32 = -151.0;

/// Accurate enough to be rounded to `T`.
#[inline(always)]
pub(crate) fn pow<V: Vector, T: Float>(x: V, y: V) -> V {
    let ordinary = is_positive_normal(x).and(y.equal(y)).all();
    let (r, steps) = if ordinary { split_normal(x) } else { split(finite_base(x)) };
    let exponent = y.clamp(-HUGE, HUGE);
    let magnitude = match const { matches!(T::DTYPE, DType::F32) } {
        true => exp2_of_product(exponent, log2_in_parts(r, steps)),
        false => exp(exponent * log_of_split(r, steps)),
    };
    if ordinary { magnitude } else { with_special_cases(x, y, magnitude) }
}

/// `|x|`, or 1 for a base that [`with_special_cases`] serves, whose discarded power could underflow.
#[inline(always)]
fn finite_base<V: Vector>(x: V) -> V {
    let a = x.abs();
    V::select(a.less(f32::INFINITY).and(x.constant(0.0).less(a)), a, x.constant(1.0))
}

#[inline(always)]
fn log2_in_parts<V: Vector>(r: V, steps: V) -> [V; 2] {
    let inverse = r.constant(1.0) / (r + 2.0);
    let s = r * inverse;
    let s_low = (-s).exact_mul_add(r, s.mul_add(-2.0, r)) * inverse;
    let square = s * s;
    let cube = s * square;
    let cube_low = s.mul_add(s.exact_mul_add(s, -square), s.exact_mul_add(square, -cube));

    let linear = s * SLOPE[0];
    let fraction = cube.exact_mul_add(CUBIC, linear);
    let n = steps * (1.0 / EXPONENT_STEP);
    let high = n + fraction;

    // What each step above rounded off, and then the terms that are small anyway.
    let low = s.exact_mul_add(SLOPE[0], -linear) + cube.exact_mul_add(CUBIC, linear - fraction);
    let low = low + ((n - high) + fraction);
    let low = cube_low.mul_add(CUBIC, s.mul_add(SLOPE[1], low));
    let low = s_low.mul_add(square.mul_add(SLOPE[0], SLOPE[0]), low);
    [high, cube.mul_add(polynomial(square, P), low)]
}

#[inline(always)]
fn exp2_of_product<V: Vector>(y: V, [high, low]: [V; 2]) -> V {
    let low = y * low;
    let exponent = y.mul_add(high, low);
    let n = zero_below(exponent, VANISHES, exponent.at_most(160.0)).round();
    // These bounds act only where those on `n` did.
    let fraction = (y.exact_mul_add(high, -n) + low).clamp(-1.0, 1.0);
    zero_below(exponent, VANISHES, exp_reduced(fraction * LN_2, 1.0).scale(n))
}

/// Completes a `magnitude` that is right for finite, nonzero `x` and any `y` but NaN.
#[inline(always)]
fn with_special_cases<V: Vector>(x: V, y: V, magnitude: V) -> V {
    let (a, zero) = (x.abs(), x.constant(0.0));
    let finite = a.less(f32::INFINITY);
    // A base of zero, infinity or NaN gives itself or its reciprocal.
    let edge = V::select(y.less(0.0), x.constant(1.0) / a, a);
    let power = V::select(finite.and(zero.less(a)), magnitude, edge);

    let integer = y.floor().equal(y);
    let odd = integer.and((y * 0.5).floor().less(y * 0.5));
    let power = V::select(odd, power.with_sign_of(x), power);
    let complex = x.less(0.0).and(finite).and(y.floor().less(y));
    let power = V::select(complex, x.constant(f32::NAN), V::select(y.equal(y), power, y));
    V::select(x.equal(1.0).or(y.equal(0.0)), x.constant(1.0), power)
}
