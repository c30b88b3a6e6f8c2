//! The elementwise operators, with broadcasting and in place.

use kernlet::ops;
use kernlet::{Context, Float, Result};

use super::formulas::{Fused, expected};
use super::{Call, Family, Operand, Operator, Role, boxed, broadcast_source, draw_batch, draw_len};
use crate::common::functions::{Function, Op, functions};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

const FILL: f32 = -1.25;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Fill,
    Convert {
        to: Type,
    },
    /// Only a binary function takes an activation.
    Function(&'static Function, Fused),
    MulAdd,
}

impl Kind {
    fn named(name: &str) -> Self {
        Self::Function(Function::named(name), Fused::NONE)
    }

    fn add_then(activation: &str) -> Self {
        Self::Function(Function::named("add"), Fused::named(activation))
    }

    fn all() -> Vec<Self> {
        let plain = functions().iter().map(|function| Self::Function(function, Fused::NONE));
        let fused = ["relu", "sigmoid"].map(Self::add_then);
        let others = [Self::Fill, Self::MulAdd].into_iter().chain(TYPES.map(|to| Self::Convert { to }));
        plain.chain(fused).chain(others).collect()
    }

    fn arity(self) -> usize {
        match self {
            Self::Fill => 0,
            Self::Convert { .. } => 1,
            Self::Function(function, _) => 2 - usize::from(function.is_unary()),
            Self::MulAdd => 3,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Elementwise {
    kind: Kind,
    element: Type,
    shape: Vec<usize>,
    /// The shapes of the inputs. One fewer than the function takes means in place.
    inputs: Vec<Vec<usize>>,
}

impl Elementwise {
    fn new(kind: Kind, element: Type, shape: &[usize], in_place: bool) -> Self {
        let in_place = in_place && !matches!(kind, Kind::Fill | Kind::Convert { .. });
        let inputs = vec![shape.to_vec(); kind.arity() - usize::from(in_place)];
        Self { kind, element, shape: shape.to_vec(), inputs }
    }

    /// Every function in every type, on `len` elements.
    pub fn all(len: usize, rng: &mut Rng) -> Vec<Self> {
        let pairs = Kind::all().into_iter().flat_map(|kind| TYPES.map(|element| (kind, element)));
        pairs.map(|(kind, element)| Self::new(kind, element, &[len], rng.bool())).collect()
    }

    /// A call whose output is so large that it is written past the caches.
    pub fn streaming() -> Self {
        Self::new(Kind::named("neg"), Type::F32, &[(8 << 20) + 21], false)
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
}

fn run<T: Float>(kind: Kind, cx: &mut Context, x: &[Placed<'_>], y: &mut Placed<'_>) -> Result<()> {
    match (kind, x) {
        (Kind::Fill, []) => ops::fill(cx, T::from_f32(FILL), y.view_mut()),
        (Kind::Convert { to }, [x]) => {
            with_type!(to, U => ops::convert(cx, x.view::<T>(), y.view_mut::<U>()))
        }
        (Kind::Function(function, then), x) => match (function.op, x) {
            (Op::Unary(op), []) => ops::unary_in_place::<T>(cx, op, y.view_mut()),
            (Op::Unary(op), _) => ops::unary::<T>(cx, op, x[0].view(), y.view_mut()),
            (Op::Binary(op), [b]) => {
                ops::binary_in_place::<T>(cx, op, y.view_mut(), b.view(), then.activation())
            }
            (Op::Binary(op), _) => {
                ops::binary::<T>(cx, op, x[0].view(), x[1].view(), y.view_mut(), then.activation())
            }
        },
        (Kind::MulAdd, [b, c]) => ops::mul_add_in_place::<T>(cx, y.view_mut(), b.view(), c.view()),
        (Kind::MulAdd, [a, b, c]) => ops::mul_add::<T>(cx, a.view(), b.view(), c.view(), y.view_mut()),
        _ => unreachable!(),
    }
}

impl Operator for Elementwise {
    fn inputs(&self) -> Vec<Operand> {
        self.inputs.iter().map(|shape| self.operand(shape, self.element)).collect()
    }

    fn output(&self) -> Operand {
        self.operand(&self.shape, if let Kind::Convert { to } = self.kind { to } else { self.element })
    }

    fn is_in_place(&self) -> bool {
        self.inputs.len() < self.kind.arity()
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { kind, element, .. } = *self;
        Ok(Box::new(move |cx, x, y| with_type!(element, T => run::<T>(kind, cx, x, y))))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let result = |index: usize| {
            let x = |argument: usize| match (argument + inputs.len()).checked_sub(self.kind.arity()) {
                Some(input) => {
                    f64::from(inputs[input][broadcast_source(&self.inputs[input], &self.shape, index)])
                }
                None => f64::from(old[index]),
            };
            match self.kind {
                Kind::Fill => Expected::exactly(FILL.into()),
                Kind::Convert { .. } => Expected::exactly(x(0)),
                Kind::Function(function, then) => {
                    then.after(expected(function, x(0), x(self.kind.arity() - 1)))
                }
                Kind::MulAdd => Expected::within(x(0) * x(1) + x(2), 2e-7, (x(0) * x(1)).abs() + x(2).abs()),
            }
        };
        (0..old.len()).map(result).collect()
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let kind = match rng.u8(..5) {
        0 => Kind::MulAdd,
        1 | 2 => {
            let binary: Vec<_> = functions().iter().filter(|function| !function.is_unary()).collect();
            Kind::Function(pick(rng, &binary), Fused::draw(rng))
        }
        _ => pick(rng, &Kind::all()),
    };
    let rank = rng.usize(..=6);
    let longest = [0, 300, 70, 20, 9, 5, 4][rank];
    let shape: Vec<_> = (0..rank)
        .map(|axis| if axis == 0 && rank > 2 { draw_batch(rng) } else { draw_len(rng, longest) })
        .collect();
    let mut call = Elementwise::new(kind, pick(rng, &TYPES), &shape, rng.bool());
    // One argument keeps the output's shape.
    let whole = if call.inputs.len() == kind.arity() { rng.usize(..kind.arity().max(1)) } else { 3 };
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
            let kind = pick(rng, &[Kind::MulAdd, Kind::named("sub")]);
            let call = Elementwise::new(kind, element, &[2, rng.usize(2..9), len], rng.bool());
            let last = call.inputs.len() - 1;
            calls.push(call.repeating(last, axes));
        }
    }
    calls.into_iter().map(boxed).collect()
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let swish = Kind::add_then("swish");
    vec![
        boxed(Elementwise::new(Kind::named("tanh"), Type::F32, &[150_001], false)),
        boxed(Elementwise::new(swish, Type::F16, &[2, 1501, 49], true).repeating(0, 0b101)),
    ]
}
