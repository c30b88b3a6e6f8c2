//! The angle of a point, within 3.5 ULP, with the special cases of C99.
//!
//! The smaller coordinate over the larger is a `t` from 0 to 1, where `atan(t) = t + t³ P(t²)`.
//! Reflections then carry that angle from the first octant to the point's own.

use std::f32::consts::{FRAC_PI_2, PI};

use super::polynomial;
use crate::simd::Vector;

const P: [f32; 8] =
    [-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598];

#[inline(always)]
pub(crate) fn atan2<V: Vector>(y: V, x: V) -> V {
    let (rise, run) = (y.abs(), x.abs());
    let steep = run.less(rise);
    let (smaller, larger) = (V::select(steep, run, rise), V::select(steep, rise, run));
    // Neither 0 / 0 nor inf / inf is a number. Only the bits of zero spell an integer below 1.
    let diagonal = larger.bits_to_number().at_most(1.0);
    let t = V::select(smaller.equal(larger), diagonal, smaller / larger);

    let square = t * t;
    let angle = (polynomial(square, P) * square).mul_add(t, t);
    let angle = V::select(steep, x.constant(FRAC_PI_2) - angle, angle);
    V::select(x.has_sign(), x.constant(PI) - angle, angle).with_sign_of(y)
}
