//! Sums, products and tables of bytes.

use kernlet::ops::int8;
use kernlet::{Context, Result};

use super::{BYTES, Coding, draw_clamp, tail_lengths, with_byte};
use crate::memory::Placed;
use crate::operators::formulas::Fused;
use crate::operators::{
    Call, Family, Operand, Operator, Role, boxed, broadcast_source, draw_batch, draw_len,
};
use crate::rng::Rng;
use crate::values::{Expected, Type, pick};

pub const ARITHMETIC: Family =
    Family { draw: draw_arithmetic, tails: arithmetic_tails, large: large_arithmetic };
pub const LOOKUP: Family = Family { draw: draw_lookup, tails: lookup_tails, large: large_lookup };

#[derive(Clone, Copy, Debug)]
struct Arithmetic {
    multiplies: bool,
    /// Those of both inputs and of the output.
    codings: [Coding; 3],
    shapes: [[usize; 3]; 3],
    then: Fused,
}

impl Arithmetic {
    /// Each input repeats along the axes whose bit is set in its mask. No bit is set in both.
    fn new(rng: &mut Rng, shape: [usize; 3], [a, b]: [u8; 2]) -> Self {
        let element = pick(rng, &BYTES);
        let repeating = |mask: u8| [0, 1, 2].map(|axis| if mask >> axis & 1 == 1 { 1 } else { shape[axis] });
        let codings = [(); 3].map(|()| Coding::draw(rng, element));
        Self { multiplies: rng.bool(), codings, shapes: [a, b, 0].map(repeating), then: draw_clamp(rng) }
    }

    fn operand(&self, index: usize) -> Operand {
        let role = if self.shapes[index][0] == self.shapes[2][0] { Role::Batch } else { Role::Whole };
        Operand::new(&self.shapes[index], self.codings[index].element, role)
    }
}

impl Operator for Arithmetic {
    fn inputs(&self) -> Vec<Operand> {
        vec![self.operand(0), self.operand(1)]
    }

    fn output(&self) -> Operand {
        self.operand(2)
    }

    fn is_equal_on_scalar(&self) -> bool {
        true
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { multiplies, codings, then, .. } = *self;
        Ok(Box::new(move |cx, x, y| {
            with_byte!(codings[0].element, T => {
                let [a, b, result] = codings.map(Coding::typed::<T>);
                let function = if multiplies { int8::mul } else { int8::add };
                function(cx, a.view(x[0].view()), b.view(x[1].view()), then.activation(), result.view_mut(y.view_mut()))
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let Self { multiplies, codings, shapes, then } = *self;
        let result = |at: usize| {
            let [a, b] = [0, 1].map(|side| {
                codings[side].number(inputs[side][broadcast_source(&shapes[side], &shapes[2], at)])
            });
            codings[2].element_for(then.after(Expected::exactly(if multiplies { a * b } else { a + b })))
        };
        (0..shapes[2].iter().product()).map(result).collect()
    }
}

fn draw_arithmetic(rng: &mut Rng) -> Box<dyn Operator> {
    let shape = [draw_batch(rng), draw_len(rng, 20), draw_len(rng, 100)];
    let [a, b] = [(); 2].map(|()| if rng.bool() { 0 } else { rng.u8(..8) });
    boxed(Arithmetic::new(rng, shape, [a, b & !a]))
}

fn arithmetic_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let cases = tail_lengths().flat_map(|len| [[0, 0], [0, 2], [4, 0]].map(|masks| (len, masks)));
    cases.map(|(len, masks)| boxed(Arithmetic::new(rng, [1, 1 + len % 3, len], masks))).collect()
}

fn large_arithmetic(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    [[0, 0], [0, 3]].map(|masks| boxed(Arithmetic::new(rng, [2, 1531, 131], masks))).into()
}

#[derive(Clone, Copy, Debug)]
struct Lookup {
    /// Of the input and of the output.
    elements: [Type; 2],
    shape: [usize; 3],
    table: [u8; 256],
}

impl Lookup {
    fn boxed(rng: &mut Rng, shape: [usize; 3]) -> Box<dyn Operator> {
        boxed(Self {
            elements: [(); 2].map(|()| pick(rng, &BYTES)),
            shape,
            table: std::array::from_fn(|_| rng.u8(..)),
        })
    }
}

impl Operator for Lookup {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::new(&self.shape, self.elements[0], Role::Batch)]
    }

    fn output(&self) -> Operand {
        Operand::new(&self.shape, self.elements[1], Role::Batch)
    }

    fn is_equal_on_scalar(&self) -> bool {
        true
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { elements: [from, to], table, .. } = *self;
        Ok(Box::new(move |cx, x, y| {
            with_byte!(from, X => with_byte!(to, Y => {
                int8::lookup(cx, x[0].view::<X>(), &table.map(|bits| bits as Y), y.view_mut::<Y>())
            }))
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let entry = |&x: &f32| self.table[usize::from(x as i32 as u8)];
        let number =
            |bits: u8| if self.elements[1] == Type::I8 { f64::from(bits as i8) } else { bits.into() };
        inputs[0].iter().map(entry).map(number).map(Expected::exactly).collect()
    }
}

fn draw_lookup(rng: &mut Rng) -> Box<dyn Operator> {
    let shape = [draw_batch(rng), draw_len(rng, 20), draw_len(rng, 100)];
    Lookup::boxed(rng, shape)
}

fn lookup_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    tail_lengths().map(|len| Lookup::boxed(rng, [1, 1 + len % 3, len])).collect()
}

fn large_lookup(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![Lookup::boxed(rng, [2, 1531, 131])]
}
