//! The types of a model's tensors, and the Rust types that hold them.

use std::fmt;

use kernlet::half::{bf16, f16};

use crate::Result;
use crate::error::error;

/// The type of a tensor's elements, as the model declares it.
///
/// Integers of more than 8 bits are held in `i64`. `F64` is held and computed in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the Rust type of that name")]
pub enum ElementType {
    F32,
    F16,
    Bf16,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bool,
}

impl ElementType {
    /// Reads a value of ONNX's `TensorProto.DataType`.
    pub(crate) fn from_code(code: i64) -> Result<Self> {
        Ok(match code {
            1 => Self::F32,
            2 => Self::U8,
            3 => Self::I8,
            4 => Self::U16,
            5 => Self::I16,
            6 => Self::I32,
            7 => Self::I64,
            9 => Self::Bool,
            10 => Self::F16,
            11 => Self::F64,
            12 => Self::U32,
            13 => Self::U64,
            16 => Self::Bf16,
            8 => return Err(error!(Unsupported, "tensors of strings are not supported")),
            _ => return Err(error!(Unsupported, "element type {code} is not supported")),
        })
    }

    /// The [`Element`] that holds this type.
    pub fn held_as(self) -> Self {
        match self {
            Self::F32 | Self::F16 | Self::Bf16 | Self::I8 | Self::U8 | Self::Bool => self,
            Self::F64 => Self::F32,
            _ => Self::I64,
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        self.held_as() == Self::I64 || self.is_byte()
    }

    pub(crate) fn is_byte(self) -> bool {
        matches!(self, Self::I8 | Self::U8)
    }

    /// The type in which a formula that gives `T` leaves results of this type. Formulas on integers give `i64`.
    pub(crate) fn computed_as<T: Element>(self) -> Self {
        if self.is_byte() { T::TYPE } else { self }
    }

    pub(crate) fn is_float(self) -> bool {
        !self.is_integer() && self != Self::Bool
    }

    /// Whether kernlet copies and pads this type.
    pub(crate) fn is_movable(self) -> bool {
        self.is_float() || self.is_byte()
    }

    /// The bytes in which an element is held.
    pub(crate) fn held_bytes(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// Drops the bits of `value` that an integer of this type lacks.
    #[inline]
    pub(crate) fn wrap(self, value: i64) -> i64 {
        match self {
            Self::I8 => (value as i8).into(),
            Self::I16 => (value as i16).into(),
            Self::I32 => (value as i32).into(),
            Self::U8 => (value as u8).into(),
            Self::U16 => (value as u16).into(),
            Self::U32 => (value as u32).into(),
            _ => value,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A Rust type that holds a model's inputs and outputs: `f32`, `f16`, `bf16`, `i8`, `u8`, `i64` or `bool`.
/// Sealed.
#[diagnostic::on_unimplemented(
    note = "models take and give `f32`, `f16`, `bf16`, `i8`, `u8`, `i64` or `bool`",
    note = "wider integers are held as `i64`, and `f64` as `f32`"
)]
pub trait Element: kernlet::Item + PartialOrd + sealed::Sealed {
    /// The type of that name.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($T:ty => $variant:ident),+) => {$(
        impl sealed::Sealed for $T {}

        impl Element for $T {
            const TYPE: ElementType = ElementType::$variant;
        }
    )+};
}
elements!(f32 => F32, f16 => F16, bf16 => Bf16, i8 => I8, u8 => U8, i64 => I64, bool => Bool);

/// Evaluates `$body`, a `Result`, with `$T` as the float that holds the type `$ty`. Other types are an error.
macro_rules! with_float {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::element::with_float!($ty, $T => $body, other => {
            Err($crate::error::error!(Unsupported, "tensors of {other} are not supported here, only floats"))
        })
    };
    ($ty:expr, $T:ident => $body:expr, $other:pat => $otherwise:expr) => {
        match $ty {
            $crate::ElementType::F32 | $crate::ElementType::F64 => {
                type $T = f32;
                $body
            }
            $crate::ElementType::F16 => {
                type $T = kernlet::half::f16;
                $body
            }
            $crate::ElementType::Bf16 => {
                type $T = kernlet::half::bf16;
                $body
            }
            $other => $otherwise,
        }
    };
}

/// The same for `u8` and `i8`.
macro_rules! with_byte {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::element::with_byte!($ty, $T => $body, other => {
            Err($crate::error::error!(Unsupported, "tensors of {other} are not supported here, only u8 and i8"))
        })
    };
    ($ty:expr, $T:ident => $body:expr, $other:pat => $otherwise:expr) => {
        match $ty {
            $crate::ElementType::U8 => {
                type $T = u8;
                $body
            }
            $crate::ElementType::I8 => {
                type $T = i8;
                $body
            }
            $other => $otherwise,
        }
    };
}

/// The same for floats and bytes, which are the elements that kernlet moves.
macro_rules! with_movable {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::element::with_movable!($ty, $T => $body, other => {
            Err($crate::error::error!(Unsupported, "tensors of {other} are not supported here, only floats and bytes"))
        })
    };
    ($ty:expr, $T:ident => $body:expr, $other:pat => $otherwise:expr) => {
        $crate::element::with_float!($ty, $T => $body, ty => {
            $crate::element::with_byte!(ty, $T => $body, $other => $otherwise)
        })
    };
}

/// Evaluates `$body` with `$T` as the [`Element`] that holds the type `$ty`.
macro_rules! with_element {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::element::with_movable!($ty, $T => $body, other => if other == $crate::ElementType::Bool {
            type $T = bool;
            $body
        } else {
            type $T = i64;
            $body
        })
    };
}

pub(crate) use {with_byte, with_element, with_float, with_movable};
