//! How elements travel in the 32-bit lanes of a register.

use half::bf16;
use pulp::Simd;

use crate::base::{DType, Float, Grid};
use crate::simd::{F32s, Target};

/// What a load makes of an element, or a store of a lane.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LaneFormat {
    /// Four bytes as they are, which is also how an `f32` is a number.
    Bits32,
    /// Two bytes as they are, in the upper half of the lane.
    Bits16,
    /// Bytes as they are, four to a lane. They have kernels of their own.
    #[cfg(feature = "int8")]
    Bits8,
    F16,
    Bf16,
}

impl LaneFormat {
    /// For the two sides of a copy, unless lanes cannot carry its elements.
    #[inline(always)]
    pub fn of(from: DType, to: DType) -> Option<[Self; 2]> {
        let number = |dtype| match dtype {
            DType::F32 => Some(Self::Bits32),
            DType::F16 => Some(Self::F16),
            DType::Bf16 => Some(Self::Bf16),
            _ => None,
        };
        match from.size() {
            _ if from != to => Some([number(from)?, number(to)?]),
            4 => Some([Self::Bits32; 2]),
            2 => Some([Self::Bits16; 2]),
            #[cfg(feature = "int8")]
            1 => Some([Self::Bits8; 2]),
            _ => None,
        }
    }

    /// [`Self::of`] for a copy that moves elements between lanes, which takes more than one.
    #[inline(always)]
    pub fn shuffled(target: Target, from: DType, to: DType) -> Option<[Self; 2]> {
        Self::of(from, to).filter(|_| !target.is_scalar())
    }

    /// The size of an element in memory.
    #[inline(always)]
    pub fn bytes(self) -> isize {
        match self {
            Self::Bits32 => 4,
            #[cfg(feature = "int8")]
            Self::Bits8 => 1,
            _ => 2,
        }
    }

    /// The shortest rows that can be woven.
    #[inline(always)]
    pub fn shortest_woven(self) -> usize {
        #[cfg(feature = "int8")]
        if self == Self::Bits8 {
            return crate::simd::SEGMENT;
        }
        1
    }
}

/// A place in the source or the destination of a copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Side {
    pub first: *mut u8,
    pub format: LaneFormat,
}

impl Side {
    #[inline(always)]
    pub fn new(grid: Grid, format: LaneFormat) -> Self {
        Self { first: grid.first, format }
    }

    /// The place `offset` elements further on.
    #[inline(always)]
    pub fn at(self, offset: isize) -> Self {
        Self { first: self.first.wrapping_offset(offset * self.format.bytes()), ..self }
    }
}

/// A [`LaneFormat`] to store in, as a type. Loading a `bf16` keeps every bit, so loads need only [`Float`].
pub(super) trait Stored: Copy {
    /// # Safety
    /// `to` is writable for one vector.
    unsafe fn write<S: Simd>(value: F32s<S>, to: *mut Self);

    /// # Safety
    /// `len` is from 1 to the lane count, and `to` is writable for that many elements.
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut Self, len: usize);
}

impl<T: Float> Stored for T {
    #[inline(always)]
    unsafe fn write<S: Simd>(value: F32s<S>, to: *mut T) {
        // SAFETY: this writes one vector.
        unsafe { value.write(to) }
    }

    #[inline(always)]
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut T, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: this writes `len` elements.
        unsafe { value.write_partial(to, len) }
    }
}

/// Stores [`LaneFormat::Bits16`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct UpperHalf(bf16);

impl Stored for UpperHalf {
    #[inline(always)]
    unsafe fn write<S: Simd>(value: F32s<S>, to: *mut Self) {
        // SAFETY: this writes two bytes for each lane.
        unsafe { value.write_upper_halves(to.cast()) }
    }

    #[inline(always)]
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut Self, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: this writes two bytes for each of `len` lanes.
        unsafe { value.write_upper_halves_partial(to.cast(), len) }
    }
}
