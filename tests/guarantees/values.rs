//! Element types as run-time values, the numbers that tests draw, and what they expect.

use kernlet::{Element, Float};

use crate::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "int8"), allow(dead_code))]
pub enum Type {
    F32,
    F16,
    Bf16,
    /// Held as 0 or 1.
    Bool,
    /// Held as whole numbers that are exact in `f32`.
    I64,
    U8,
    I8,
    /// Held as [`held_sum`] gives it.
    I32,
}

/// The remainder by the largest prime below 2^24. It is exact in `f32`, and keeps the last bits of a large sum.
pub fn held_sum(sum: i32) -> f32 {
    (sum % 16_777_213) as f32
}

pub const TYPES: [Type; 3] = [Type::F32, Type::F16, Type::Bf16];

/// For drawing: `f32` has the most kernels of its own.
pub const MOSTLY_F32: [Type; 4] = [Type::F32, Type::F32, Type::F16, Type::Bf16];

/// Evaluates `$body` with `$T` as the Rust type for the floating-point [`Type`] `$type`.
macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr) => {
        match $type {
            $crate::values::Type::F32 => with_type!(@ $T = f32, $body),
            $crate::values::Type::F16 => with_type!(@ $T = kernlet::half::f16, $body),
            $crate::values::Type::Bf16 => with_type!(@ $T = kernlet::half::bf16, $body),
            other => panic!("{other:?} is no floating-point type"),
        }
    };
    (@ $T:ident = $Rust:ty, $body:expr) => {{
        type $T = $Rust;
        $body
    }};
}

/// [`with_type`], for bytes too.
macro_rules! with_element {
    ($type:expr, $T:ident => $body:expr) => {
        match $type {
            #[cfg(feature = "int8")]
            $crate::values::Type::U8 => with_type!(@ $T = u8, $body),
            #[cfg(feature = "int8")]
            $crate::values::Type::I8 => with_type!(@ $T = i8, $body),
            float => with_type!(float, $T => $body),
        }
    };
}
pub(crate) use {with_element, with_type};

const SPECIAL: [f32; 12] =
    [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1e-40, -3e-7, 1.0, -1.0, 2.5, 100.0, -300.0];

impl Type {
    pub fn is_byte(self) -> bool {
        matches!(self, Self::U8 | Self::I8)
    }

    /// `value` in `T`, which is the Rust type for this one.
    pub fn typed<T: Element>(self, value: f32) -> T {
        match self {
            Self::U8 | Self::I8 => bytemuck::cast(self.round(value) as i32 as u8),
            float => with_type!(float, F => bytemuck::cast(<F as Float>::from_f32(value))),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::I32 => 4,
            Self::I64 => 8,
            float => with_type!(float, T => size_of::<T>()),
        }
    }

    pub fn round(self, value: f32) -> f32 {
        match self {
            // Three in four drawn values are true.
            Self::Bool => f32::from(value > -2.0 && value != 0.0),
            Self::I64 => value as i32 as f32,
            Self::I32 => held_sum(value as i32),
            Self::U8 => f32::from(value.round_ties_even() as u8),
            Self::I8 => f32::from(value.round_ties_even() as i8),
            float => with_type!(float, T => <T as Float>::from_f32(value).to_f32()),
        }
    }

    /// The most by which storing `value` changes it.
    fn rounding(self, value: f64) -> f64 {
        match self {
            Self::F32 => (value.abs() * 6e-8).max(1e-45),
            Self::F16 => (value.abs() / 2048.0).max(3e-8),
            Self::Bf16 => (value.abs() / 256.0).max(5e-41),
            Self::U8 | Self::I8 => 0.5,
            Self::Bool | Self::I64 | Self::I32 => 0.0,
        }
    }

    /// Values within ±`range`, with about `specials` special ones among them. Every CPU draws the same.
    /// Bytes take any value, and an `i32` is about the product of two.
    pub fn draw(self, rng: &mut Rng, len: usize, range: f32, specials: usize) -> Vec<f32> {
        let (middle, range) = match self {
            Self::U8 => (127.5, 128.0),
            Self::I8 => (-0.5, 128.0),
            Self::I32 => (0.0, 5000.0),
            _ => (0.0, range),
        };
        let mut values: Vec<_> =
            (0..len).map(|_| self.round(middle + (rng.f32() * 2.0 - 1.0) * range)).collect();
        for _ in 0..specials.min(len) {
            values[rng.usize(..len)] = self.round(pick(rng, &SPECIAL));
        }
        values
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Where two results differ. A NaN's payload and a zero's sign do not count.
pub fn first_difference(a: &[f32], b: &[f32]) -> Option<(usize, f32, f32)> {
    assert_eq!(a.len(), b.len());
    // Comparing bytes is far faster, and mostly enough.
    if bytemuck::cast_slice::<_, u8>(a) == bytemuck::cast_slice::<_, u8>(b) {
        return None;
    }
    let differ = |&at: &usize| a[at] != b[at] && !(a[at].is_nan() && b[at].is_nan());
    (0..a.len()).find(differ).map(|at| (at, a[at], b[at]))
}

/// The relative error of the last few steps of a result, such as a division. Storing it adds 6e-8.
pub const LAST_STEPS: f64 = 2.4e-7;

/// A result in float64, and the error allowed before it is stored.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub value: f64,
    pub slack: f64,
}

impl Expected {
    /// A result of which the documentation promises nothing.
    pub const UNSPECIFIED: Self = Self { value: 0.0, slack: f64::INFINITY };

    pub fn exactly(value: f64) -> Self {
        Self { value, slack: 0.0 }
    }

    /// `value`, within `share` of `magnitude`. An infinity or a NaN must be met exactly.
    pub fn within(value: f64, share: f64, magnitude: f64) -> Self {
        Self { value, slack: if value.is_finite() { share * magnitude.abs() } else { 0.0 } }
    }

    /// The same value, with an error of `slack` at most.
    pub fn at_most(self, slack: f64) -> Self {
        Self { slack: self.slack.min(slack), ..self }
    }

    pub fn admits(self, got: f32, stored_as: Type) -> bool {
        let Self { value, slack } = self;
        slack == f64::INFINITY
            || got == stored_as.round(value as f32)
            || got.is_nan() && value.is_nan()
            || value.is_finite() && (f64::from(got) - value).abs() <= slack + stored_as.rounding(value)
    }
}
