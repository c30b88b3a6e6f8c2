//! Running an operator on drawn values, wherever they are placed.

use std::fmt;
use std::rc::Rc;

use fastrand::Rng;
use kernlet::Context;

use crate::memory::{Arena, Placed, Placement};
use crate::operators::{FAMILIES, Operand, Operator, Role};
use crate::values::first_difference;

/// Around inputs: a NaN in every type, which spoils any result that it reaches.
const NAN_BYTE: u8 = 0xff;
/// Around outputs: a finite number, since a NaN would survive being read, used and written back.
const FINITE_BYTE: u8 = 0xda;

/// An arena for each input and one for the output.
pub struct Arenas([Arena; 5]);

impl Arenas {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Arena::new()))
    }
}

/// An operator and the values that it starts from.
#[derive(Clone)]
pub struct Trial {
    pub operator: Rc<dyn Operator>,
    /// The output, then the inputs.
    pub operands: Vec<Operand>,
    /// For each operand, in row-major order.
    pub values: Vec<Vec<f32>>,
}

impl Trial {
    pub fn new(operator: Box<dyn Operator>, rng: &mut Rng, specials: usize) -> Self {
        let operands: Vec<_> = [operator.output()].into_iter().chain(operator.inputs()).collect();
        let draw = |operand: &Operand| {
            let specials = if operand.role == Role::Weights { 0 } else { specials };
            operand.element.draw(rng, operand.shape.iter().product(), specials)
        };
        Self { values: operands.iter().map(draw).collect(), operands, operator: operator.into() }
    }

    /// Trials of `count` operators of each family, half of them with special values.
    pub fn drawn(seed: u64, count: usize) -> impl Iterator<Item = Self> {
        let mut rng = Rng::with_seed(seed);
        FAMILIES.iter().cycle().take(count * FAMILIES.len()).map(move |family| {
            let specials = if rng.bool() { rng.usize(1..12) } else { 0 };
            Self::new((family.draw)(&mut rng), &mut rng, specials)
        })
    }

    /// Trials with enough work for several threads.
    pub fn large() -> impl Iterator<Item = Self> {
        let operators = FAMILIES.iter().flat_map(|family| (family.large)(&mut Rng::with_seed(1)));
        operators.map(|operator| Self::new(operator, &mut Rng::with_seed(2), 0))
    }

    /// Places the operands, lets `run` use the inputs and the output, and returns the output's values.
    /// Panics if anything else has changed.
    pub fn stage(
        &self,
        arenas: &mut Arenas,
        placement: Placement,
        run: impl FnOnce(&[Placed<'_>], &mut Placed<'_>),
    ) -> Vec<f32> {
        let mut inputs = Vec::new();
        for (index, (arena, operand)) in arenas.0.iter_mut().zip(&self.operands).enumerate() {
            let placement = match placement {
                // An even seed lays out like shapes alike, which some fast paths need.
                Placement::Strided(seed) => Placement::Strided(seed ^ (index as u64 * (seed % 2))),
                Placement::Shifted(by) => Placement::Shifted(by * (1 + 2 * index)),
                same_for_all => same_for_all,
            };
            let filler = if index == 0 { FINITE_BYTE } else { NAN_BYTE };
            inputs.push(arena.place(&operand.shape, operand.element, placement, filler));
            inputs[index].write(&self.values[index]);
        }
        let mut output = inputs.remove(0);
        run(&inputs, &mut output);
        for (input, values) in inputs.into_iter().zip(&self.values[1..]) {
            let unchanged = input.take().is_some_and(|now| first_difference(&now, values).is_none());
            assert!(unchanged, "an input has changed: {placement:?} {self:?}");
        }
        output.take().unwrap_or_else(|| panic!("a write outside the output: {placement:?} {self:?}"))
    }

    /// Builds and runs the operator with `cx`.
    pub fn run(&self, arenas: &mut Arenas, cx: &mut Context, placement: Placement) -> Vec<f32> {
        self.stage(arenas, placement, |inputs, output| {
            let outcome = self.operator.build(cx, inputs).and_then(|call| call(cx, inputs, output));
            outcome.unwrap_or_else(|error| panic!("{error}: {placement:?} {self:?}"));
        })
    }

    /// Panics unless `output` agrees with the float64 reference.
    pub fn checker(&self) -> impl Fn(&[f32], &dyn fmt::Debug) {
        let expected = self.operator.reference(&self.values[1..], &self.values[0]);
        move |output, setting| {
            assert_eq!(output.len(), expected.len(), "{self:?}");
            for (at, (&got, expected)) in output.iter().zip(&expected).enumerate() {
                let fits = expected.admits(got, self.operands[0].element);
                assert!(fits, "{got} at {at}, but {expected:?}: {setting:?} {self:?}");
            }
        }
    }

    #[track_caller]
    pub fn assert_equal(&self, a: &[f32], b: &[f32], setting: &dyn fmt::Debug) {
        if let Some((at, a, b)) = first_difference(a, b) {
            panic!("{a} and {b} at {at}: {setting:?} {self:?}");
        }
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.operator.fmt(f)
    }
}
