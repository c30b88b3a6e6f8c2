//! One register as a [`Vector`].

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::mask::M32s;
use super::{F32s, Lanes, PLACE_BITS, Vector};
use crate::base::Float;

/// Rounds in one direction, given its name on x86, on NEON, in WebAssembly and in the standard library.
macro_rules! rounding {
    ($method:ident, $x86:ident, $neon:ident, $wasm:ident, $scalar:ident) => {
        #[inline(always)]
        fn $method(self) -> Self {
            let simd = self.simd;
            per_target!(S as cpu {
                avx512 => Self::from_native(simd, cpu.avx512f._mm512_roundscale_ps::<$x86>(self.native())),
                avx2 => Self::from_native(simd, cpu.avx._mm256_round_ps::<$x86>(self.native())),
                neon => Self::from_native(simd, cpu.neon.$neon(self.native())),
                simd128 => Self::from_native(simd, $wasm(self.native())),
                scalar => Self::splat(simd, self.native::<f32>().$scalar()),
            })
        }
    };
}

/// An operation that pulp has for the integers that the bits spell.
macro_rules! on_bits {
    ($method:ident, $pulp:ident) => {
        #[inline(always)]
        fn $method(self, other: impl Lanes<Self>) -> Self {
            Self::from_native(self.simd, self.simd.$pulp(self.native(), other.like(self).native()))
        }
    };
}

/// Orders the stores of [`Vector::write_streaming`] before all that follow.
#[inline(always)]
pub(crate) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        _mm_sfence()
    };
}

impl<S: Simd> F32s<S> {
    /// One factor cannot reach the subnormals.
    #[inline(always)]
    fn scale_in_two_steps(self, power: Self) -> Self {
        // The sum's lowest bits hold `power` plus the biases of both factors.
        let biased = power + (12_582_912.0 + 254.0);
        let first = biased.shift_left(22).and_bits(f32::INFINITY);
        self * first * biased.bits_to_exponent().sub_bits(first)
    }

    /// `value`, or NaN where `self` is NaN.
    #[inline(always)]
    fn nan_or(self, value: Self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::select(self.equal(self), value, self),
            // A true comparison is all ones, which is a NaN.
            avx2 => value.or_bits(Self::from_native(simd, cpu.avx._mm256_cmp_ps::<_CMP_UNORD_Q>(self.native(), self.native()))),
            // The instructions that make `value` pass on a NaN in either operand.
            neon => value,
            simd128 => value.or_bits(Self::from_native(simd, f32x4_ne(self.native(), self.native()))),
            scalar => Self::select(self.equal(self), value, Self::splat(simd, f32::NAN)),
        })
    }
}

impl<S: Simd> Vector for F32s<S> {
    type Simd = S;
    type Mask = M32s<S>;
    const LANES: usize = S::F32_LANES;

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn repeat(register: Self) -> Self {
        register
    }

    #[inline(always)]
    fn first_register(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn read<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: `LANES` is one register.
        unsafe { F32s::read(simd, from) }
    }

    #[inline(always)]
    unsafe fn write<T: Float>(self, to: *mut T) {
        // SAFETY: `LANES` is one register.
        unsafe { F32s::write(self, to) }
    }

    #[inline(always)]
    unsafe fn write_streaming(self, to: *mut f32) {
        debug_assert!(to.addr().is_multiple_of(size_of::<S::f32s>()));
        // SAFETY: each arm runs on its own target and writes one aligned register.
        unsafe {
            per_target!(S {
                avx512 => _mm512_stream_ps(to, self.native()),
                avx2 => _mm256_stream_ps(to, self.native()),
                neon => F32s::write(self, to),
                simd128 => F32s::write(self, to),
                scalar => F32s::write(self, to),
            })
        }
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Copy + Fn(Self, Self) -> Self) -> Self {
        combine(self, other)
    }

    #[inline(always)]
    fn pick(self, places: impl Lanes<Self>) -> Self {
        self.permute(places.like(self).shift_right(PLACE_BITS))
    }

    #[inline(always)]
    fn mul_add(self, factor: impl Lanes<Self>, addend: impl Lanes<Self>) -> Self {
        F32s::mul_add(self, factor.like(self), addend.like(self))
    }

    #[inline(always)]
    fn exact_mul_add(self, factor: impl Lanes<Self>, addend: impl Lanes<Self>) -> Self {
        F32s::exact_mul_add(self, factor.like(self), addend.like(self))
    }

    #[inline(always)]
    fn at_least(self, bound: impl Lanes<Self>) -> Self {
        F32s::at_least(self, bound.like(self))
    }

    #[inline(always)]
    fn at_most(self, bound: impl Lanes<Self>) -> Self {
        F32s::at_most(self, bound.like(self))
    }

    #[inline(always)]
    fn maximum(self, other: impl Lanes<Self>) -> Self {
        let other = other.like(self);
        other.nan_or(self.at_least(other))
    }

    #[inline(always)]
    fn minimum(self, other: impl Lanes<Self>) -> Self {
        let other = other.like(self);
        other.nan_or(self.at_most(other))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self { raw: self.simd.sqrt_f32s(self.raw), ..self }
    }

    rounding!(floor, _MM_FROUND_TO_NEG_INF, vrndmq_f32, f32x4_floor, floor);
    rounding!(ceil, _MM_FROUND_TO_POS_INF, vrndpq_f32, f32x4_ceil, ceil);
    rounding!(round, _MM_FROUND_TO_NEAREST_INT, vrndnq_f32, f32x4_nearest, round_ties_even);

    #[inline(always)]
    fn scale(self, power: impl Lanes<Self>) -> Self {
        let power = power.like(self);
        per_target!(S as cpu {
            avx512 => Self::from_native(self.simd, cpu.avx512f._mm512_scalef_ps(self.native(), power.native())),
            avx2 => self.scale_in_two_steps(power),
            neon => self.scale_in_two_steps(power),
            simd128 => self.scale_in_two_steps(power),
            scalar => self.scale_in_two_steps(power),
        })
    }

    #[inline(always)]
    fn less(self, other: impl Lanes<Self>) -> M32s<S> {
        M32s { simd: self.simd, raw: self.simd.less_than_f32s(self.raw, other.like(self).raw) }
    }

    #[inline(always)]
    fn equal(self, other: impl Lanes<Self>) -> M32s<S> {
        M32s { simd: self.simd, raw: self.simd.equal_f32s(self.raw, other.like(self).raw) }
    }

    #[inline(always)]
    fn bits_less(self, other: impl Lanes<Self>) -> M32s<S> {
        M32s { simd: self.simd, raw: self.simd.less_than_i32s(self.native(), other.like(self).native()) }
    }

    #[inline(always)]
    fn select(mask: M32s<S>, yes: Self, no: Self) -> Self {
        Self { raw: mask.simd.select_f32s(mask.raw, yes.raw, no.raw), ..yes }
    }

    on_bits!(and_bits, and_u32s);
    on_bits!(or_bits, or_u32s);
    on_bits!(xor_bits, xor_u32s);
    on_bits!(add_bits, add_u32s);
    on_bits!(mul_bits, mul_u32s);
    on_bits!(sub_bits, sub_u32s);

    #[inline(always)]
    fn bits_to_exponent(self) -> Self {
        self.shift_left(23)
    }

    #[inline(always)]
    fn bits_to_number(self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_cvtepi32_ps(self.native())),
            avx2 => Self::from_native(simd, cpu.avx._mm256_cvtepi32_ps(self.native())),
            neon => Self::from_native(simd, cpu.neon.vcvtq_f32_s32(self.native())),
            simd128 => Self::from_native(simd, f32x4_convert_i32x4(self.native())),
            scalar => Self::splat(simd, self.native::<i32>() as f32),
        })
    }
}
