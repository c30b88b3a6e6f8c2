//! `x` to the power `y`, within 3.5 ULP, with the special cases of C99.
//!
//! It is `2^(y log2|x|)`. That exponent reaches 150 before the result saturates, so the logarithm
//! needs eight bits more than the result has. An `f32` has them to spare for the half types. For
//! `f32` results the logarithm is the sum of a high and a low part.
//!
//! A few common exponents have shorter formulas, which every lane with such an exponent takes. Unlike
//! the general one, they underflow on the way to a power that vanishes.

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

/// The exponents of [`common_pow`].
pub(crate) const COMMON_EXPONENTS: [f32; 7] = [2.0, 3.0, 1.0, 0.5, -0.5, -1.0, -2.0];

/// The bits that are clear in each of them: the fraction without its first digit.
const LATER_DIGITS: f32 = f32::from_bits((1 << 22) - 1);

/// Accurate enough to be rounded to `T`.
#[inline(always)]
pub(crate) fn pow<V: Vector, T: Float>(x: V, y: V) -> V {
    let power = any_pow::<V, T>(x, y);
    if y.and_bits(LATER_DIGITS).bits_less(f32::from_bits(1)).any() { common_pow(x, y, power) } else { power }
}

/// The power where `y` is one of [`COMMON_EXPONENTS`], and `others` elsewhere. Within 2.5 ULP.
#[inline(always)]
pub(crate) fn common_pow<V: Vector>(x: V, y: V, others: V) -> V {
    // Lanes with other exponents compute on 1, which cannot underflow.
    let mut power = V::select(y.equal(1.0), x, others);
    let (square, cube) = (y.equal(2.0), y.equal(3.0));
    if square.or(cube).any() {
        let base = V::select(square.or(cube), x, x.constant(1.0));
        power = V::select(square.or(cube), base * base * V::select(cube, x, x.constant(1.0)), power);
    }
    let root = y.abs().equal(0.5);
    if root.any() {
        // Unlike their square roots, these powers of -0 and -inf are +0 and +inf.
        let base = V::select(x.equal(f32::NEG_INFINITY), -x, x + 0.0);
        power = V::select(root, base.sqrt(), power);
    }
    let (of_root, squared) = (y.equal(-0.5), y.equal(-2.0));
    let inverts = y.equal(-1.0).or(of_root).or(squared);
    if inverts.any() {
        let one = x.constant(1.0);
        let inverse = one / V::select(inverts, V::select(of_root, power, x), one);
        power = V::select(inverts, inverse * V::select(squared, inverse, one), power);
    }
    power
}

#[inline(always)]
fn any_pow<V: Vector, T: Float>(x: V, y: V) -> V {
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
