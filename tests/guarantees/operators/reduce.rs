//! Reductions over any axes, and the indices of extremes.

use kernlet::ops::{self, ReduceOp, Tie};
use kernlet::{Context, Result};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_len, sum_and_magnitude};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// The error of a pairwise sum, as a share of its terms' magnitudes.
const SUM_ERROR: f64 = 5e-7;

#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    Value(ReduceOp),
    ArgMax(Tie),
    ArgMin(Tie),
}

use Statistic::{ArgMax, ArgMin, Value};

pub const VALUES: [Statistic; 8] = {
    use ReduceOp::*;
    [
        Value(Sum),
        Value(Mean),
        Value(Max),
        Value(Min),
        Value(SumOfSquares),
        Value(L1),
        Value(L2),
        Value(LogSumExp),
    ]
};
pub const INDICES: [Statistic; 4] =
    [ArgMax(Tie::First), ArgMax(Tie::Last), ArgMin(Tie::First), ArgMin(Tie::Last)];

#[derive(Clone, Debug)]
pub struct Reduce {
    statistic: Statistic,
    element: Type,
    shape: Vec<usize>,
    axes: Vec<usize>,
    keep_axes: bool,
}

impl Reduce {
    pub fn new(statistic: Statistic, element: Type, shape: &[usize], axes: &[usize]) -> Self {
        Self { statistic, element, shape: shape.to_vec(), axes: axes.to_vec(), keep_axes: false }
    }

    fn role(&self) -> Role {
        if self.shape.is_empty() || self.axes.contains(&0) { Role::Whole } else { Role::Batch }
    }

    /// The places in the input that the reduced axes, or else the others, reach from the first.
    fn offsets(&self, reduced: bool) -> Vec<usize> {
        let axes = (0..self.shape.len()).filter(|axis| self.axes.contains(axis) == reduced);
        axes.fold(vec![0], |outer, axis| {
            let (len, step) = (self.shape[axis], self.shape[axis + 1..].iter().product::<usize>());
            outer.into_iter().flat_map(|first| (0..len).map(move |index| first + index * step)).collect()
        })
    }
}

impl Operator for Reduce {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::new(&self.shape, self.element, self.role())]
    }

    fn output(&self) -> Operand {
        let len = |axis| {
            if self.axes.contains(&axis) { self.keep_axes.then_some(1) } else { Some(self.shape[axis]) }
        };
        let shape: Vec<_> = (0..self.shape.len()).filter_map(len).collect();
        Operand::new(
            &shape,
            if let Value(_) = self.statistic { self.element } else { Type::I64 },
            self.role(),
        )
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { statistic, element, axes, .. } = self.clone();
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => match statistic {
                Value(op) => ops::reduce::<T>(cx, op, x[0].view(), y.view_mut(), &axes),
                ArgMax(tie) => ops::argmax::<T>(cx, x[0].view(), y.view_mut(), axes[0], tie),
                ArgMin(tie) => ops::argmin::<T>(cx, x[0].view(), y.view_mut(), axes[0], tie),
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let offsets = self.offsets(true);
        let result = |first: usize| {
            let line: Vec<f64> = offsets.iter().map(|offset| inputs[0][first + offset].into()).collect();
            match self.statistic {
                Value(op) => value_of(op, &line),
                ArgMax(tie) => Expected::exactly(index_of_largest(&line, 1.0, tie) as f64),
                ArgMin(tie) => Expected::exactly(index_of_largest(&line, -1.0, tie) as f64),
            }
        };
        self.offsets(false).into_iter().map(result).collect()
    }
}

/// The largest of `sign * x`, or NaN if there is one.
fn largest(line: &[f64], sign: f64) -> f64 {
    line.iter()
        .fold(f64::NEG_INFINITY, |best, &x| if x.is_nan() || sign * x > best { sign * x } else { best })
}

fn index_of_largest(line: &[f64], sign: f64, tie: Tie) -> usize {
    let best = largest(line, sign);
    let mut equals = (0..line.len()).filter(|&at| sign * line[at] == best || line[at].is_nan());
    if tie == Tie::First { equals.next() } else { equals.next_back() }.unwrap()
}

fn value_of(op: ReduceOp, line: &[f64]) -> Expected {
    let ((sum, magnitude), len) = (sum_and_magnitude(line.iter().copied()), line.len() as f64);
    let squares: f64 = line.iter().map(|&x| f64::from((x * x) as f32)).sum();
    let max = largest(line, 1.0);
    match op {
        ReduceOp::Sum => Expected::within(sum, SUM_ERROR, magnitude),
        ReduceOp::Mean => Expected::within(sum / len, SUM_ERROR, magnitude / len),
        ReduceOp::Max => Expected::exactly(max),
        ReduceOp::Min => Expected::exactly(-largest(line, -1.0)),
        ReduceOp::SumOfSquares => Expected::within(squares, SUM_ERROR, squares),
        ReduceOp::L1 => Expected::within(magnitude, SUM_ERROR, magnitude),
        ReduceOp::L2 => Expected::within(squares.sqrt(), SUM_ERROR, squares.sqrt()),
        ReduceOp::LogSumExp if max.is_finite() => {
            let above = line.iter().map(|x| (x - max).exp()).sum::<f64>().ln();
            Expected::within(max + above, SUM_ERROR, 1.0 + above)
        }
        ReduceOp::LogSumExp => Expected::exactly(max),
        _ => panic!("{op:?} has no reference"),
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let rank = rng.usize(..=6);
    let mut shape: Vec<_> = (0..rank).map(|_| draw_len(rng, [0, 900, 90, 24, 9, 6, 4][rank])).collect();
    let mut axes: Vec<_> = (0..rank).collect();
    rng.shuffle(&mut axes);
    let statistic = if rank > 0 && rng.u8(..3) == 0 {
        axes.truncate(1);
        pick(rng, &INDICES)
    } else {
        axes.truncate(rng.usize(..=rank).max(rng.usize(..=rank.min(2))));
        if rank > 0 && rng.u8(..20) == 0 {
            shape[rng.usize(..rank)] = 0;
        }
        pick(rng, &VALUES)
    };
    let call = Reduce::new(statistic, pick(rng, &MOSTLY_F32), &shape, &axes);
    boxed(Reduce { keep_axes: rng.bool(), ..call })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (len, element, axis) in
        (1..=70).flat_map(|len| TYPES.into_iter().flat_map(move |t| [(len, t, 0), (len, t, 1)]))
    {
        let statistic = if rng.u8(..3) == 0 { pick(rng, &INDICES) } else { pick(rng, &VALUES) };
        calls.push(boxed(Reduce::new(statistic, element, &[rng.usize(1..20), len], &[axis])));
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![
        boxed(Reduce::new(Value(ReduceOp::Mean), Type::F32, &[1100, 171], &[0])),
        boxed(Reduce::new(Value(ReduceOp::L2), Type::F16, &[9, 2, 4701], &[0, 2])),
        boxed(Reduce::new(Value(ReduceOp::LogSumExp), Type::F32, &[7, 5001], &[1])),
        boxed(Reduce::new(ArgMax(Tie::Last), Type::Bf16, &[2, 41, 901], &[1])),
    ]
}
