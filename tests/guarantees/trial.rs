//! Running an operator on drawn values, wherever they are placed.

use std::fmt;
use std::rc::Rc;

use kernlet::{Context, Extension};

use crate::common::contexts;
use crate::memory::{Arena, Placed, Placement};
use crate::operators::{Elementwise, GROUPS, Operand, Operator, families};
use crate::rng::Rng;
use crate::values::{Expected, Type, first_difference};

/// Around inputs: a NaN in every type, which spoils any result that it reaches.
const NAN_BYTE: u8 = 0xff;
/// Around outputs: a finite number, since a NaN would survive being read, used and written back.
const FINITE_BYTE: u8 = 0xda;

/// An arena for each input and one for the output.
pub struct Arenas([Arena; 6]);

impl Arenas {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Arena::new()))
    }
}

/// Those of [`contexts`] that have dot products, without them.
pub fn contexts_without_dot_products() -> impl Iterator<Item = Context> {
    let extended = contexts().filter(|cx| cx.uses_extension(Extension::DotProduct));
    extended.map(|cx| cx.without_extension(Extension::DotProduct))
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
    /// Draws the values, with about `specials` special ones in each operand but the weights.
    pub fn new(operator: Box<dyn Operator>, rng: &mut Rng, specials: usize) -> Self {
        let operands: Vec<_> = [operator.output()].into_iter().chain(operator.inputs()).collect();
        // A NaN shows an output that is left out, or read. Special values could make NaN the right result.
        let poisons_output = specials == 0 && !operator.is_in_place();
        let values = |(index, operand): (usize, &Operand)| match index {
            // No byte is a wrong result everywhere, but drawn ones nearly are.
            0 if poisons_output && !operand.element.is_byte() => {
                let poison = if matches!(operand.element, Type::I64 | Type::I32) { -1.0 } else { f32::NAN };
                vec![poison; operand.shape.iter().product()]
            }
            _ => operand.draw(rng, specials),
        };
        Self {
            values: operands.iter().enumerate().map(values).collect(),
            operands,
            operator: operator.into(),
        }
    }

    /// Trials of `count` operators of each family, half of them with special values.
    pub fn drawn(seed: u64, count: usize) -> impl Iterator<Item = Self> {
        GROUPS.iter().flat_map(move |families| {
            let mut rng = Rng::with_seed(seed);
            families.iter().cycle().take(count * families.len()).map(move |family| {
                let specials = if rng.bool() { rng.usize(1..12) } else { 0 };
                Self::new((family.draw)(&mut rng), &mut rng, specials)
            })
        })
    }

    /// The large calls of every family.
    pub fn large() -> impl Iterator<Item = Self> {
        let operators = families().flat_map(|family| (family.large)(&mut Rng::with_seed(1)));
        operators.map(|operator| Self::new(operator, &mut Rng::with_seed(2), 0))
    }

    /// Every trial that both runs beside guard pages and has its digest compared between CPUs.
    pub fn guarded_and_digested() -> impl Iterator<Item = Self> {
        let mut rng = Rng::with_seed(3);
        let functions = Elementwise::all(499, &mut rng)
            .into_iter()
            .map(move |call| Self::new(Box::new(call), &mut rng, 150));
        Self::drawn(4, 100).chain(functions).chain(Self::large())
    }

    /// A context for each way in which the operator can run.
    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        contexts().chain(self.contexts_without_dot_products())
    }

    /// None, unless they make a difference to the operator.
    pub fn contexts_without_dot_products(&self) -> impl Iterator<Item = Context> {
        self.operator.may_use_dot_products().then(contexts_without_dot_products).into_iter().flatten()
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
                Placement::Arranged { inputs, .. } if index > 0 => {
                    Placement::Arranged { inputs, output: inputs }
                }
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

    /// The result in float64.
    pub fn reference(&self) -> Vec<Expected> {
        self.operator.reference(&self.values[1..], &self.values[0])
    }

    pub fn assert_matches(&self, output: &[f32], expected: &[Expected], setting: &dyn fmt::Debug) {
        assert_eq!(output.len(), expected.len(), "{self:?}");
        for (at, (&got, expected)) in output.iter().zip(expected).enumerate() {
            let fits = expected.admits(got, self.operands[0].element);
            assert!(fits, "{got} at {at}, but {expected:?}: {setting:?} {self:?}");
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
