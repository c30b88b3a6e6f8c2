//! The types that tensors hold.

use std::fmt::Debug;

use half::{bf16, f16};
use kernlet_kernels as kernels;
use kernlet_kernels::base::DType;

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const STORAGE: super::DType;
    }
}

/// What a tensor can hold: `f32`, [`f16`](struct@half::f16) or [`bf16`]. Sealed.
#[diagnostic::on_unimplemented(note = "tensors hold `f32`, `kernlet::half::f16` or `kernlet::half::bf16`")]
pub trait Element: Copy + Debug + Default + PartialEq + Send + Sync + 'static + sealed::Sealed {}

/// The floating-point elements. Operators compute in `f32` and round once. Sealed.
#[diagnostic::on_unimplemented(note = "operators take `f32`, `kernlet::half::f16` or `kernlet::half::bf16`")]
pub trait Float: Element {
    /// The nearest value, ties to even.
    fn from_f32(value: f32) -> Self;
    /// The same number as an `f32`.
    fn to_f32(self) -> f32;
}

macro_rules! floats {
    ($($T:ty),+) => {$(
        impl sealed::Sealed for $T {
            const STORAGE: DType = <$T as kernels::base::Element>::DTYPE;
        }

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
