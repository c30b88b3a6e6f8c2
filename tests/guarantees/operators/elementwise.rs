//! The elementwise operators, with broadcasting and in place.

use fastrand::Rng;
use kernlet::ops::{self, BinaryOp, UnaryOp};
use kernlet::{Context, Float, Result};

use super::formulas::{BINARY_OPS, Fused, binary, unary, unary_ops};
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::memory::Placed;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

const FILL: f32 = -1.25;

#[derive(Clone, Copy, Debug)]
enum Function {
    Fill,
    Convert { to: Type },
    Unary(UnaryOp),
    Binary(BinaryOp, Fused),
    MulAdd,
}

impl Function {
    fn all() -> Vec<Self> {
        let plain = BINARY_OPS.map(|op| Self::Binary(op, Fused::NONE));
        let fused = [0, 4].map(|index| Self::Binary(BinaryOp::Add, Fused::ALL[index]));
        let others = [Self::Fill, Self::MulAdd].into_iter().chain(TYPES.map(|to| Self::Convert { to }));
        unary_ops().map(Self::Unary).chain(plain).chain(fused).chain(others).collect()
    }

    fn arity(self) -> usize {
        match self {
            Self::Fill => 0,
            Self::Convert { .. } | Self::Unary(_) => 1,
            Self::Binary(..) => 2,
            Self::MulAdd => 3,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Elementwise {
    function: Function,
    element: Type,
    shape: Vec<usize>,
    /// The shapes of the inputs. One fewer than the function takes means in place.
    inputs: Vec<Vec<usize>>,
}

impl Elementwise {
    fn new(function: Function, element: Type, shape: &[usize], in_place: bool) -> Self {
        let in_place = in_place && !matches!(function, Function::Fill | Function::Convert { .. });
        let inputs = vec![shape.to_vec(); function.arity() - usize::from(in_place)];
        Self { function, element, shape: shape.to_vec(), inputs }
    }

    /// Every function in every type, on `len` elements.
    pub fn all(len: usize, rng: &mut Rng) -> Vec<Self> {
        let pairs = Function::all().into_iter().flat_map(|function| TYPES.map(|element| (function, element)));
        pairs.map(|(function, element)| Self::new(function, element, &[len], rng.bool())).collect()
    }

    /// A call whose output is so large that it is written past the caches.
    pub fn streaming() -> Self {
        Self::new(Function::Unary(UnaryOp::Neg), Type::F32, &[(8 << 20) + 21], false)
    }

    /// Makes one input repeat along the axes whose bit in `axes` is set, and drops those that lead.
    fn repeating(mut self, input: usize, axes: u8) -> Self {
        let lens =
            self.shape.iter().enumerate().map(|(axis, &len)| if axes >> axis & 1 == 1 { 1 } else { len });
        self.inputs[input] = lens.skip(axes.trailing_ones() as usize).collect();
        self
    }

    fn operand(&self, shape: &[usize], element: Type) -> Operand {
        let is_batch = !shape.is_empty() && shape.len() == self.shape.len() && shape[0] == self.shape[0];
        Operand::new(shape, element, if is_batch { Role::Batch } else { Role::Whole })
    }

    /// The element of an input of `shape` that the output's element `index` reads.
    fn source(&self, shape: &[usize], mut index: usize) -> usize {
        let (mut source, mut stride) = (0, 1);
        for (len, output_len) in shape.iter().rev().zip(self.shape.iter().rev()) {
            source += index % output_len % len * stride;
            (index, stride) = (index / output_len, stride * len);
        }
        source
    }
}

fn run<T: Float>(function: Function, cx: &mut Context, x: &[Placed<'_>], y: &mut Placed<'_>) -> Result<()> {
    match (function, x) {
        (Function::Fill, []) => ops::fill(cx, T::from_f32(FILL), y.view_mut()),
        (Function::Convert { to }, [x]) => {
            with_type!(to, U => ops::convert(cx, x.view::<T>(), y.view_mut::<U>()))
        }
        (Function::Unary(op), []) => ops::unary_in_place::<T>(cx, op, y.view_mut()),
        (Function::Unary(op), [x]) => ops::unary::<T>(cx, op, x.view(), y.view_mut()),
        (Function::Binary(op, then), [b]) => {
            ops::binary_in_place::<T>(cx, op, y.view_mut(), b.view(), then.0)
        }
        (Function::Binary(op, then), [a, b]) => {
            ops::binary::<T>(cx, op, a.view(), b.view(), y.view_mut(), then.0)
        }
        (Function::MulAdd, [b, c]) => ops::mul_add_in_place::<T>(cx, y.view_mut(), b.view(), c.view()),
        (Function::MulAdd, [a, b, c]) => ops::mul_add::<T>(cx, a.view(), b.view(), c.view(), y.view_mut()),
        _ => unreachable!(),
    }
}

impl Operator for Elementwise {
    fn inputs(&self) -> Vec<Operand> {
        self.inputs.iter().map(|shape| self.operand(shape, self.element)).collect()
    }

    fn output(&self) -> Operand {
        self.operand(
            &self.shape,
            if let Function::Convert { to } = self.function { to } else { self.element },
        )
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { function, element, .. } = *self;
        Ok(Box::new(move |cx, x, y| with_type!(element, T => run::<T>(function, cx, x, y))))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let result = |index: usize| {
            let x = |argument: usize| match (argument + inputs.len()).checked_sub(self.function.arity()) {
                Some(input) => f64::from(inputs[input][self.source(&self.inputs[input], index)]),
                None => f64::from(old[index]),
            };
            match self.function {
                Function::Fill => Expected::exactly(FILL.into()),
                Function::Convert { .. } => Expected::exactly(x(0)),
                Function::Unary(op) => unary(op, x(0)),
                Function::Binary(op, then) => then.after(binary(op, x(0), x(1))),
                Function::MulAdd => {
                    Expected::within(x(0) * x(1) + x(2), 2e-7, (x(0) * x(1)).abs() + x(2).abs())
                }
            }
        };
        (0..old.len()).map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let function = match rng.u8(..5) {
        0 => Function::MulAdd,
        1 | 2 => Function::Binary(pick(rng, &BINARY_OPS), Fused::draw(rng)),
        _ => pick(rng, &Function::all()),
    };
    let rank = rng.usize(..=6);
    let longest = [0, 300, 70, 20, 9, 5, 4][rank];
    let shape: Vec<_> = (0..rank)
        .map(|axis| if axis == 0 && rank > 2 { draw_batch(rng) } else { draw_len(rng, longest) })
        .collect();
    let mut call = Elementwise::new(function, pick(rng, &TYPES), &shape, rng.bool());
    // One argument keeps the output's shape.
    let whole = if call.inputs.len() == function.arity() { rng.usize(..function.arity().max(1)) } else { 3 };
    for input in (0..call.inputs.len()).filter(|&input| input != whole) {
        call = call.repeating(input, pick(rng, &[0, 0xff, 0xff, 0xff]) & rng.u8(..));
    }
    boxed(call)
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls: Vec<_> =
        (1..=33).chain([47, 63, 64, 65, 81, 127, 129]).flat_map(|len| Elementwise::all(len, rng)).collect();
    // Every function shares the loops that broadcast.
    for len in 1..=70 {
        for (element, axes) in
            TYPES.into_iter().flat_map(|element| [0b011, 0b101, 0b111].map(|axes| (element, axes)))
        {
            let function = pick(rng, &[Function::MulAdd, Function::Binary(BinaryOp::Sub, Fused::NONE)]);
            let call = Elementwise::new(function, element, &[2, rng.usize(2..9), len], rng.bool());
            let last = call.inputs.len() - 1;
            calls.push(call.repeating(last, axes));
        }
    }
    calls.into_iter().map(boxed).collect()
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let swish = Function::Binary(BinaryOp::Add, Fused::ALL[9]);
    vec![
        boxed(Elementwise::new(Function::Unary(UnaryOp::Tanh), Type::F32, &[150_001], false)),
        boxed(Elementwise::new(swish, Type::F16, &[2, 1501, 49], true).repeating(0, 0b101)),
    ]
}
