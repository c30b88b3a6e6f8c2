//! What a formula computes with: one register, or several in lockstep.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

use super::{F32s, Mask};
use crate::base::{Float, MAX_LANES};

/// The number of bits that [`Vector::pick`] ignores.
pub(crate) const PLACE_BITS: u32 = 27;

/// A vector, or a number that stands for itself in every lane.
pub(crate) trait Lanes<V>: Copy {
    fn like(self, model: V) -> V;
}

impl<V: Vector> Lanes<V> for V {
    #[inline(always)]
    fn like(self, _: V) -> V {
        self
    }
}

impl<V: Vector> Lanes<V> for f32 {
    #[inline(always)]
    fn like(self, model: V) -> V {
        V::repeat(F32s::splat(model.simd(), self))
    }
}

/// Lanes of `f32`. Every operation gives the same value on every target with a fused multiply-add.
pub(crate) trait Vector:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    type Simd: Simd;
    type Mask: Mask;
    const LANES: usize;

    fn simd(self) -> Self::Simd;
    /// `register` in each of the vector's registers.
    fn repeat(register: F32s<Self::Simd>) -> Self;
    fn first_register(self) -> F32s<Self::Simd>;
    /// # Safety
    /// `from` is readable for `LANES` elements.
    unsafe fn read<T: Float>(simd: Self::Simd, from: *const T) -> Self;
    /// # Safety
    /// `to` is writable for `LANES` elements.
    unsafe fn write<T: Float>(self, to: *mut T);
    /// [`Self::read`], but quads of lanes may trade places.
    ///
    /// # Safety
    /// That of [`Self::read`].
    #[inline(always)]
    unsafe fn read_unordered<T: Float>(simd: Self::Simd, from: *const T) -> Self {
        // SAFETY: the same elements, in an order that is allowed.
        unsafe { Self::read(simd, from) }
    }
    /// The inverse of [`Self::read_unordered`].
    ///
    /// # Safety
    /// That of [`Self::write`].
    #[inline(always)]
    unsafe fn write_unordered<T: Float>(self, to: *mut T) {
        // SAFETY: the same elements, in an order that is allowed.
        unsafe { self.write(to) }
    }
    /// Writes past the caches, where the target can.
    ///
    /// # Safety
    /// `to` is writable for `LANES` elements and aligned to a register, and nothing touches them
    /// until [`finish_streaming`](super::finish_streaming).
    unsafe fn write_streaming(self, to: *mut f32);
    /// Combines the registers of two vectors, pair by pair.
    #[allow(dead_code, reason = "not every target uses it")]
    fn zip(
        self,
        other: Self,
        combine: impl Copy + Fn(F32s<Self::Simd>, F32s<Self::Simd>) -> F32s<Self::Simd>,
    ) -> Self;
    /// For each lane of `places`, the lane of the same register that its bits name. They are a
    /// number below the lane count, with [`PLACE_BITS`] bits after the point.
    fn pick(self, places: impl Lanes<Self>) -> Self;

    /// `self * factor + addend`, rounded once where the target can.
    fn mul_add(self, factor: impl Lanes<Self>, addend: impl Lanes<Self>) -> Self;
    /// [`Self::mul_add`] for a formula that needs the whole product on every target.
    fn exact_mul_add(self, factor: impl Lanes<Self>, addend: impl Lanes<Self>) -> Self;
    /// The larger of `self` and a bound that is not NaN. NaN in `self` passes through.
    fn at_least(self, bound: impl Lanes<Self>) -> Self;
    /// The smaller of `self` and a bound that is not NaN. NaN in `self` passes through.
    fn at_most(self, bound: impl Lanes<Self>) -> Self;
    /// The larger, or NaN if either is.
    fn maximum(self, other: impl Lanes<Self>) -> Self;
    /// The smaller, or NaN if either is.
    fn minimum(self, other: impl Lanes<Self>) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    /// The nearest integer, ties to even.
    fn round(self) -> Self;
    /// `self * 2^power`, rounded once, for `self` near 1 and an integer `power` within ±200.
    fn scale(self, power: impl Lanes<Self>) -> Self;

    fn less(self, other: impl Lanes<Self>) -> Self::Mask;
    fn equal(self, other: impl Lanes<Self>) -> Self::Mask;
    /// Compares the bits as signed integers.
    fn bits_less(self, other: impl Lanes<Self>) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    fn and_bits(self, other: impl Lanes<Self>) -> Self;
    fn or_bits(self, other: impl Lanes<Self>) -> Self;
    fn xor_bits(self, other: impl Lanes<Self>) -> Self;
    /// Adds the bits as wrapping integers.
    fn add_bits(self, other: impl Lanes<Self>) -> Self;
    /// Multiplies the bits as wrapping integers.
    fn mul_bits(self, other: impl Lanes<Self>) -> Self;
    /// Subtracts the bits as wrapping integers.
    fn sub_bits(self, other: impl Lanes<Self>) -> Self;
    /// Shifts the lowest bits up to where the exponent lies.
    fn bits_to_exponent(self) -> Self;
    /// The signed integer that the bits spell.
    fn bits_to_number(self) -> Self;

    /// `value` in every lane.
    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        value.like(self)
    }

    /// Limits each lane to bounds that are not NaN. NaN passes through, and `max` wins over `min`.
    #[inline(always)]
    fn clamp(self, min: impl Lanes<Self>, max: impl Lanes<Self>) -> Self {
        self.at_least(min).at_most(max)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and_bits(f32::from_bits(u32::MAX >> 1))
    }

    /// `self`, whose sign bit is clear, with the sign of `source`.
    #[inline(always)]
    fn with_sign_of(self, source: Self) -> Self {
        self.or_bits(source.and_bits(-0.0))
    }

    /// Where the sign bit is set, as it is for -0.
    #[inline(always)]
    fn has_sign(self) -> Self::Mask {
        self.bits_less(0.0)
    }

    /// The vector after `edit` has had its lanes in memory, for rare steps that need scalar code.
    #[inline(always)]
    fn with_lanes(self, edit: impl FnOnce(&mut [f32])) -> Self {
        let lanes = &mut [0.0; 4 * MAX_LANES][..Self::LANES];
        // SAFETY: the slice has `LANES` elements.
        unsafe { self.write(lanes.as_mut_ptr()) };
        edit(lanes);
        // SAFETY: as above.
        unsafe { Self::read(self.simd(), lanes.as_ptr()) }
    }
}
