//! Converting f16 and bf16 in registers.

use half::{bf16, f16};
use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
#[allow(unused_imports)]
use super::memory::{first_lanes, read_prefix, write_prefix};
use super::{Capable, F32s};
use crate::base::{DType, Float};

/// One 16-bit value for each lane of an [`F32s`], packed into the low half of a register.
#[derive(Clone, Copy)]
pub(super) struct Halves<S: Simd>(pub(super) F32s<S>);

/// Which of the half types `T` is.
const fn is_f16<T: Float>() -> bool {
    matches!(T::DTYPE, DType::F16)
}

impl<S: Simd> Halves<S> {
    /// # Safety
    /// `from` is readable for every lane.
    #[inline(always)]
    pub unsafe fn read(simd: S, from: *const u16) -> Self {
        // SAFETY: each arm runs on its own target and reads 16 bits for each lane.
        Self(unsafe {
            per_target!(S {
                avx512 => F32s::from_native(simd, _mm512_zextsi256_si512(_mm256_loadu_si256(from.cast()))),
                avx2 => F32s::from_native(simd, _mm256_zextsi128_si256(_mm_loadu_si128(from.cast()))),
                neon => F32s::from_native(simd, vcombine_u16(vld1_u16(from), vdup_n_u16(0))),
                simd128 => F32s::from_native(simd, v128_load64_zero(from.cast())),
                scalar => F32s::from_native(simd, u32::from(from.read())),
            })
        })
    }

    /// # Safety
    /// `to` is writable for every lane.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut u16) {
        // SAFETY: each arm runs on its own target and writes 16 bits for each lane.
        unsafe {
            per_target!(S {
                avx512 => _mm256_storeu_si256(to.cast(), _mm512_castsi512_si256(self.0.native())),
                avx2 => _mm_storeu_si128(to.cast(), _mm256_castsi256_si128(self.0.native())),
                neon => vst1_u16(to, vget_low_u16(self.0.native())),
                simd128 => v128_store64_lane::<0>(self.0.native(), to.cast()),
                scalar => to.write(self.0.native::<u32>() as u16),
            })
        }
    }

    /// Reads the first `len` lanes and zeroes the others.
    ///
    /// # Safety
    /// `len` is at least 1 and at most the lane count, and `from` is readable for `len` elements.
    #[inline(always)]
    pub unsafe fn read_partial(simd: S, from: *const u16, len: usize) -> Self {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: each arm runs on its own target and reads `len` elements.
        unsafe {
            if const { !S::CAPABILITIES.cheap_masks } && len == S::F32_LANES {
                return Self::read(simd, from);
            }
            Self(per_target!(S {
                avx512 => {
                    let bits = _mm256_maskz_loadu_epi16(first_lanes(len), from.cast());
                    F32s::from_native(simd, _mm512_zextsi256_si512(bits))
                },
                avx2 => F32s::from_native(simd, _mm256_zextsi128_si256(bytemuck::cast(read_prefix(from.cast(), 2 * len)))),
                neon => F32s::from_native(simd, read_prefix(from.cast(), 2 * len)),
                simd128 => F32s::from_native(simd, read_prefix(from.cast(), 2 * len)),
                scalar => Self::read(simd, from).0,
            }))
        }
    }

    /// Writes the first `len` lanes.
    ///
    /// # Safety
    /// `len` is at least 1 and at most the lane count, and `to` is writable for `len` elements.
    #[inline(always)]
    pub unsafe fn write_partial(self, to: *mut u16, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: each arm runs on its own target and writes `len` elements.
        unsafe {
            if const { !S::CAPABILITIES.cheap_masks } && len == S::F32_LANES {
                return self.write(to);
            }
            per_target!(S {
                avx512 => _mm256_mask_storeu_epi16(to.cast(), first_lanes(len), _mm512_castsi512_si256(self.0.native())),
                avx2 => write_prefix(to.cast(), 2 * len, bytemuck::cast(_mm256_castsi256_si128(self.0.native()))),
                neon => write_prefix(to.cast(), 2 * len, self.0.native()),
                simd128 => write_prefix(to.cast(), 2 * len, self.0.native()),
                scalar => self.write(to),
            })
        }
    }

    /// `T` is a half type.
    #[inline(always)]
    pub fn widen<T: Float>(self) -> F32s<S> {
        if const { is_f16::<T>() } { self.widen_f16() } else { self.widen_bf16() }
    }

    /// Rounds to the half type `T`: to nearest, ties to even.
    #[inline(always)]
    pub fn narrow<T: Float>(value: F32s<S>) -> Self {
        if const { is_f16::<T>() } { Self::narrow_f16(value) } else { Self::narrow_bf16(value) }
    }

    #[inline(always)]
    fn widen_f16(self) -> F32s<S> {
        let Self(bits @ F32s { simd, .. }) = self;
        // SAFETY: pulp has no token for F16C or NEON's conversions, which these targets include.
        unsafe {
            per_target!(S as cpu {
                avx512 => F32s::from_native(simd, cpu.avx512f._mm512_cvtph_ps(cpu.avx512f._mm512_castsi512_si256(bits.native()))),
                avx2 => F32s::from_native(simd, _mm256_cvtph_ps(cpu.avx._mm256_castsi256_si128(bits.native()))),
                neon => {
                    // `vreinterpret_f16_u16` and its inverse demand fp16, and so would stay out of line.
                    let halves = std::mem::transmute::<uint16x4_t, float16x4_t>(cpu.neon.vget_low_u16(bits.native()));
                    F32s::from_native(simd, vcvt_f32_f16(halves))
                },
                simd128 => F32s::from_native(simd, u32x4_extend_low_u16x8(bits.native())).f16_bits_to_number(),
                scalar => F32s::splat(simd, widen_one_f16(bits.native())),
            })
        }
    }

    #[inline(always)]
    fn narrow_f16(value: F32s<S>) -> Self {
        let simd = value.simd;
        // SAFETY: pulp has no token for F16C or NEON's conversions, which these targets include.
        Self(unsafe {
            per_target!(S as cpu {
                avx512 => {
                    let bits = cpu.avx512f._mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value.native());
                    F32s::from_native(simd, cpu.avx512f._mm512_zextsi256_si512(bits))
                },
                avx2 => {
                    let bits = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value.native());
                    F32s::from_native(simd, cpu.avx._mm256_zextsi128_si256(bits))
                },
                neon => {
                    let bits = std::mem::transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(value.native()));
                    F32s::from_native(simd, cpu.neon.vcombine_u16(bits, cpu.neon.vdup_n_u16(0)))
                },
                simd128 => F32s::from_native(simd, u16x8_narrow_i32x4(value.to_f16_bits().native(), u32x4_splat(0))),
                scalar => F32s::from_native(simd, narrow_one_f16(value.native())),
            })
        })
    }

    #[inline(always)]
    fn widen_bf16(self) -> F32s<S> {
        let Self(bits @ F32s { simd, .. }) = self;
        per_target!(S as cpu {
            avx512 => {
                let sources = bytemuck::cast(const { super::counting::<16>(0, 1 << 16) });
                F32s::from_native(simd, cpu.avx512bw._mm512_maskz_permutexvar_epi16(0xaaaa_aaaa, sources, bits.native()))
            },
            avx2 => {
                let wide = cpu.avx2._mm256_cvtepu16_epi32(cpu.avx._mm256_castsi256_si128(bits.native()));
                F32s::from_native(simd, cpu.avx2._mm256_slli_epi32::<16>(wide))
            },
            neon => F32s::from_native(simd, cpu.neon.vshll_n_u16::<16>(cpu.neon.vget_low_u16(bits.native()))),
            simd128 => F32s::from_native(simd, u16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(u16x8_splat(0), bits.native())),
            scalar => F32s::from_native(simd, bits.native::<u32>() << 16),
        })
    }

    #[inline(always)]
    fn narrow_bf16(value: F32s<S>) -> Self {
        if const { S::IS_SCALAR } {
            return Self(F32s::from_native(value.simd, u32::from(bf16::from_f32(value.native()).to_bits())));
        }
        Self::upper(round_upper_half(value))
    }

    /// The upper half of each lane.
    #[inline(always)]
    pub fn upper(lanes: F32s<S>) -> Self {
        let simd = lanes.simd;
        Self(per_target!(S as cpu {
            avx512 => {
                let odd_halves = bytemuck::cast(const { super::counting::<16>(3 << 16 | 1, 4 << 16 | 4) });
                F32s::from_native(simd, cpu.avx512bw._mm512_permutexvar_epi16(odd_halves, lanes.native()))
            },
            avx2 => {
                let low = cpu.avx2._mm256_srli_epi32::<16>(lanes.native());
                let bits = cpu.sse4_1._mm_packus_epi32(cpu.avx._mm256_castsi256_si128(low), cpu.avx2._mm256_extracti128_si256::<1>(low));
                F32s::from_native(simd, cpu.avx._mm256_zextsi128_si256(bits))
            },
            neon => F32s::from_native(simd, cpu.neon.vcombine_u16(cpu.neon.vshrn_n_u32::<16>(lanes.native()), cpu.neon.vdup_n_u16(0))),
            simd128 => F32s::from_native(simd, u16x8_narrow_i32x4(lanes.shift_right(16).native(), u32x4_splat(0))),
            scalar => F32s::from_native(simd, lanes.native::<u32>() >> 16),
        }))
    }
}

/// Moving two registers of bf16 at once, which needs no shuffle across quads of lanes. The first
/// register has every other quad of the elements, and the second has the rest.
impl<S: Simd> F32s<S> {
    /// # Safety
    /// `from` is readable for two vectors.
    #[inline(always)]
    pub(super) unsafe fn read_two_bf16(simd: S, from: *const bf16) -> [Self; 2] {
        // SAFETY: two vectors of bf16 are as long as one of `f32`.
        unsafe {
            let (bits, zero) = (Self::read(simd, from.cast::<f32>()), Self::zero(simd));
            per_target!(S as cpu {
                avx512 => [
                    Self::from_native(simd, cpu.avx512bw._mm512_unpacklo_epi16(zero.native(), bits.native())),
                    Self::from_native(simd, cpu.avx512bw._mm512_unpackhi_epi16(zero.native(), bits.native())),
                ],
                avx2 => [
                    Self::from_native(simd, cpu.avx2._mm256_unpacklo_epi16(zero.native(), bits.native())),
                    Self::from_native(simd, cpu.avx2._mm256_unpackhi_epi16(zero.native(), bits.native())),
                ],
                neon => [
                    Self::from_native(simd, cpu.neon.vzip1q_u16(zero.native(), bits.native())),
                    Self::from_native(simd, cpu.neon.vzip2q_u16(zero.native(), bits.native())),
                ],
                simd128 => [
                    Self::from_native(simd, u16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(zero.native(), bits.native())),
                    Self::from_native(simd, u16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(zero.native(), bits.native())),
                ],
                scalar => unreachable!("one lane has no quads"),
            })
        }
    }

    /// The inverse of [`Self::read_two_bf16`], which rounds to nearest, ties to even.
    ///
    /// # Safety
    /// `to` is writable for two vectors.
    #[inline(always)]
    #[allow(unused_unsafe, unused_variables, unreachable_code, reason = "a scalar build has no use for it")]
    pub(super) unsafe fn write_two_bf16([first, second]: [Self; 2], to: *mut bf16) {
        let (a, b) = (round_upper_half(first), round_upper_half(second));
        // SAFETY: each arm runs on its own target and writes one register, which is two vectors of bf16.
        unsafe {
            per_target!(S {
                avx512 => {
                    let (a, b) = (_mm512_srli_epi32::<16>(a.native()), _mm512_srli_epi32::<16>(b.native()));
                    _mm512_storeu_si512(to.cast(), _mm512_packus_epi32(a, b));
                },
                avx2 => {
                    let (a, b) = (_mm256_srli_epi32::<16>(a.native()), _mm256_srli_epi32::<16>(b.native()));
                    _mm256_storeu_si256(to.cast(), _mm256_packus_epi32(a, b));
                },
                neon => vst1q_u16(to.cast(), vuzp2q_u16(a.native(), b.native())),
                simd128 => v128_store(to.cast(), u16x8_narrow_i32x4(a.shift_right(16).native(), b.shift_right(16).native())),
                scalar => unreachable!("one lane has no quads"),
            })
        }
    }
}

/// Out of line, as is its inverse: each is a long series of branches, which every kernel would repeat.
#[inline(never)]
fn widen_one_f16(bits: u32) -> f32 {
    f16::from_bits(bits as u16).to_f32_const()
}

#[inline(never)]
fn narrow_one_f16(value: f32) -> u32 {
    f16::from_f32_const(value).to_bits().into()
}

/// Leaves the nearest bf16 in the upper half of each lane.
#[inline(always)]
fn round_upper_half<S: Simd>(value: F32s<S>) -> F32s<S> {
    let simd = value.simd;
    per_target!(S as cpu {
        // Masks do the same in two steps fewer.
        avx512 => {
            let (bits, nan) = (value.native(), cpu.avx512f._mm512_set1_epi32(f32::NAN.to_bits() as i32));
            let is_number = cpu.avx512f._mm512_cmp_ps_mask::<_CMP_ORD_Q>(value.native(), value.native());
            let odd = cpu.avx512f._mm512_mask_test_epi32_mask(is_number, bits, cpu.avx512f._mm512_set1_epi32(1 << 16));
            let if_even = cpu.avx512f._mm512_mask_add_epi32(nan, is_number, bits, cpu.avx512f._mm512_set1_epi32(0x7fff));
            F32s::from_native(simd, cpu.avx512f._mm512_mask_add_epi32(if_even, odd, bits, cpu.avx512f._mm512_set1_epi32(0x8000)))
        },
        avx2 => round_upper_half_anywhere(value),
        neon => round_upper_half_anywhere(value),
        simd128 => round_upper_half_anywhere(value),
        scalar => round_upper_half_anywhere(value),
    })
}

#[inline(always)]
fn round_upper_half_anywhere<S: Simd>(value: F32s<S>) -> F32s<S> {
    let simd = value.simd;
    let bits: S::u32s = value.native();
    let upper = value.shift_right(16).native();
    let odd = simd.and_u32s(upper, simd.splat_u32s(1));
    let rounded = simd.add_u32s(bits, simd.add_u32s(odd, simd.splat_u32s(0x7fff)));
    // The carry could turn a NaN into an infinity or a zero.
    let is_number = simd.equal_f32s(value.raw, value.raw);
    F32s::from_native(simd, simd.select_u32s(is_number, rounded, simd.splat_u32s(f32::NAN.to_bits())))
}
