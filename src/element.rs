//! The types that tensors hold.

use std::fmt::Debug;

use half::{bf16, f16};
use kernlet_kernels as kernels;
use kernlet_kernels::base::DType;

mod sealed {
    pub trait Sealed: bytemuck::Zeroable {
        const STORAGE: super::DType;
    }
}

/// What a tensor can hold: an [`Element`], `bool` for masks, or `i64` for indices. With the feature `int8`, also
/// `i32` for sums of products. Sealed.
#[diagnostic::on_unimplemented(
    note = "tensors hold `f32`, `kernlet::half::{{f16, bf16}}`, `bool` or `i64`",
    note = "with the feature `int8`, they also hold `u8`, `i8` and `i32`"
)]
pub trait Item: Copy + Debug + Default + PartialEq + Send + Sync + 'static + sealed::Sealed {}

/// The numbers that can be filled, copied and converted: `f32`, [`f16`](struct@half::f16) or [`bf16`].
/// With the feature `int8`, also `u8` and `i8`. Sealed.
#[diagnostic::on_unimplemented(
    note = "elements are `f32`, `kernlet::half::{{f16, bf16}}`, and with the feature `int8`, `u8` and `i8`"
)]
pub trait Element: Item + bytemuck::Pod {}

/// The floating-point elements. Operators compute in `f32` and round once. Sealed.
#[diagnostic::on_unimplemented(note = "operators take `f32`, `kernlet::half::f16` or `kernlet::half::bf16`")]
pub trait Float: Element {
    /// The nearest value, ties to even.
    fn from_f32(value: f32) -> Self;
    /// The same number as an `f32`.
    fn to_f32(self) -> f32;
}

macro_rules! items {
    ($($T:ty => $storage:ident),+) => {$(
        impl sealed::Sealed for $T {
            const STORAGE: DType = DType::$storage;
        }

        impl Item for $T {}
    )+};
}
items!(f32 => F32, f16 => F16, bf16 => Bf16, bool => Bool, i64 => I64);
#[cfg(feature = "int8")]
items!(u8 => U8, i8 => I8, i32 => I32);
#[cfg(feature = "int8")]
impl Element for u8 {}
#[cfg(feature = "int8")]
impl Element for i8 {}

macro_rules! floats {
    ($($T:ty),+) => {$(
        impl Element for $T {}

        impl Float for $T {
            #[inline]
            fn from_f32(value: f32) -> Self {
                kernels::base::Float::narrow(value)
            }

            #[inline]
            fn to_f32(self) -> f32 {
                kernels::base::Float::widen(self)
            }
        }
    )+};
}
floats!(f32, f16, bf16);
