//! NEON with the `fp16` feature, on eight elements.

use half::f16;
use pulp::{Simd, WithSimd};

use crate::simd::arch::{vreinterpretq_f16_u16 as unwrap, vreinterpretq_u16_f16 as wrap, *};
use crate::simd::memory::{read_prefix, write_prefix};
use crate::simd::{F32s, Vector};

pub(crate) const IS_COMPILED: bool = true;

/// Runs `kernel` with the arithmetic enabled.
///
/// # Safety
/// The CPU has the instruction set and its `f16` arithmetic.
#[target_feature(enable = "neon,fp16")]
#[inline(never)]
pub(crate) unsafe fn enter<K: WithSimd>(kernel: K) -> K::Output {
    // SAFETY: the token stands for that instruction set.
    kernel.with_simd(unsafe { pulp::aarch64::Neon::new_unchecked() })
}

arithmetic! {
    abs(x) => vabsq_f16(x),
    neg(x) => vnegq_f16(x),
    floor(x) => vrndmq_f16(x),
    ceil(x) => vrndpq_f16(x),
    round(x) => vrndnq_f16(x),
    sqrt(x) => vsqrtq_f16(x),
    add(a, b) => vaddq_f16(a, b),
    sub(a, b) => vsubq_f16(a, b),
    mul(a, b) => vmulq_f16(a, b),
    div(a, b) => vdivq_f16(a, b),
    min(a, b) => vminq_f16(a, b),
    max(a, b) => vmaxq_f16(a, b),
    at_least(x, bound) => vmaxq_f16(x, bound),
    at_most(x, bound) => vminq_f16(x, bound),
    scale_negatives(x, factor) => unwrap(vbslq_u16(vcltzq_f16(x), wrap(vmulq_f16(x, factor)), wrap(x))),
}

/// `value`, rounded to nearest even, in every element.
#[inline(always)]
pub(crate) fn splat_rounded<S: Simd>(simd: S, value: f32) -> F32s<S> {
    // SAFETY: every NEON converts.
    unsafe {
        let bits = std::mem::transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(vdupq_n_f32(value)));
        F32s::from_native(simd, vcombine_u16(bits, bits))
    }
}

/// # Safety
/// `len` is from 1 to 8, and `from` is readable for that many elements.
#[inline(always)]
pub(crate) unsafe fn read_partial<S: Simd>(simd: S, from: *const f16, len: usize) -> F32s<S> {
    debug_assert!((1..=8).contains(&len));
    // SAFETY: this reaches the first `len` elements and no others.
    unsafe {
        match len {
            8 => F32s::read(simd, from.cast::<f32>()),
            _ => F32s::from_native(simd, read_prefix(from.cast(), 2 * len)),
        }
    }
}

/// # Safety
/// `len` is from 1 to 8, and `to` is writable for that many elements.
#[inline(always)]
pub(crate) unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut f16, len: usize) {
    debug_assert!((1..=8).contains(&len));
    // SAFETY: this reaches the first `len` elements and no others.
    unsafe {
        match len {
            8 => value.write(to.cast::<f32>()),
            _ => write_prefix(to.cast(), 2 * len, value.native()),
        }
    }
}
