//! The relatives of relu that are defined piece by piece.

use super::exp::exp_minus_one;
use crate::simd::Vector;

/// Correctly rounded.
#[inline(always)]
pub(crate) fn leaky_relu<V: Vector>(x: V, slope: V) -> V {
    V::select(x.less(0.0), x * slope, x)
}

/// Within 3.5 ULP.
#[inline(always)]
pub(crate) fn elu<V: Vector>(x: V, alpha: V) -> V {
    V::select(x.less(0.0), exp_minus_one(x.clamp(-20.0, 0.0)) * alpha, x)
}

/// Within 1.5 ULP plus 1e-7.
#[inline(always)]
pub(crate) fn hard_sigmoid<V: Vector>(x: V, alpha: V, beta: V) -> V {
    // A large `beta` cancels the product's leading digits.
    x.exact_mul_add(alpha, beta).clamp(0.0, 1.0)
}

/// Within 2.5 ULP plus 4e-7.
#[inline(always)]
pub(crate) fn hard_swish<V: Vector>(x: V) -> V {
    // The bound spares -inf a product with zero.
    x.at_least(-3.0) * x.mul_add(1.0 / 6.0, 0.5).clamp(0.0, 1.0)
}
