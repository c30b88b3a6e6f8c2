//! Quantising and dequantising.

use kernlet::ops::int8::{self, Byte};
use kernlet::{Context, Float, Result};

use super::{BYTES, Coding, tail_lengths, with_byte};
use crate::allocation::never_refused;
use crate::memory::Placed;
use crate::operators::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Quantize,
    Dequantize,
    Dynamic,
}

const KINDS: [Kind; 3] = [Kind::Quantize, Kind::Dequantize, Kind::Dynamic];

#[derive(Clone, Copy, Debug)]
struct Convert {
    kind: Kind,
    float: Type,
    bytes: Coding,
    shape: [usize; 3],
    /// The axis along which the coding varies.
    axis: Option<usize>,
}

impl Convert {
    fn new(rng: &mut Rng, kind: Kind, shape: [usize; 3], axis: Option<usize>) -> Self {
        let (byte, axis) = if kind == Kind::Dynamic { (Type::U8, None) } else { (pick(rng, &BYTES), axis) };
        Self { kind, float: pick(rng, &MOSTLY_F32), bytes: Coding::draw(rng, byte), shape, axis }
    }

    /// The coding at a place along the axis.
    fn coding(&self, place: usize) -> Coding {
        let Coding { element, scale, zero_point } = self.bytes;
        let zero_point = element.round(zero_point - (place % 5) as f32);
        Coding { element, scale: scale * (1.0 + (place % 7) as f32 / 8.0), zero_point }
    }

    fn operand(&self, is_float: bool) -> Operand {
        let role = match (self.kind, self.axis) {
            // An infinity is refused, so the values must be finite, as weights are.
            (Kind::Dynamic, _) => Role::Weights,
            (_, Some(0)) => Role::Whole,
            _ => Role::Batch,
        };
        Operand::new(&self.shape, if is_float { self.float } else { self.bytes.element }, role)
    }

    fn call<F: Float, T: Byte>(self) -> Call {
        let codings =
            (0..self.axis.map_or(0, |axis| self.shape[axis])).map(|place| self.coding(place).typed::<T>());
        let (scales, points): (Vec<_>, Vec<_>) =
            never_refused(|| codings.map(|coding| (coding.scale(), coding.zero_point())).unzip());
        let whole = self.bytes.typed::<T>();
        Box::new(move |cx, x, y| match (self.kind, self.axis) {
            (Kind::Dynamic, _) => int8::quantize_dynamic(cx, x[0].view::<F>(), y.view_mut()).map(drop),
            (Kind::Quantize, None) => int8::quantize(cx, x[0].view::<F>(), whole.view_mut(y.view_mut())),
            (Kind::Dequantize, None) => int8::dequantize(cx, whole.view(x[0].view()), y.view_mut::<F>()),
            (Kind::Quantize, Some(axis)) => {
                int8::quantize_per_axis(cx, x[0].view::<F>(), axis, &scales, &points, y.view_mut())
            }
            (Kind::Dequantize, Some(axis)) => {
                int8::dequantize_per_axis(cx, x[0].view(), axis, &scales, &points, y.view_mut::<F>())
            }
        })
    }
}

/// The coding that ONNX's `DynamicQuantizeLinear` finds for finite values.
fn spanning(values: &[f32]) -> Coding {
    let [low, high] = [f32::min, f32::max].map(|extreme| values.iter().copied().fold(0.0, extreme));
    let scale = if high == low { 1.0 } else { (high - low) / 255.0 };
    Coding { element: Type::U8, scale, zero_point: Type::U8.round(-low / scale) }
}

impl Operator for Convert {
    fn inputs(&self) -> Vec<Operand> {
        vec![self.operand(self.kind != Kind::Dequantize)]
    }

    fn output(&self) -> Operand {
        self.operand(self.kind == Kind::Dequantize)
    }

    fn is_equal_on_scalar(&self) -> bool {
        true
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        Ok(with_type!(self.float, F => with_byte!(self.bytes.element, T => self.call::<F, T>())))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let found = (self.kind == Kind::Dynamic).then(|| spanning(&inputs[0]));
        let result = |(at, &x): (usize, &f32)| {
            let place =
                |axis: usize| at / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis];
            let coding = found.unwrap_or_else(|| self.coding(self.axis.map_or(0, place)));
            let steps = if x.is_nan() { 0.0 } else { (x / coding.scale).round_ties_even() };
            match self.kind {
                Kind::Dequantize => Expected::exactly(coding.number(x)),
                _ => Expected::exactly((steps + coding.zero_point).into()),
            }
        };
        inputs[0].iter().enumerate().map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let shape = [draw_batch(rng), draw_len(rng, 20), draw_len(rng, 100)];
    let (kind, axis) = (pick(rng, &KINDS), rng.bool().then(|| rng.usize(..3)));
    boxed(Convert::new(rng, kind, shape, axis))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (len, kind) in tail_lengths().flat_map(|len| KINDS.map(|kind| (len, kind))) {
        for (rows, axis) in [(1, None), (2, Some(1)), (3, Some(2))] {
            calls.push(boxed(Convert::new(rng, kind, [1, rows, len], axis)));
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let settings = KINDS.into_iter().zip([Some(1), Some(2), None]).chain([(Kind::Quantize, None)]);
    settings.map(|(kind, axis)| boxed(Convert::new(rng, kind, [2, 131, 1031], axis))).collect()
}
