//! Rotary embedding, with positions and with a row of the tables for each token.

use kernlet::{Context, Result, TensorRef, ops};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// Where a token finds its angles.
#[derive(Clone, Copy, Debug)]
pub enum Angles {
    OfEachItem,
    Shared,
    /// In a table of [`ROWS`], at a position that follows from the token alone.
    AtPositions,
}

const ROWS: usize = 7;

/// Runs of consecutive rows, with jumps between them.
fn position(token: usize) -> usize {
    (token + token / 3 * 2) % ROWS
}

#[derive(Clone, Debug)]
pub struct Rotary {
    pub element: Type,
    pub table_element: Type,
    pub size: [usize; 4],
    pub pairs: usize,
    pub interleaved: bool,
    pub angles: Angles,
    pub in_place: bool,
}

impl Rotary {
    pub fn drawn(rng: &mut Rng, element: Type, size: [usize; 4], pairs: usize) -> Self {
        let table_element = pick(rng, &[element, Type::F32]);
        let angles = pick(rng, &[Angles::OfEachItem, Angles::Shared, Angles::AtPositions]);
        Self { element, table_element, size, pairs, interleaved: rng.bool(), angles, in_place: rng.bool() }
    }
}

impl Operator for Rotary {
    fn inputs(&self) -> Vec<Operand> {
        let Self { table_element, size: [batch, _, tokens, _], pairs, .. } = *self;
        let table = match self.angles {
            Angles::OfEachItem => Operand::new(&[batch, tokens, pairs], table_element, Role::Batch),
            Angles::Shared => Operand::new(&[tokens, pairs], table_element, Role::Whole),
            Angles::AtPositions => Operand::new(&[ROWS, pairs], table_element, Role::Whole),
        };
        [table.clone(), table].into_iter().chain((!self.in_place).then(|| self.output())).collect()
    }

    fn output(&self) -> Operand {
        Operand::new(&self.size, self.element, Role::Batch)
    }

    fn is_in_place(&self) -> bool {
        self.in_place
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, table_element, size: [_, _, tokens, _], pairs, interleaved, angles, .. } = *self;
        let backwards: Vec<_> = (0..tokens).rev().map(|token| position(token) as i64).collect();
        Ok(Box::new(move |cx, x, y| {
            let mut rotary = with_type!(table_element, A => match interleaved {
                true => ops::Rotary::interleaved::<A>(x[0].view(), x[1].view()),
                false => ops::Rotary::halves::<A>(x[0].view(), x[1].view()),
            })
            .rotated_width(2 * pairs);
            if let Angles::AtPositions = angles {
                rotary = rotary.positions(TensorRef::with_strides(&backwards, &[tokens], &[-1])?);
            }
            with_type!(element, T => match x.get(2) {
                Some(input) => rotary.run::<T>(cx, input.view(), y.view_mut()),
                None => rotary.run_in_place::<T>(cx, y.view_mut()),
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let (Self { size: [_, heads, tokens, width], pairs, .. }, x) =
            (self, inputs.get(2).map_or(old, Vec::as_slice));
        let result = |index: usize| {
            let (item, token, at) = (index / width / tokens / heads, index / width % tokens, index % width);
            if at >= 2 * pairs {
                return Expected::exactly(x[index].into());
            }
            let (pair, is_second, distance) =
                if self.interleaved { (at / 2, at % 2 == 1, 1) } else { (at % pairs, at >= *pairs, *pairs) };
            let row = match self.angles {
                Angles::OfEachItem => item * tokens + token,
                Angles::Shared => token,
                Angles::AtPositions => position(token),
            };
            let [cos, sin] = [0, 1].map(|table| f64::from(inputs[table][row * pairs + pair]));
            let partner = if is_second { x[index - distance] } else { -x[index + distance] };
            let (own, other) = (f64::from(x[index]) * cos, f64::from(partner) * sin);
            Expected::within(own + other, 6e-8, (own.abs() + other.abs()).max(1e-37))
        };
        (0..x.len()).map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let size @ [.., width] = [draw_batch(rng), draw_len(rng, 4), draw_len(rng, 40), 1 + draw_len(rng, 70)];
    let (element, pairs) =
        (pick(rng, &MOSTLY_F32), if rng.bool() { width / 2 } else { rng.usize(..=width / 2) });
    boxed(Rotary::drawn(rng, element, size, pairs))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for pairs in 1..=34 {
        for (element, interleaved) in
            TYPES.into_iter().flat_map(|element| [(element, false), (element, true)])
        {
            calls.push(boxed(Rotary {
                interleaved,
                ..Rotary::drawn(rng, element, [1, 2, 3, 2 * pairs], pairs)
            }));
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let call = Rotary::drawn(rng, Type::F16, [2, 5, 110, 80], 32);
    vec![boxed(Rotary { table_element: Type::F16, angles: Angles::AtPositions, ..call })]
}
