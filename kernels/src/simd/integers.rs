//! A vector of `i32`. Its arithmetic wraps, so a sum is exact whenever its final value fits.

use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;
use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{F32s, Vector};

/// One register of `i32`s, with as many lanes as an [`F32s`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct I32s<S: Simd>(pub(super) F32s<S>);

impl<S: Simd> I32s<S> {
    /// As [`F32s::pinned`].
    #[inline(always)]
    pub fn pinned(self) -> Self {
        Self(self.0.pinned())
    }

    #[inline(always)]
    pub fn splat(simd: S, value: i32) -> Self {
        Self::from_native(simd, simd.splat_i32s(value))
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, 0)
    }

    #[inline(always)]
    pub fn simd(self) -> S {
        self.0.simd
    }

    #[inline(always)]
    pub(super) fn from_native(simd: S, register: impl Pod) -> Self {
        Self(F32s::from_native(simd, register))
    }

    #[inline(always)]
    pub(super) fn native<R: Pod>(self) -> R {
        self.0.native()
    }

    /// # Safety
    /// `from` is readable for one vector. It need not be aligned.
    #[inline(always)]
    pub unsafe fn read(simd: S, from: *const i32) -> Self {
        // SAFETY: an `f32` has the size of an `i32`, and a load keeps every bit.
        Self(unsafe { F32s::read(simd, from.cast::<f32>()) })
    }

    /// # Safety
    /// `to` is writable for one vector. It need not be aligned.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut i32) {
        // SAFETY: as in `read`.
        unsafe { self.0.write(to.cast::<f32>()) }
    }

    /// # Safety
    /// That of [`F32s::read_partial`].
    #[inline(always)]
    pub unsafe fn read_partial(simd: S, from: *const i32, len: usize) -> Self {
        // SAFETY: as in `read`.
        Self(unsafe { F32s::read_partial(simd, from.cast::<f32>(), len) })
    }

    /// # Safety
    /// That of [`F32s::write_partial`].
    #[inline(always)]
    pub unsafe fn write_partial(self, to: *mut i32, len: usize) {
        // SAFETY: as in `read`.
        unsafe { self.0.write_partial(to.cast::<f32>(), len) }
    }

    /// # Safety
    /// That of [`F32s::read_pair`]. `from` need not be aligned.
    #[inline(always)]
    pub unsafe fn read_pair(simd: S, from: *const i32) -> Self {
        // SAFETY: as in `read`.
        Self(unsafe { F32s::read_pair(simd, from.cast()) })
    }

    /// The sums of each even lane and the next, of `self` and then of `other`.
    #[inline(always)]
    pub fn add_neighbours(self, other: Self) -> Self {
        let [even, odd] = self.0.unzip(other.0);
        Self(even) + Self(odd)
    }

    /// Copies of the sign enter. `bits` is below 32.
    #[inline(always)]
    pub fn shift_right(self, bits: i32) -> Self {
        let (simd, distances) = (self.simd(), Self::splat(self.simd(), bits));
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_srav_epi32(self.native(), distances.native())),
            avx2 => Self::from_native(simd, cpu.avx2._mm256_srav_epi32(self.native(), distances.native())),
            neon => Self::from_native(simd, cpu.neon.vshlq_s32(self.native(), (distances * -1).native())),
            simd128 => Self::from_native(simd, i32x4_shr(self.native(), bits as u32)),
            scalar => Self::splat(simd, self.native::<i32>() >> distances.native::<i32>()),
        })
    }

    /// The nearest `f32`s.
    #[inline(always)]
    pub fn to_f32(self) -> F32s<S> {
        let simd = self.simd();
        per_target!(S as cpu {
            avx512 => F32s::from_native(simd, cpu.avx512f._mm512_cvtepi32_ps(self.native())),
            avx2 => F32s::from_native(simd, cpu.avx._mm256_cvtepi32_ps(self.native())),
            neon => F32s::from_native(simd, cpu.neon.vcvtq_f32_s32(self.native())),
            simd128 => F32s::from_native(simd, f32x4_convert_i32x4(self.native())),
            scalar => F32s::splat(simd, self.native::<i32>() as f32),
        })
    }

    /// The nearest integers, ties to even. Whatever is below -2^31 gives `i32::MIN`. Targets differ on NaN,
    /// and from 2^31 up.
    #[inline(always)]
    pub fn nearest(values: F32s<S>) -> Self {
        let simd = values.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, cpu.avx512f._mm512_cvtps_epi32(values.native())),
            avx2 => Self::from_native(simd, cpu.avx._mm256_cvtps_epi32(values.native())),
            neon => Self::from_native(simd, cpu.neon.vcvtnq_s32_f32(values.native())),
            simd128 => Self::from_native(simd, i32x4_trunc_sat_f32x4(values.round().native())),
            scalar => Self::splat(simd, values.round().native::<f32>() as i32),
        })
    }
}

macro_rules! operator {
    ($Trait:ident, $method:ident, $on_bits:ident) => {
        impl<S: Simd> $Trait for I32s<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$on_bits(other.0))
            }
        }
    };
}
operator!(Add, add, add_bits);
operator!(Sub, sub, sub_bits);
operator!(Mul, mul, mul_bits);

impl<S: Simd> Mul<i32> for I32s<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: i32) -> Self {
        self * Self::splat(self.simd(), factor)
    }
}
