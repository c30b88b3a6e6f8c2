//! Division with a remainder, as NumPy's `fmod`, `remainder` and `floor_divide` define it.
//!
//! While a quotient is below 2^23, rounding it down gives the true integer quotient or one more.
//! A fused multiply-add then gives the remainder exactly, and its sign tells which of the two it was.

use crate::simd::{Mask, Vector};

/// The radix of the long division that larger quotients take.
const RADIX: f32 = (1 << 22) as f32;

/// Exact, with the sign of `a`.
#[inline(always)]
pub(crate) fn fmod<V: Vector>(a: V, b: V) -> V {
    // The remainder is +0 or more, or a NaN of either sign.
    remainder(a.abs(), b.abs()).with_sign_of(a)
}

/// Correctly rounded, with the sign of `b`.
#[inline(always)]
pub(crate) fn floor_mod<V: Vector>(a: V, b: V) -> V {
    let rest = remainder(a.abs(), b.abs());
    let wraps = a.xor_bits(b).has_sign().and(a.constant(0.0).less(rest));
    V::select(wraps, b.abs() - rest, rest).with_sign_of(b)
}

/// Exact while the quotient is below 2^23, and within 1 or 2 ULP beyond, whichever is larger.
#[inline(always)]
pub(crate) fn floor_div<V: Vector>(a: V, b: V) -> V {
    // Moving the sign of `b` over to `a` changes no quotient.
    let (a, b) = (a.xor_bits(b.and_bits(-0.0)), b.abs());
    let quotient = (a / b).floor();
    let too_high = (-quotient).exact_mul_add(b.at_most(f32::MAX), a).less(0.0);
    // Infinity has no remainder, and so no quotient, unless it is divided by zero.
    let undefined = a.abs().equal(f32::INFINITY).and(a.constant(0.0).less(b));
    V::select(undefined, a.constant(f32::NAN), V::select(too_high, quotient - 1.0, quotient))
}

/// `a` modulo `b`, for magnitudes.
#[inline(always)]
fn remainder<V: Vector>(mut a: V, b: V) -> V {
    if (b * RADIX).less(a).any() {
        // Zero would never grow, and its remainder is NaN anyway.
        let mut multiple = V::select(b.equal(0.0), b.constant(f32::NAN), b);
        while (multiple * RADIX).less(a).any() {
            multiple = V::select((multiple * RADIX).less(a), multiple * RADIX, multiple);
        }
        while b.less(multiple).any() {
            a = short_remainder(a, multiple);
            multiple = V::select(b.less(multiple), multiple * (1.0 / RADIX), multiple);
        }
    }
    short_remainder(a, b)
}

/// [`remainder`] for a quotient of at most [`RADIX`].
#[inline(always)]
fn short_remainder<V: Vector>(a: V, b: V) -> V {
    // An infinite `b` goes into `a` zero times, and that product must be zero.
    let rest = (-(a / b).floor()).exact_mul_add(b.at_most(f32::MAX), a);
    V::select(rest.less(0.0), rest + b, rest)
}
