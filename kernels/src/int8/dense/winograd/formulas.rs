//! The transforms along one axis, at the points 0, ±1, ±2 and ∞.
//!
//! The textbook's weight transform divides by 4, -6, -6, 24, 24 and 1. Here it does not, and the output transform
//! multiplies by 24 over each of those. So everything is an integer, and a result is 24 times too large for each axis.

use pulp::Simd;

use super::{SIDE, TILE};
use crate::simd::{I16s, I32s};

/// The magnitude from which [`unscaled`] no longer recovers a sum.
pub(super) const SUM_LIMIT: u64 = 1 << (31 - 6);

/// Along both axes, bytes grow at most 68 times.
#[inline(always)]
pub(super) fn input_points<S: Simd>(d: [I16s<S>; SIDE]) -> [I16s<S>; SIDE] {
    let (even, odd) = (d[4] - d[2], d[3] - d[1]);
    let (near_even, near_odd) = (d[4] - d[2] * 4, d[3] - d[1] * 4);
    [
        (d[0] - d[2]) * 4 + even,
        near_even + near_odd,
        near_even - near_odd,
        even + odd * 2,
        even - odd * 2,
        d[5] - d[3] - odd * 4,
    ]
}

/// Along both axes, weights grow at most 49 times.
#[inline(always)]
pub(super) fn weight_points<S: Simd>([a, b, c]: [I16s<S>; 3]) -> [I16s<S>; SIDE] {
    let (near, far) = (a + c, a + c * 4);
    [a, near + b, near - b, far + b * 2, far - b * 2, c]
}

#[inline(always)]
pub(super) fn outputs<S: Simd>(m: [I32s<S>; SIDE]) -> [I32s<S>; TILE] {
    let (near_even, near_odd) = (m[1] + m[2], m[1] - m[2]);
    let (far_even, far_odd) = (m[3] + m[4], m[3] - m[4]);
    [
        m[0] * 6 - near_even * 4 + far_even,
        far_odd * 2 - near_odd * 4,
        (far_even - near_even) * 4,
        m[5] * 24 - near_odd * 4 + far_odd * 8,
    ]
}

/// Divides by 24 for each axis, which is 9 times 2^6. An odd factor has an inverse even where sums have wrapped,
/// so only six bits are lost.
#[inline(always)]
pub(super) fn unscaled<S: Simd>(sums: I32s<S>) -> I32s<S> {
    const NINTH: i32 = 0x38e3_8e39;
    const { assert!(NINTH.wrapping_mul(9) == 1) };
    (sums * NINTH).shift_right(6)
}
