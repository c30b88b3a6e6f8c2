//! The interpolation points, and the three transforms that follow from them.
//!
//! Four outputs of a piece of `r` taps take `r + 3` points. Most come in pairs `±p`, whose transforms
//! share their even and their odd terms. Infinity is always a point, and zero is one if `r` is odd.
//! With `M(x) = Π (x² - p²)`, and `z` 1 if zero is a point, an input is transformed by the coefficients of
//!
//! | Point | Polynomial | Weight | Joins output `j` times |
//! |---|---|---|---|
//! | `p` | `L(x) = x^z M(x) / (x - p)` | `g(p) / L(p)` | `p^j` |
//! | ∞ | `x^z M(x)` | The last tap | 1 if `j` is 3 |
//! | 0 | `M(x)` | `g(0) / M(0)` | 1 if `j` is 0 |
//!
//! The points are numbered in that order.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use pulp::Simd;

use crate::conv::tiling::TILE;
use crate::simd::F32s;

pub(super) const MAX_POINTS: usize = 8;

/// One pair of points: `p`, and the even coefficients of `M(x) / (x² - p²)` below its leading 1.
type PointPair = (f64, [f32; 2]);

/// The pairs for `points`, and the even coefficients of `M` below its leading 1.
const fn pairs(points: usize) -> (&'static [PointPair], [f32; 3]) {
    match points {
        5 | 6 => (&[(SQRT_2, [-0.5, 0.0]), (FRAC_1_SQRT_2, [-2.0, 0.0])], [1.0, -2.5, 0.0]),
        _ => (&[(1.0, [1.0, -4.25]), (2.0, [0.25, -1.25]), (0.5, [4.0, -5.0])], [-1.0, 5.25, -5.25]),
    }
}

/// The number of the point at infinity.
pub(super) const fn infinity(points: usize) -> usize {
    2 * pairs(points).0.len()
}

/// The factor of each of a piece's taps in the weight of `point`.
pub(super) fn tap_factors(points: usize, point: usize) -> [f64; MAX_POINTS - TILE + 1] {
    let ((pairs, whole), has_zero) = (pairs(points), points.is_multiple_of(2));
    std::array::from_fn(|tap| match pairs.get(point / 2) {
        Some(&(magnitude, _)) => {
            let p = if point.is_multiple_of(2) { magnitude } else { -magnitude };
            let others = pairs.iter().filter(|pair| pair.0 != magnitude).map(|pair| p * p - pair.0 * pair.0);
            p.powi(tap as i32 - 1 - i32::from(has_zero)) / (2.0 * others.product::<f64>())
        }
        None if point == infinity(points) => f64::from(tap == points - TILE),
        None => f64::from(tap == 0) / f64::from(whole[0]),
    })
}

/// Every other one of `inputs` from `first` on, times `terms` coefficients and then a 1.
#[inline(always)]
fn combine<S: Simd>(inputs: &[F32s<S>], first: usize, coefficients: &[f32], terms: usize) -> F32s<S> {
    let mut sum = inputs[first + 2 * terms];
    for term in (0..terms).rev() {
        sum = inputs[first + 2 * term].mul_add(coefficients[term], sum);
    }
    sum
}

/// The inputs of a tile at each point.
#[inline(always)]
pub(super) fn forward<S: Simd, const POINTS: usize>(inputs: [F32s<S>; POINTS]) -> [F32s<S>; POINTS] {
    let ((pairs, whole), zero, mut values) = (const { pairs(POINTS) }, 1 - POINTS % 2, inputs);
    for index in 0..pairs.len() {
        let (p, coefficients) = pairs[index];
        let even = combine(&inputs, zero, &coefficients, pairs.len() - 1);
        let odd = combine(&inputs, zero + 1, &coefficients, pairs.len() - 1);
        (values[2 * index], values[2 * index + 1]) =
            (even.mul_add(p as f32, odd), even.mul_add(-p as f32, odd));
    }
    for shift in 0..=zero {
        values[2 * pairs.len() + shift] = combine(&inputs, zero - shift, &whole, pairs.len());
    }
    values
}

/// The outputs of a tile, from its sums at each point.
#[inline(always)]
pub(super) fn backward<S: Simd, const POINTS: usize>(
    sums: [F32s<S>; POINTS],
    bias: F32s<S>,
) -> [F32s<S>; TILE] {
    let pairs = const { pairs(POINTS).0 };
    let first = if POINTS.is_multiple_of(2) { sums[POINTS - 1] + bias } else { bias };
    let mut outputs = [first, bias, bias, sums[2 * pairs.len()] + bias];
    for index in 0..pairs.len() {
        let (p, even, odd) =
            (pairs[index].0, sums[2 * index] + sums[2 * index + 1], sums[2 * index] - sums[2 * index + 1]);
        outputs = [
            even + outputs[0],
            odd.mul_add(p as f32, outputs[1]),
            even.mul_add((p * p) as f32, outputs[2]),
            odd.mul_add((p * p * p) as f32, outputs[3]),
        ];
    }
    outputs
}
