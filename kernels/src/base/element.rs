//! The types that memory holds, and the floating-point types among them, which compute in `f32`.

use half::{bf16, f16};

/// An element type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    /// IEEE 754 single precision.
    F32,
    /// IEEE 754 half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// A byte of 0 or 1, for masks.
    Bool,
    /// A signed integer, for indices.
    I64,
    /// A quantised number.
    U8,
    /// A quantised number.
    I8,
    /// A sum of products of quantised numbers.
    I32,
}

impl DType {
    /// The size of one element in bytes.
    #[inline(always)]
    pub const fn size(self) -> usize {
        match self {
            DType::F32 | DType::I32 => 4,
            DType::F16 | DType::Bf16 => 2,
            DType::Bool | DType::U8 | DType::I8 => 1,
            DType::I64 => 8,
        }
    }

    /// Whether it is one of the [`Float`]s.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, DType::F32 | DType::F16 | DType::Bf16)
    }

    /// Whether it is `u8` or `i8`.
    #[inline(always)]
    pub const fn is_byte(self) -> bool {
        matches!(self, DType::U8 | DType::I8)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for half::f16 {}
    impl Sealed for half::bf16 {}
    impl Sealed for u8 {}
    impl Sealed for i8 {}
    impl Sealed for i32 {}
}

/// A type that memory holds. Sealed, because views trust `DTYPE` to describe the type's memory.
pub trait Element: bytemuck::Pod + Send + Sync + sealed::Sealed {
    /// This type, as a value.
    const DTYPE: DType;
}

/// An element that widens to `f32`. Vectors load and store only these as numbers.
pub trait Float: Element {
    /// Whether a register holds it as it is. The others have 16 bits.
    const IS_F32: bool = matches!(Self::DTYPE, DType::F32);

    /// The same number as an `f32`.
    fn widen(self) -> f32;
    /// The nearest value, ties to even.
    fn narrow(value: f32) -> Self;
}

impl Element for u8 {
    const DTYPE: DType = DType::U8;
}

impl Element for i8 {
    const DTYPE: DType = DType::I8;
}

impl Element for i32 {
    const DTYPE: DType = DType::I32;
}

impl Element for f32 {
    const DTYPE: DType = DType::F32;
}

impl Float for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

impl Element for f16 {
    const DTYPE: DType = DType::F16;
}

impl Float for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        f16::from_f32(value)
    }
}

impl Element for bf16 {
    const DTYPE: DType = DType::Bf16;
}

impl Float for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        bf16::from_f32(value)
    }
}

/// Evaluates `$body` with `$T` naming the [`Float`] that a run-time [`DType`] stands for.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::base::DType::F32 => {
                type $T = f32;
                $body
            }
            $crate::base::DType::F16 => {
                type $T = half::f16;
                $body
            }
            $crate::base::DType::Bf16 => {
                type $T = half::bf16;
                $body
            }
            _ => $crate::base::not_a_float(),
        }
    };
}
pub(crate) use with_float;

#[cold]
pub(crate) fn not_a_float() -> ! {
    panic!("the kernel takes floating-point elements")
}
