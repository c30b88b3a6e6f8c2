//! Mish, `x tanh(softplus(x))`, within 5 ULP plus 1e-36.
//!
//! With `e = exp(x)`, the tangent of `log(1 + e)` is `n / (n + 2)`, where `n = e² + 2e`. Every term is
//! positive, so nothing cancels.

use super::exp::{UNDERFLOW, exp};
use crate::simd::Vector;

/// The fraction has reached 1 by here, and `n` is far from overflowing.
const SATURATED: f32 = 20.0;

#[inline(always)]
pub(crate) fn mish<V: Vector>(x: V) -> V {
    let e = exp(x.at_most(SATURATED));
    // On its own the square would underflow long before the result does.
    let n = e.exact_mul_add(e, e + e);
    // The bound spares -inf a product with zero.
    x.at_least(UNDERFLOW) * (n / (n + 2.0))
}
