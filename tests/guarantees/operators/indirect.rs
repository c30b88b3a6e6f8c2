//! Pooling and depthwise convolution over an indirection table.

use fastrand::Rng;
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::{Context, Result};

use super::formulas::Fused;
use super::pool::pooled;
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::allocation::never_refused;
use crate::memory::Placed;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Max,
    /// With a multiplier for each output row.
    Average,
    Depthwise,
}

const KINDS: [Kind; 3] = [Kind::Max, Kind::Average, Kind::Depthwise];

#[derive(Clone, Copy, Debug)]
struct Indirect {
    kind: Kind,
    element: Type,
    batch: usize,
    /// Of the input and of the output.
    rows: [usize; 2],
    channels: usize,
    taps: usize,
    step: usize,
    /// Draws the table's entries.
    seed: u64,
    then: Fused,
}

impl Indirect {
    fn new(rng: &mut Rng, kind: Kind, element: Type, rows: [usize; 2], channels: usize) -> Self {
        let taps = if rng.bool() { pick(rng, &[4, 9, 25]) } else { draw_len(rng, 30) };
        let step = if rng.bool() { taps } else { rng.usize(1..=taps) };
        Self {
            kind,
            element,
            batch: 1,
            rows,
            channels,
            taps,
            step,
            seed: rng.u64(..),
            then: Fused::draw(rng),
        }
    }

    /// The first and the last row, which lie at the guard pages, are drawn most often.
    fn entries(&self) -> Vec<Option<usize>> {
        let (rng, [inputs, outputs]) = (&mut Rng::with_seed(self.seed), self.rows);
        let entry = |_| {
            let any = Some(rng.usize(..inputs));
            pick(rng, &[None, Some(0), Some(inputs - 1), any, any, any])
        };
        (0..(outputs - 1) * self.step + self.taps).map(entry).collect()
    }
}

/// What an average divides an output row by.
fn divisor(row: usize) -> f32 {
    (1 + row % 7) as f32
}

impl Operator for Indirect {
    fn inputs(&self) -> Vec<Operand> {
        let Self { element, channels, .. } = *self;
        let mut inputs = vec![Operand::new(&[self.batch, self.rows[0], channels], element, Role::Batch)];
        if self.kind == Kind::Depthwise {
            inputs.push(Operand::new(&[channels, self.taps], element, Role::Weights));
            inputs.push(Operand::new(&[channels], Type::F32, Role::Weights));
        }
        inputs
    }

    fn output(&self) -> Operand {
        Operand::new(&[self.batch, self.rows[1], self.channels], self.element, Role::Batch)
    }

    fn build(&self, _: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let Self { kind, element, then: Fused(then, _), .. } = *self;
        let (entries, multipliers): (_, Vec<_>) =
            never_refused(|| (self.entries(), (0..self.rows[1]).map(|row| divisor(row).recip()).collect()));
        let table = Table::with_step(self.rows[0], self.taps, self.step, &entries)?;
        let pack = || with_type!(element, W => DepthwiseWeights::with_bias(inputs[1].view::<W>(), inputs[2].view::<f32>()));
        let weights = (kind == Kind::Depthwise).then(pack).transpose()?;
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => {
                let (x, y) = (x[0].view::<T>(), y.view_mut::<T>());
                match (&weights, kind) {
                    (Some(weights), _) => indirect::depthwise(cx, &table, weights, x, y, then),
                    (None, Kind::Max) => indirect::max_pool(cx, &table, x, y, then),
                    (None, _) => indirect::average_pool(cx, &table, &multipliers, x, y, then),
                }
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let (Self { rows, channels, taps, .. }, entries) = (*self, self.entries());
        let result = |index: usize| {
            let (item, row, channel) =
                (index / channels / rows[1], index / channels % rows[1], index % channels);
            let read = |source: usize| f64::from(inputs[0][(item * rows[0] + source) * channels + channel]);
            let values = entries[row * self.step..][..taps].iter().map(|entry| entry.map(read));
            self.then.after(match self.kind {
                Kind::Max => pooled(values.flatten(), None),
                Kind::Average => pooled(values.flatten(), Some(divisor(row).into())),
                Kind::Depthwise => {
                    let products =
                        values.zip(&inputs[1][channel * taps..]).flat_map(|(x, &w)| Some(x? * f64::from(w)));
                    pooled(products.chain([inputs[2][channel].into()]), Some(1.0))
                }
            })
        };
        (0..old.len()).map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (kind, element) = (pick(rng, &KINDS), pick(rng, &TYPES));
    let (rows, channels) = ([draw_len(rng, 30), draw_len(rng, 20)], draw_len(rng, 100));
    boxed(Indirect { batch: draw_batch(rng), ..Indirect::new(rng, kind, element, rows, channels) })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for channels in (1..=70).chain([127, 129, 143]) {
        for (kind, element) in KINDS.into_iter().flat_map(|kind| TYPES.map(|element| (kind, element))) {
            let rows = [rng.usize(1..4), rng.usize(1..10)];
            calls.push(boxed(Indirect::new(rng, kind, element, rows, channels)));
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    KINDS
        .into_iter()
        .zip(TYPES)
        .map(|(kind, element)| boxed(Indirect::new(rng, kind, element, [500, 901], 83)))
        .collect()
}
