//! Functions on vectors, one to a file, each with its error bound.
//!
//! They use only operations that every vector target rounds alike. Where one branches, it does so
//! for speed, and a lane gets the same value either way. No step may underflow on the way to a result
//! that is zero or of ordinary size, as that is slow. `scripts/coefficients.py` fits the
//! polynomials, and `docs/accuracy.md` has the measured errors.

mod atan2;
mod erf;
mod exp;
mod gelu;
mod log;
mod mish;
mod pow;
mod rectifiers;
mod remainder;
mod sigmoid;
mod sine;
mod softplus;
mod tanh;

pub(crate) use atan2::atan2;
pub(crate) use erf::erf;
pub(crate) use exp::exp;
pub(crate) use gelu::{gelu, gelu_tanh};
pub(crate) use log::log;
pub(crate) use mish::mish;
pub(crate) use pow::{COMMON_EXPONENTS, common_pow, pow};
pub(crate) use rectifiers::{elu, hard_sigmoid, hard_swish, leaky_relu};
pub(crate) use remainder::{floor_div, floor_mod, fmod};
pub(crate) use sigmoid::{sigmoid, swish};
pub(crate) use sine::{cos, sin};
pub(crate) use softplus::softplus;
pub(crate) use tanh::{fast_tanh, tanh};

use crate::simd::Vector;

/// Horner's rule, for coefficients that start at the constant term.
#[inline(always)]
fn polynomial<V: Vector, const TERMS: usize>(x: V, coefficients: [f32; TERMS]) -> V {
    let mut term = TERMS - 1;
    let mut sum = x.constant(coefficients[term]);
    while term > 0 {
        term -= 1;
        sum = sum.mul_add(x, coefficients[term]);
    }
    sum
}
