//! Softmax and its logarithm, along any axis.

use kernlet::{Context, Result, ops};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_len};
use crate::common::functions;
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Debug)]
struct Softmax {
    element: Type,
    shape: Vec<usize>,
    axis: usize,
    in_place: bool,
    log: bool,
}

fn softmax(rng: &mut Rng, element: Type, shape: &[usize], axis: usize) -> Box<dyn Operator> {
    boxed(Softmax { element, shape: shape.to_vec(), axis, in_place: rng.bool(), log: rng.bool() })
}

impl Operator for Softmax {
    fn inputs(&self) -> Vec<Operand> {
        if self.in_place { vec![] } else { vec![self.output()] }
    }

    fn output(&self) -> Operand {
        Operand::new(&self.shape, self.element, if self.axis == 0 { Role::Whole } else { Role::Batch })
    }

    fn is_in_place(&self) -> bool {
        self.in_place
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, axis, log, .. } = *self;
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => match x {
                [x] if log => ops::log_softmax::<T>(cx, x.view(), y.view_mut(), axis),
                [] if log => ops::log_softmax_in_place::<T>(cx, y.view_mut(), axis),
                [x] => ops::softmax::<T>(cx, x.view(), y.view_mut(), axis),
                _ => ops::softmax_in_place::<T>(cx, y.view_mut(), axis),
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let x = inputs.first().map_or(old, Vec::as_slice);
        let (len, step) = (self.shape[self.axis], self.shape[self.axis + 1..].iter().product());
        let mut results = vec![Expected::exactly(0.0); x.len()];
        for first in (0..x.len()).filter(|index| index / step % len == 0) {
            let line: Vec<_> = x[first..].iter().step_by(step).take(len).copied().collect();
            let expected = if self.log { log_softmax_of(&line) } else { softmax_of(&line) };
            for (index, expected) in (first..).step_by(step).zip(expected) {
                results[index] = expected;
            }
        }
        results
    }
}

/// tests/elementwise holds inputs within ±2 to their own, tighter bound.
fn softmax_of(line: &[f32]) -> Vec<Expected> {
    functions::softmax(line)
        .into_iter()
        .map(|value| Expected::within(value, 1e-5, value.max(1e-30)))
        .collect()
}

fn log_softmax_of(line: &[f32]) -> Vec<Expected> {
    let max = f64::from(line.iter().copied().fold(f32::NEG_INFINITY, f32::max));
    let offset = line.iter().map(|&x| (f64::from(x) - max).exp()).sum::<f64>().ln();
    let values = line.iter().map(|&x| f64::from(x) - max - offset);
    values.map(|value| Expected::within(value, 4e-7, 1.0 - value)).collect()
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let rank = rng.usize(1..=4);
    let shape: Vec<_> = (0..rank).map(|_| draw_len(rng, [0, 500, 70, 20, 9][rank])).collect();
    let (element, axis) = (pick(rng, &TYPES), rng.usize(..rank));
    softmax(rng, element, &shape, axis)
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in 1..=70 {
        for element in TYPES {
            let other = rng.usize(1..20);
            calls.extend([0, 1].map(|axis| softmax(rng, element, &[other, len], axis)));
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![softmax(rng, Type::F32, &[13, 5001], 1), softmax(rng, Type::Bf16, &[2, 21, 1603], 1)]
}
