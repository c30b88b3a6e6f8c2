//! Attention.

use kernlet::ops::{self, Mask};
use kernlet::{Context, Result};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, sum_and_magnitude};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug)]
pub struct Attention {
    pub element: Type,
    pub batch: usize,
    pub key_heads: usize,
    /// The query heads for each key head.
    pub group: usize,
    /// Of the queries and of the keys.
    pub lengths: [usize; 2],
    /// Of a key and of a value.
    pub widths: [usize; 2],
    pub scale: Option<f32>,
    pub softcap: f32,
    pub causal: Option<isize>,
    /// The mask's type, and whether it has each axis of the scores.
    pub mask: Option<(Type, [bool; 4])>,
}

pub const FULL_MASK: [bool; 4] = [true; 4];
pub const PADDING_MASK: [bool; 4] = [true, false, false, true];

impl Attention {
    pub const fn new(lengths: [usize; 2], widths: [usize; 2]) -> Self {
        let (element, scale, softcap) = (Type::F32, None, 0.0);
        Self {
            element,
            batch: 1,
            key_heads: 1,
            group: 1,
            lengths,
            widths,
            scale,
            softcap,
            causal: None,
            mask: None,
        }
    }

    fn scores(&self) -> [usize; 4] {
        [self.batch, self.key_heads * self.group, self.lengths[0], self.lengths[1]]
    }

    fn is_later(&self, query: usize, key: usize) -> bool {
        self.causal.is_some_and(|offset| key as i128 > query as i128 + offset as i128)
    }

    /// What the masks add to the score at `place`.
    fn addend(&self, inputs: &[Vec<f32>], place @ [.., query, key]: [usize; 4]) -> f64 {
        let given = self.mask.map_or(0.0, |(element, has)| {
            let axes = (0..4).filter(|&axis| has[axis]);
            let value = inputs[3][axes.fold(0, |index, axis| index * self.scores()[axis] + place[axis])];
            match element {
                Type::Bool if value == 0.0 => f64::NEG_INFINITY,
                Type::Bool => 0.0,
                _ => value.into(),
            }
        });
        given + if self.is_later(query, key) { f64::NEG_INFINITY } else { 0.0 }
    }

    /// The results of one query.
    fn attend(&self, inputs: &[Vec<f32>], [item, head, query]: [usize; 3]) -> Vec<Expected> {
        let ([_, heads, queries, keys], [width, value_width]) = (self.scores(), self.widths);
        let first_key = (item * self.key_heads + head / self.group) * keys;
        let q = &inputs[0][((item * heads + head) * queries + query) * width..][..width];
        let value =
            |key: usize, column: usize| f64::from(inputs[2][(first_key + key) * value_width + column]);
        let (scale, cap) =
            (self.scale.map_or((width.max(1) as f64).sqrt().recip(), f64::from), f64::from(self.softcap));
        if keys > 0 && q.iter().any(|x| x.is_nan()) {
            return vec![Expected::exactly(f64::NAN); value_width];
        }

        // Each score, and the magnitude of its terms.
        let (mut scores, mut hidden) = (Vec::new(), Vec::new());
        for key in 0..keys {
            let k = &inputs[1][(first_key + key) * width..][..width];
            let (product, magnitude) =
                sum_and_magnitude(q.iter().zip(k).map(|(&q, &k)| scale * f64::from(q) * f64::from(k)));
            let (capped, addend) = (
                if cap > 0.0 { cap * (product / cap).tanh() } else { product },
                self.addend(inputs, [item, head, query, key]),
            );
            // A hidden key may be skipped, and so must have a finite score.
            let is_hidden = addend == f64::NEG_INFINITY || self.is_later(query, key);
            if is_hidden && (!product.is_finite() || addend.is_nan()) {
                return vec![Expected::UNSPECIFIED; value_width];
            }
            match capped + addend {
                f64::NEG_INFINITY => hidden.push(key),
                score => scores.push((
                    key,
                    score,
                    if product.is_finite() { magnitude } else { cap } + addend.abs(),
                )),
            }
        }
        let largest = scores.iter().map(|&(_, score, _)| score).fold(f64::MIN, f64::max);
        let weights: Vec<_> = scores.iter().map(|&(_, score, _)| (score - largest).exp()).collect();
        let total = if scores.is_empty() { 1.0 } else { weights.iter().sum() };
        let column = |column: usize| {
            let faint = scores.iter().filter(|&&(_, score, _)| score - largest < -60.0).map(|&(key, ..)| key);
            if hidden.iter().copied().chain(faint).any(|key| !value(key, column).is_finite()) {
                return Expected::UNSPECIFIED;
            }
            let terms =
                scores.iter().zip(&weights).map(|(&(key, ..), weight)| weight / total * value(key, column));
            let (mean, magnitude) = sum_and_magnitude(terms);
            // An error in a score moves the mean towards its value, or away from it.
            let pulls = (scores.iter().zip(&weights))
                .map(|(&(key, _, size), weight)| weight / total * size * (value(key, column) - mean).abs());
            Expected::within(mean, 1e-6, magnitude + pulls.sum::<f64>() / 2.0 + 1e-18)
        };
        (0..value_width).map(column).collect()
    }
}

impl Operator for Attention {
    fn inputs(&self) -> Vec<Operand> {
        let (scores @ [batch, heads, queries, keys], [width, value_width]) = (self.scores(), self.widths);
        let shapes = [
            [batch, heads, queries, width],
            [batch, self.key_heads, keys, width],
            [batch, self.key_heads, keys, value_width],
        ];
        let mask = self.mask.map(|(element, has)| {
            let shape = [0, 1, 2, 3].map(|axis| if has[axis] { scores[axis] } else { 1 });
            Operand::new(&shape, element, if has[0] { Role::Batch } else { Role::Whole })
        });
        shapes.iter().map(|shape| Operand::new(shape, self.element, Role::Batch)).chain(mask).collect()
    }

    fn output(&self) -> Operand {
        let [batch, heads, queries, _] = self.scores();
        Operand::new(&[batch, heads, queries, self.widths[1]], self.element, Role::Batch)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, mask, .. } = *self;
        let attention = ops::Attention::new().softcap(self.softcap);
        let attention = self.scale.map_or(attention, |scale| attention.scale(scale));
        let attention = self.causal.map_or(attention, |offset| attention.causal(offset));
        Ok(Box::new(move |cx, x, y| {
            let mask = mask.map(|(element, _)| match element {
                Type::Bool => Mask::boolean(x[3].view()),
                float => with_type!(float, M => Mask::additive(x[3].view::<M>())),
            });
            with_type!(element, T => match mask {
                Some(mask) => attention.run_with_mask::<T>(cx, x[0].view(), x[1].view(), x[2].view(), mask, y.view_mut()),
                None => attention.run::<T>(cx, x[0].view(), x[1].view(), x[2].view(), y.view_mut()),
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let [batch, heads, queries, _] = self.scores();
        let place = |row: usize| [row / queries / heads, row / queries % heads, row % queries];
        (0..batch * heads * queries).flat_map(|row| self.attend(inputs, place(row))).collect()
    }
}

/// `call` with drawn settings.
fn varied(rng: &mut Rng, call: Attention) -> Box<dyn Operator> {
    let [queries, keys] = call.lengths.map(|len| len as isize);
    let (any_offset, any_axes) = (rng.isize(-queries..=keys), [(); 4].map(|()| rng.bool()));
    let mask = (
        pick(rng, &[Type::Bool, Type::Bool, Type::F32, call.element]),
        pick(rng, &[FULL_MASK, PADDING_MASK, any_axes]),
    );
    boxed(Attention {
        scale: pick(rng, &[None, None, Some(0.05), Some(-0.3)]),
        softcap: pick(rng, &[0.0, 0.0, 0.0, 1.5, 30.0]),
        causal: pick(rng, &[None, None, None, Some(0), Some(keys - queries), Some(any_offset)]),
        mask: rng.bool().then_some(mask),
        ..call
    })
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let call =
        Attention::new([draw_len(rng, 36), draw_len(rng, 110)], [draw_len(rng, 36), draw_len(rng, 20)]);
    let (key_heads, group) = pick(rng, &[(1, 1), (1, 1), (2, 1), (2, 2), (1, 3)]);
    let call =
        Attention { element: pick(rng, &MOSTLY_F32), batch: draw_batch(rng), key_heads, group, ..call };
    varied(rng, call)
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in 1..=34 {
        for element in TYPES {
            let few = Attention::new([1 + len % 8, 35 - len], [len, len]);
            let many = Attention::new([8 + len, len], [35 - len, len]);
            calls.extend([few, many].map(|call| varied(rng, Attention { element, ..call })));
        }
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let prompt = Attention { key_heads: 2, causal: Some(0), ..Attention::new([133, 133], [24, 10]) };
    let decoding =
        Attention { element: Type::F16, key_heads: 3, group: 5, ..Attention::new([1, 1100], [32, 32]) };
    vec![boxed(prompt), boxed(Attention { mask: Some((Type::Bool, PADDING_MASK)), ..decoding })]
}
