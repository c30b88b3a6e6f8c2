//! The operators on 8-bit integers.

mod bytewise;
pub mod conv;
mod convert;
pub mod layer;
pub mod linear;
mod movement;
mod pool;

use kernlet::ops::int8::{Byte, Input, Output, Quantization};

use super::Family;
use super::formulas::Fused;
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, Type, pick, with_type};

pub const FAMILIES: [Family; 8] = [
    conv::DENSE,
    conv::DEPTHWISE,
    linear::FAMILY,
    convert::FAMILY,
    movement::FAMILY,
    bytewise::ARITHMETIC,
    bytewise::LOOKUP,
    pool::FAMILY,
];

pub const BYTES: [Type; 2] = [Type::U8, Type::I8];

/// How near to a tie, in steps, a result may be rounded either way.
const NEAR_A_TIE: f64 = 1e-3;

/// Evaluates `$body` with `$T` as the Rust type for `$type`, which is one of [`BYTES`].
macro_rules! with_byte {
    ($type:expr, $T:ident => $body:expr) => {
        match $type {
            $crate::values::Type::U8 => $crate::values::with_type!(@ $T = u8, $body),
            $crate::values::Type::I8 => $crate::values::with_type!(@ $T = i8, $body),
            other => panic!("{other:?} is no byte"),
        }
    };
}
use with_byte;

/// A tensor's type, and the numbers that its elements stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coding {
    pub element: Type,
    pub scale: f32,
    pub zero_point: f32,
}

impl Coding {
    /// Elements that stand for themselves.
    pub const fn plain(element: Type) -> Self {
        Self { element, scale: 1.0, zero_point: 0.0 }
    }

    /// Bytes that span about 4, with any zero point. Other types are plain.
    pub fn draw(rng: &mut Rng, element: Type) -> Self {
        if !element.is_byte() {
            return Self::plain(element);
        }
        let above_lowest = if rng.u8(..4) == 0 { pick(rng, &[0, 128, 255]) } else { rng.u8(70..190) };
        let zero_point = element.round(f32::NEG_INFINITY) + f32::from(above_lowest);
        Self { element, scale: 1.0 / f32::from(rng.u8(40..=80)), zero_point }
    }

    fn typed<T: Byte>(self) -> Quantization<T> {
        Quantization::new(self.scale, self.element.typed(self.zero_point))
    }

    fn input<'a>(self, tensor: &'a Placed<'_>) -> Input<'a> {
        match self.element {
            Type::U8 | Type::I8 => {
                with_byte!(self.element, T => self.typed::<T>().view(tensor.view()).into())
            }
            float => with_type!(float, T => tensor.view::<T>().into()),
        }
    }

    fn output<'a>(self, tensor: &'a mut Placed<'_>) -> Output<'a> {
        match self.element {
            Type::U8 | Type::I8 => {
                with_byte!(self.element, T => self.typed::<T>().view_mut(tensor.view_mut()).into())
            }
            Type::I32 => tensor.view_mut::<i32>().into(),
            float => with_type!(float, T => tensor.view_mut::<T>().into()),
        }
    }

    /// The number that an element stands for.
    fn number(self, element: f32) -> f64 {
        f64::from(element - self.zero_point) * f64::from(self.scale)
    }

    /// The element that stands for a number, before it is rounded.
    fn element_for(self, number: Expected) -> Expected {
        if !self.element.is_byte() {
            return number;
        }
        let value = number.value / f64::from(self.scale) + f64::from(self.zero_point);
        Expected { value, slack: NEAR_A_TIE }
    }
}

/// An activation that a quantised output takes.
fn draw_clamp(rng: &mut Rng) -> Fused {
    if rng.bool() { Fused::NONE } else { Fused::named(pick(rng, &["relu", "narrow_clamp"])) }
}

/// The lengths up to a vector of AVX-512's bytes and a little more, then those around two and four.
fn tail_lengths() -> impl Iterator<Item = usize> {
    (1..=67).chain([95, 127, 128, 129, 255, 257])
}
