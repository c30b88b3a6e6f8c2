//! The logistic function, within 3.5 ULP, and swish, within 5 ULP plus 1e-36.
//!
//! With `e = exp(-|x|)`, which cannot overflow, the sigmoid is `e / (1 + e)` below zero and
//! `1 / (1 + e)` above. Neither can exceed 1.

use super::exp::{UNDERFLOW, exp_nonpositive};
use crate::simd::Vector;

#[inline(always)]
pub(crate) fn sigmoid<V: Vector>(x: V) -> V {
    let e = exp_nonpositive(x.or_bits(-0.0));
    V::select(x.has_sign(), e, x.constant(1.0)) / (e + 1.0)
}

#[inline(always)]
pub(crate) fn swish<V: Vector>(x: V) -> V {
    // The bound spares -inf a product with zero.
    x.at_least(UNDERFLOW) * sigmoid(x)
}
