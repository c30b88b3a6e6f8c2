//! Both forms of GELU, within 3.5 ULP plus 1e-6.
//!
//! Each is `x Φ(x)` for a symmetric distribution, so `gelu(x) = max(x, 0) - a Φ(-a)` with `a = |x|`.
//! The tail `Φ(-a)` falls too steeply for a polynomial, but its eighth root does not, and three
//! squarings cost far less than an exponential or a division. They also make the tail positive,
//! so a negative input never gives a positive result.

use super::polynomial;
use crate::simd::Vector;

const ERF_ROOT: [f32; 8] = [
    0.9170041,
    -0.0914612,
    -0.031901725,
    -0.0007408741,
    0.0015913503,
    -2.4232055e-5,
    -3.886768e-5,
    3.4912382e-6,
];

const TANH_ROOT: [f32; 9] = [
    0.91700417,
    -0.09146247,
    -0.031902924,
    -0.0006206373,
    0.0014964893,
    0.00017174945,
    -0.00020092289,
    4.5636363e-5,
    -3.5127157e-6,
];

/// From here on `a Φ(-a)` is about 1e-7 or less, and is dropped.
const TAIL_END: f32 = 5.5;

#[inline(always)]
pub(crate) fn gelu<V: Vector>(x: V) -> V {
    from_tail_root(x, ERF_ROOT)
}

#[inline(always)]
pub(crate) fn gelu_tanh<V: Vector>(x: V) -> V {
    from_tail_root(x, TANH_ROOT)
}

#[inline(always)]
fn from_tail_root<V: Vector, const TERMS: usize>(x: V, root: [f32; TERMS]) -> V {
    let a = V::select(x.abs().less(TAIL_END), x.abs(), x.constant(0.0));
    let eighth = polynomial(a, root);
    let fourth = eighth * eighth;
    let half = fourth * fourth;
    (-a).mul_add(half * half, x.at_least(-0.0))
}
