//! Converting f16 by arithmetic, for a target without instructions for it. An f16 lies in the low half of
//! its lane. No step makes a subnormal `f32`, which would be slow.
#![allow(dead_code, reason = "only WebAssembly lacks the instructions")]

use pulp::Simd;

use super::{F32s, Vector};

/// The bits of mantissa that an `f32` has and an f16 lacks.
const EXTRA_BITS: u32 = 13;
const SIGN: f32 = f32::from_bits(0x8000);
const LEAST_NORMAL: f32 = 1.0 / 16384.0;

impl<S: Simd> F32s<S> {
    #[inline(always)]
    pub(super) fn f16_bits_to_number(self) -> Self {
        let magnitude = self.and_bits(f32::from_bits(0x7fff));
        // The largest exponent becomes that of an `f32`, so infinity and NaN outlast the factor of 2^-112.
        let raised = magnitude.shift_left(EXTRA_BITS).add_bits(f32::from_bits(224 << 23));
        let normal = raised * f32::from_bits((127 - 112) << 23);
        // The last place of a half is the least subnormal f16.
        let subnormal = magnitude.or_bits(0.5) - 0.5;
        Self::select(magnitude.bits_less(f32::from_bits(0x400)), subnormal, normal)
            .with_sign_of(self.shift_left(16))
    }

    /// Rounds to nearest, ties to even.
    #[inline(always)]
    pub(super) fn to_f16_bits(self) -> Self {
        // As an f16, the bound is infinity.
        let magnitude = self.abs().at_most(65536.0);
        let power = magnitude.and_bits(f32::INFINITY).at_least(LEAST_NORMAL);
        // Its last place is that of the result, so the sum rounds, and its bits count those places.
        let rounder = power * (1 << EXTRA_BITS) as f32;
        let places = (magnitude + rounder).sub_bits(rounder);
        let bits = places.add_bits(power.sub_bits(LEAST_NORMAL).shift_right(EXTRA_BITS));
        Self::select(self.equal(self), bits, self.constant(f32::from_bits(0x7e00)))
            .or_bits(self.shift_right(16).and_bits(SIGN))
    }
}
