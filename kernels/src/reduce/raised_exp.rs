//! The exponential of softmax and log-sum-exp, which is times 2^24 and takes few steps.
//!
//! With `n` the multiple of ⅛ nearest to `x / ln 2`, and `r = x - n ln 2`, `exp(x) = 2^n exp(r)`. A
//! table of eight gives `2^n`, and `|r| < 0.044` leaves a cubic for `exp(r)`.
//!
//! The error is 1.5 ULP, and `3e-9 |x|` more as `ln 2` is in one part. That is a tenth of what rounding
//! `x`, a difference from the peak, may already have cost.
//!
//! The factor keeps every result normal that can still show in a probability. Just below those, `2^n`
//! has no bits left, so one bound on `x` gives a zero without any underflow.

use std::f32::consts::{LN_2, LOG2_E, SQRT_2};

use crate::base::MAX_LANES;
use crate::math::log;
use crate::simd::Vector;

const RAISED_BY: f32 = (1 << 24) as f32;
/// Where the exponent's bits reach zero.
const LOWEST: f32 = -(127.0 + 24.0) * LN_2;
/// Adding `1.5 * 2^20` rounds to eighths, and leaves their number in the lowest bits of the sum.
const ROUNDER: f32 = 1_572_864.0;
/// Taylor's ½, plus `(√2 - 1) (ln 2 / 16)² / 12` to level the error of the missing fourth power.
const HALF: f32 = 0.5000648;

/// `2^(24 + i / 8)`, less the bits that `i` itself adds in `add_eighths`. The eight repeat.
const POWERS: [u32; MAX_LANES] = {
    let roots = [1.0, 1.0905077, 1.1892071, 1.2968396, SQRT_2, 1.5422108, 1.6817929, 1.8340081];
    let (mut powers, mut i) = ([0; MAX_LANES], 0);
    while i < MAX_LANES {
        powers[i] = (roots[i % 8] * RAISED_BY).to_bits() - ((i as u32 % 8) << 20);
        i += 1;
    }
    powers
};

/// `2^24 exp(x)`, for `x` that is at most 0 or is NaN.
#[inline(always)]
pub(super) fn raised_exp<V: Vector>(x: V) -> V {
    let x = x.at_least(LOWEST);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded.zip(
        rounded,
        #[inline(always)]
        |eighths, _| eighths.look_up(&POWERS).add_eighths(eighths),
    );
    let r = (rounded - ROUNDER).exact_mul_add(-LN_2, x);
    (r.mul_add(1.0 / 6.0, HALF).mul_add(r, 1.0) * r).mul_add(power, power)
}

/// The logarithm of what a sum of [`raised_exp`] stands for.
#[inline(always)]
pub(super) fn log_of_raised<V: Vector>(total: V) -> V {
    log(total * (1.0 / RAISED_BY))
}
