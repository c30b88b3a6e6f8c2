//! The product of two run-time tensors.

use kernlet::{Context, Float, Result, TensorRef, ops};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, sum_and_magnitude};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// The error of a sum, as a share of its terms' magnitudes.
pub const BOUND: f64 = 1e-6;

/// How an operand's matrices are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stored {
    Plain,
    Transposed,
    /// As every other element of its rows.
    Spread,
}

#[derive(Clone, Debug)]
pub struct Matmul {
    pub element: Type,
    /// The left operand's batch. The right one has the same, or if `shared` only its first axis.
    pub batch: [usize; 2],
    pub shared: bool,
    /// The rows, the depth and the columns.
    pub size: [usize; 3],
    pub stored: [Stored; 2],
    pub scale: f32,
    pub in_place: bool,
}

impl Stored {
    fn shape(self, [rows, columns]: [usize; 2]) -> [usize; 3] {
        match self {
            Self::Plain => [rows, 1, columns],
            Self::Transposed => [columns, 1, rows],
            Self::Spread => [rows, columns, 2],
        }
    }

    fn view<T: Float>(self, tensor: TensorRef<'_, T>) -> Result<TensorRef<'_, T>> {
        let tensor = match self {
            Self::Plain => tensor,
            Self::Transposed => tensor.permute(&[0, 1, 4, 3, 2])?,
            Self::Spread => tensor.narrow(4, 0..1)?.permute(&[0, 1, 2, 4, 3])?,
        };
        tensor.reshape(&[0, 1, 2, 4].map(|axis| tensor.shape()[axis]))
    }

    /// The element at `place` of matrix `index`.
    fn get(
        self,
        values: &[f32],
        [rows, columns]: [usize; 2],
        index: usize,
        [row, column]: [usize; 2],
    ) -> f64 {
        f64::from(match self {
            Self::Plain => values[(index * rows + row) * columns + column],
            Self::Transposed => values[(index * columns + column) * rows + row],
            Self::Spread => values[2 * ((index * rows + row) * columns + column)],
        })
    }
}

impl Operator for Matmul {
    fn inputs(&self) -> Vec<Operand> {
        let Self { batch: [outer, inner], size: [rows, depth, columns], stored: [a, b], .. } = *self;
        let operand = |inner, matrix: [usize; 3]| {
            Operand::new(&[&[outer, inner][..], &matrix].concat(), self.element, Role::Batch)
        };
        vec![
            operand(inner, a.shape([rows, depth])),
            operand(if self.shared { 1 } else { inner }, b.shape([depth, columns])),
        ]
    }

    fn output(&self) -> Operand {
        Operand::new(&[self.batch[0], self.batch[1], self.size[0], self.size[2]], self.element, Role::Batch)
    }

    fn is_in_place(&self) -> bool {
        self.in_place
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, stored: [a, b], scale, in_place, .. } = *self;
        let matmul = ops::MatMul::new().scale(scale);
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => {
                let (a, b) = (a.view::<T>(x[0].view())?, b.view(x[1].view())?);
                if in_place { matmul.run_in_place(cx, a, b, y.view_mut()) } else { matmul.run(cx, a, b, y.view_mut()) }
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let Self { size: [rows, depth, columns], stored: [a, b], .. } = *self;
        let at = |(place, &old): (usize, &f32)| {
            let (index, row, column) = (place / columns / rows, place / columns % rows, place % columns);
            let other = if self.shared { index / self.batch[1] } else { index };
            let terms = (0..depth).map(|step| {
                let left = a.get(&inputs[0], [rows, depth], index, [row, step]);
                left * b.get(&inputs[1], [depth, columns], other, [step, column]) * f64::from(self.scale)
            });
            let (sum, magnitude) = sum_and_magnitude(terms.chain(self.in_place.then_some(old.into())));
            // A subnormal factor is rounded when it is scaled.
            Expected::within(sum, BOUND, magnitude.max(1e-35))
        };
        old.iter().enumerate().map(at).collect()
    }
}

pub fn matmul(rng: &mut Rng, element: Type, batch: [usize; 2], size: [usize; 3]) -> Matmul {
    let stored = [(); 2].map(|()| {
        pick(rng, &[Stored::Plain, Stored::Plain, Stored::Transposed, Stored::Transposed, Stored::Spread])
    });
    let scale = pick(rng, &[1.0, 1.0, -0.3]);
    Matmul { element, batch, shared: rng.bool(), size, stored, scale, in_place: rng.bool() }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (element, batch) = (pick(rng, &MOSTLY_F32), [draw_batch(rng), rng.usize(1..3)]);
    let size = [draw_len(rng, 20), if rng.u8(..20) == 0 { 0 } else { rng.usize(1..100) }, draw_len(rng, 70)];
    boxed(matmul(rng, element, batch, size))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in 1..=66 {
        let (element, few) = (TYPES[len % 3], 1 + len % 8);
        let sizes = [[9 + len % 7, 67 - len, len], [few, 63 + len, len], [len, 130 - len, few]];
        calls.extend(sizes.map(|size| boxed(matmul(rng, element, [1, 1], size))));
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut call =
        |element, batch, size, stored| boxed(Matmul { stored, ..matmul(rng, element, batch, size) });
    vec![
        call(Type::F32, [1, 1], [77, 530, 70], [Stored::Plain, Stored::Transposed]),
        call(Type::Bf16, [2, 1], [250, 9, 270], [Stored::Transposed, Stored::Plain]),
        call(Type::F32, [1, 2], [2, 300, 270], [Stored::Plain, Stored::Plain]),
        call(Type::F16, [1, 1], [60, 2100, 5], [Stored::Plain, Stored::Plain]),
        call(Type::F32, [1, 1], [1, 500, 300], [Stored::Plain, Stored::Spread]),
    ]
}
