//! AVX512-FP16, on 32 elements.

use half::f16;
use pulp::{Simd, WithSimd};

use crate::simd::arch::{_mm512_castph_ps as wrap, _mm512_castps_ph as unwrap, *};
use crate::simd::{F32s, Vector};

pub(crate) const IS_COMPILED: bool = true;

/// Runs `kernel` with the arithmetic enabled.
///
/// # Safety
/// The CPU has the instruction set and its `f16` arithmetic.
#[target_feature(enable = "avx512fp16,avx512dq,avx512vl,bmi1,bmi2")]
#[inline(never)]
pub(crate) unsafe fn enter<K: WithSimd>(kernel: K) -> K::Output {
    // SAFETY: the token stands for that instruction set.
    kernel.with_simd(unsafe { pulp::x86::V4::new_unchecked() })
}

// A minimum or a maximum gives its second operand if either is NaN. The instructions that divide
// and take roots are slower than those for `f32`.
arithmetic! {
    abs(x) => _mm512_abs_ph(x),
    neg(x) => unwrap(_mm512_xor_ps(wrap(x), _mm512_castsi512_ps(_mm512_set1_epi16(i16::MIN)))),
    floor(x) => _mm512_roundscale_ph::<_MM_FROUND_TO_NEG_INF>(x),
    ceil(x) => _mm512_roundscale_ph::<_MM_FROUND_TO_POS_INF>(x),
    round(x) => _mm512_roundscale_ph::<_MM_FROUND_TO_NEAREST_INT>(x),
    sqrt(x) => {
        let [low, high] = widen(x);
        join(_mm512_sqrt_ps(low), _mm512_sqrt_ps(high))
    },
    add(a, b) => _mm512_add_ph(a, b),
    sub(a, b) => _mm512_sub_ph(a, b),
    mul(a, b) => _mm512_mul_ph(a, b),
    div(a, b) => {
        // The divider and the multipliers take one half each, and finish together.
        let ([a_low, a_high], [b_low, b_high]) = (widen(a), widen(b));
        join(_mm512_div_ps(a_low, b_low), quotient(a_high, b_high))
    },
    min(a, b) => _mm512_mask_min_ph(a, _mm512_cmp_ph_mask::<_CMP_ORD_Q>(a, a), a, b),
    max(a, b) => _mm512_mask_max_ph(a, _mm512_cmp_ph_mask::<_CMP_ORD_Q>(a, a), a, b),
    at_least(x, bound) => _mm512_max_ph(bound, x),
    at_most(x, bound) => _mm512_min_ph(bound, x),
    scale_negatives(x, factor) => {
        _mm512_mask_mul_ph(x, _mm512_cmp_ph_mask::<_CMP_LT_OQ>(x, _mm512_setzero_ph()), x, factor)
    },
}

/// `a / b` for widened `f16`s, close enough to round to the same `f16`.
///
/// One correction leaves a relative error of 2^-28 before the last rounding. A quotient of two
/// `f16`s is either a tie, which then comes out exact, or more than 2^-23 from one.
#[inline(always)]
unsafe fn quotient(a: __m512, b: __m512) -> __m512 {
    // SAFETY: the caller runs on AVX-512.
    unsafe {
        let inverse = _mm512_rcp14_ps(b);
        let estimate = _mm512_mul_ps(a, inverse);
        let rest = _mm512_fnmadd_ps(estimate, b, a);
        // With a zero or an infinity, the estimate is right and the rest is zero or NaN.
        let inexact = _mm512_cmp_ps_mask::<_CMP_NEQ_OQ>(rest, _mm512_setzero_ps());
        _mm512_mask3_fmadd_ps(rest, inverse, estimate, inexact)
    }
}

#[inline(always)]
unsafe fn widen(x: __m512h) -> [__m512; 2] {
    // SAFETY: the caller runs on AVX512-FP16.
    unsafe {
        let bits = _mm512_castph_si512(x);
        [_mm512_cvtph_ps(_mm512_castsi512_si256(bits)), _mm512_cvtph_ps(_mm512_extracti64x4_epi64::<1>(bits))]
    }
}

/// The inverse of [`widen`], which rounds to nearest even.
#[inline(always)]
unsafe fn join(low: __m512, high: __m512) -> __m512h {
    // SAFETY: the caller runs on AVX512-FP16.
    unsafe {
        let low = _mm512_castsi256_si512(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low));
        _mm512_castsi512_ph(_mm512_inserti64x4::<1>(low, _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high)))
    }
}

/// `value`, rounded to nearest even, in every element.
#[inline(always)]
pub(crate) fn splat_rounded<S: Simd>(simd: S, value: f32) -> F32s<S> {
    // SAFETY: only AVX-512 has registers of this size.
    F32s::from_native(simd, unsafe {
        _mm512_broadcastw_epi16(_mm_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm_set1_ps(value)))
    })
}

/// # Safety
/// `len` is from 1 to 32, and `from` is readable for that many elements.
#[inline(always)]
pub(crate) unsafe fn read_partial<S: Simd>(simd: S, from: *const f16, len: usize) -> F32s<S> {
    debug_assert!((1..=32).contains(&len));
    // SAFETY: this reaches the first `len` elements and no others.
    F32s::from_native(simd, unsafe { _mm512_maskz_loadu_epi16(first_elements(len), from.cast()) })
}

/// # Safety
/// `len` is from 1 to 32, and `to` is writable for that many elements.
#[inline(always)]
pub(crate) unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut f16, len: usize) {
    debug_assert!((1..=32).contains(&len));
    // SAFETY: this reaches the first `len` elements and no others.
    unsafe { _mm512_mask_storeu_epi16(to.cast(), first_elements(len), value.native()) }
}

#[inline(always)]
fn first_elements(len: usize) -> u32 {
    ((1u64 << len) - 1) as u32
}
