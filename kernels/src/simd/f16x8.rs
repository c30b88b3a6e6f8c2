//! NEON's `f16` arithmetic, on registers whose bits are eight `f16`s.
//!
//! The arithmetic is unsafe to call unless [`is_available`] holds, and is fast only inside
//! [`Kernel::on_neon_f16`](super::Kernel::on_neon_f16).

use half::f16;
use pulp::Simd;

use super::arch::*;
use super::memory::{read_prefix, write_prefix};
use super::{F32s, Vector};

#[inline]
pub(crate) fn is_available() -> bool {
    std::arch::is_aarch64_feature_detected!("fp16")
}

macro_rules! arithmetic {
    ($($name:ident($a:ident $(, $b:ident)?) => $result:expr,)+) => {$(
        #[inline(always)]
        pub(crate) unsafe fn $name<V: Vector>($a: V $(, $b: V)?) -> V {
            let [.., last] = [$a $(, $b)?];
            $a.zip(last, #[inline(always)] |first, _last| {
                // SAFETY: the caller's promise.
                unsafe {
                    let $a = vreinterpretq_f16_u16(first.native());
                    $(let $b = vreinterpretq_f16_u16(_last.native());)?
                    F32s::from_native(first.simd, vreinterpretq_u16_f16($result))
                }
            })
        }
    )+};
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
    scale_negatives(x, factor) => vreinterpretq_f16_u16(vbslq_u16(
        vcltzq_f16(x),
        vreinterpretq_u16_f16(vmulq_f16(x, factor)),
        vreinterpretq_u16_f16(x),
    )),
}

#[inline(always)]
pub(crate) unsafe fn clamp<V: Vector>(x: V, low: V, high: V) -> V {
    // SAFETY: the caller's promise.
    unsafe { min(max(x, low), high) }
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f16) -> F32s<S> {
    F32s::from_native(simd, simd.splat_u16s(value.to_bits()))
}

/// The four `f32`s of `value`, rounded to nearest even, twice over.
#[inline(always)]
pub(crate) fn narrow<S: Simd>(value: F32s<S>) -> F32s<S> {
    // SAFETY: every NEON converts.
    unsafe {
        let bits = vreinterpret_u16_f16(vcvt_f16_f32(value.native()));
        F32s::from_native(value.simd, vcombine_u16(bits, bits))
    }
}

/// # Safety
/// `from` is readable for four elements.
#[inline(always)]
pub(crate) unsafe fn read_repeated_quad<S: Simd>(simd: S, from: *const f16) -> F32s<S> {
    // SAFETY: the caller's promise.
    F32s::from_native(simd, simd.splat_u64s(unsafe { from.cast::<u64>().read_unaligned() }))
}

/// # Safety
/// `len` is from 1 to 8, and `from` is readable for that many elements.
#[inline(always)]
pub(crate) unsafe fn read_partial<S: Simd>(simd: S, from: *const f16, len: usize) -> F32s<S> {
    // SAFETY: the caller's promise.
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
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            8 => value.write(to.cast::<f32>()),
            _ => write_prefix(to.cast(), 2 * len, value.native()),
        }
    }
}
