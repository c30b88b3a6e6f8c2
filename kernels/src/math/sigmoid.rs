//! The logistic function, within 3.5 ULP, and swish, within 5 ULP plus 1e-36.
//!
//! With `x = n ln 2 + r`, Padé's fraction gives `exp(x) = 2^n N / D`, where `N` and `D` are the sum
//! and the difference of an even and an odd polynomial in `r`. The sigmoid `exp(x) / (exp(x) + 1)` is
//! then `2^n N / (2^n N + D)`: one division serves both fractions, and the result cannot exceed 1.

use std::f32::consts::LOG2_E;

use super::exp::{ROUNDER, UNDERFLOW, reduce};
use crate::simd::{Vector, zero_below};

/// Scales `120 ± 60r + 12r² ± r³` to just below a power of two, where rounding costs least, and
/// so high that `2^n N` is never subnormal.
const SCALE: f32 = 0.875 * (1u64 << 32) as f32;
/// The sigmoid has reached 1 by here.
const SATURATED: f32 = 20.0;

#[inline(always)]
pub(crate) fn sigmoid<V: Vector>(x: V) -> V {
    let bounded = zero_below(x, UNDERFLOW, x.at_most(SATURATED));
    let rounded = bounded.mul_add(LOG2_E, ROUNDER);
    let r = reduce(bounded, rounded - ROUNDER);
    let square = r * r;
    let (even, odd) = (square.mul_add(12.0 * SCALE, 120.0 * SCALE), square.mul_add(SCALE, 60.0 * SCALE));
    let numerator = r.mul_add(odd, even).add_bits(rounded.bits_to_exponent());
    zero_below(x, UNDERFLOW, numerator / (numerator + (-r).mul_add(odd, even)))
}

#[inline(always)]
pub(crate) fn swish<V: Vector>(x: V) -> V {
    // The bound spares -inf a product with zero.
    x.at_least(UNDERFLOW) * sigmoid(x)
}
