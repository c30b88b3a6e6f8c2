//! The sine and the cosine, within 4 ULP for every finite input, and never outside [-1, 1].
//!
//! With `x = n π + r` and `|r|` up to about `π / 2`, `sin(x) = ±sin(r)`, where `sin(r) = r + r³ P(r²)`.
//! The cosine is the same, with `n` halfway between two integers.
//!
//! Three parts of π give `r` for any `x` up to [`LARGE`]. A larger one takes Payne and Hanek's
//! reduction, a lane at a time: an integer product with the digits of `1 / 2π` that do not make whole
//! turns. Which way a lane goes depends on its own magnitude alone.

use std::f32::consts::FRAC_1_PI;
use std::f64::consts::TAU;

use super::exp::ROUNDER;
use super::polynomial;
use crate::simd::{Mask, Vector, seldom};

const P: [f32; 4] = [-0.16666655, 0.008332955, -0.00019801244, 2.587197e-6];

/// All are positive, so that subtracting none of them leaves -0 as it is.
#[allow(clippy::approx_constant, reason = "the first is rounded down")]
const PI_PARTS: [f32; 3] = [3.1415925, 1.5099579e-7, 1.0780606e-14];

/// Up to here `x / π` is close enough in `f32` for `|r|` to stay below 1.67, where the polynomial ends.
const LARGE: f32 = (1 << 20) as f32;

/// `1 / 2π` in 256 bits, of which [`WHOLE_BITS`] precede the point.
const TURNS_PER_RADIAN: [u128; 2] =
    [0x0000_28be_60db_9391_054a_7f09_d5f4_7d4d, 0x3770_36d8_a566_4f10_e410_7f94_58ea_f7ae];
const WHOLE_BITS: u32 = 16;

/// A whole turn is 2^64, so that angles wrap as integers do.
const QUARTER_TURN: i64 = 1 << 62;

#[inline(always)]
pub(crate) fn sin<V: Vector>(x: V) -> V {
    let rounded = x.mul_add(FRAC_1_PI, ROUNDER);
    sine(reduce(x, rounded - ROUNDER, rounded), x, 0)
}

#[inline(always)]
pub(crate) fn cos<V: Vector>(x: V) -> V {
    let a = x.abs();
    let rounded = a.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
    sine(reduce(a, rounded - ROUNDER - 0.5, rounded), a, QUARTER_TURN)
}

/// `x - n π`, negated where the lowest bit of `parity` is set.
#[inline(always)]
fn reduce<V: Vector>(x: V, n: V, parity: V) -> V {
    let r = n.exact_mul_add(-PI_PARTS[1], n.exact_mul_add(-PI_PARTS[0], x));
    // The product moves the lowest bit up to the sign.
    n.exact_mul_add(-PI_PARTS[2], r).xor_bits(parity.mul_bits(-0.0))
}

/// The sine of `x + phase`, given an `r` that has the same sine unless `x` is large.
#[inline(always)]
fn sine<V: Vector>(mut r: V, x: V, phase: i64) -> V {
    // On NEON, LLVM would join comparisons of floats into a maximum, which a signalling NaN spoils.
    let large = x.constant(LARGE).bits_less(x.abs());
    if large.any() {
        seldom();
        r = V::select(large, x.with_lanes(|lanes| reduce_large(lanes, phase)), r);
    }
    // The constant term of zero carries the sign of a zero through.
    r.mul_add(polynomial(r * r, [0.0, P[0], P[1], P[2], P[3]]), r).clamp(-1.0, 1.0)
}

/// Replaces each large `x` with the angle within ±π/2 that has the sine of `x + phase`.
#[inline(never)]
fn reduce_large(lanes: &mut [f32], phase: i64) {
    for x in lanes.iter_mut().filter(|x| x.abs() > LARGE) {
        let angle = turns(*x).wrapping_add(phase);
        // Half a turn less an angle has the same sine.
        let is_beyond = angle.wrapping_add(QUARTER_TURN) < 0;
        let angle = if is_beyond { i64::MIN.wrapping_sub(angle) } else { angle };
        let radians = angle as f64 * (TAU / 4.0 / QUARTER_TURN as f64);
        *x = if x.is_finite() { radians as f32 } else { f32::NAN };
    }
}

/// What is left of `x` radians after whole turns, in 64 bits, for `|x|` above [`LARGE`].
#[inline]
fn turns(x: f32) -> i64 {
    // `|x|` is `integer * 2^power`, so the first `power` digits after the point make whole turns.
    let bits = x.abs().to_bits();
    let (integer, skipped) = (bits & 0x7f_ffff | 0x80_0000, (bits >> 23) + WHOLE_BITS - 150);
    let digits = TURNS_PER_RADIAN[0] << skipped | TURNS_PER_RADIAN[1] >> (128 - skipped);
    let turns = (digits.wrapping_mul(integer.into()) >> 64) as i64;
    if x < 0.0 { turns.wrapping_neg() } else { turns }
}
