//! The linear layer.

use kernlet::{Context, Result, ops};

use super::conv::{Conv, Residual, Values};
use super::formulas::Fused;
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Debug)]
pub struct Linear {
    pub element: Type,
    pub weight_element: Type,
    /// Every axis but the last.
    pub rows: Vec<usize>,
    /// Of the input and of the output.
    pub features: [usize; 2],
    pub residual: Residual,
    pub then: Fused,
    /// Whether a scale and a shift follow, for each feature.
    pub scaled: bool,
}

impl Linear {
    fn rows_of(&self, features: usize) -> Operand {
        let role = if self.rows.is_empty() { Role::Whole } else { Role::Batch };
        Operand::new(&[&self.rows[..], &[features]].concat(), self.element, role)
    }
}

impl Operator for Linear {
    fn inputs(&self) -> Vec<Operand> {
        let [inputs, outputs] = self.features;
        let weights = |shape: &[usize]| Operand::new(shape, self.weight_element, Role::Weights);
        let residual = (self.residual == Residual::Given).then(|| self.output());
        [self.rows_of(inputs), weights(&[outputs, inputs]), weights(&[outputs])]
            .into_iter()
            .chain(residual)
            .chain(self.scaled.then(|| weights(&[2, outputs])))
            .collect()
    }

    fn output(&self) -> Operand {
        self.rows_of(self.features[1])
    }

    fn is_in_place(&self) -> bool {
        self.residual == Residual::InPlace
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let Self { element, weight_element, residual, then, scaled, .. } = *self;
        let builder = with_type!(weight_element, W => {
            let builder = ops::Linear::builder(inputs[1].view::<W>()).bias(inputs[2].view::<W>());
            let row = |row: usize| inputs[inputs.len() - 1].view::<W>().narrow(0, row..row + 1);
            if scaled { builder.output_scale(row(0)?).output_shift(row(1)?) } else { builder }
        });
        let linear = builder.activation(then.activation()).build(cx)?;
        assert_eq!(*linear.output_shape(&self.inputs()[0].shape)?, *self.output().shape, "{self:?}");
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => match residual {
                Residual::None => linear.run::<T>(cx, x[0].view(), y.view_mut()),
                Residual::Given => linear.run_with_residual::<T>(cx, x[0].view(), x[3].view(), y.view_mut()),
                Residual::InPlace => linear.run_in_place::<T>(cx, x[0].view(), y.view_mut()),
            })
        }))
    }

    /// That of a pointwise convolution with a pixel for each row.
    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let scaling = [if self.scaled { Values::PerChannel } else { Values::None }; 2];
        let (batch, channels) = (self.rows.iter().product(), self.features);
        Conv {
            batch,
            channels,
            input: [1, 1],
            residual: self.residual,
            then: self.then,
            scaling,
            ..Conv::POINTWISE
        }
        .reference(inputs, old)
    }
}

fn linear(
    rng: &mut Rng,
    element: Type,
    [batch, rows]: [usize; 2],
    features: [usize; 2],
) -> Box<dyn Operator> {
    let (weight_element, then) = (pick(rng, &TYPES), Fused::draw(rng));
    let residual = pick(rng, &[Residual::None, Residual::None, Residual::Given, Residual::InPlace]);
    boxed(Linear {
        element,
        weight_element,
        rows: vec![batch, 1, rows],
        features,
        residual,
        then,
        scaled: rng.u8(..4) == 0,
    })
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (element, rows) = (pick(rng, &TYPES), [draw_batch(rng), draw_len(rng, 9)]);
    let features = [draw_len(rng, 100), draw_len(rng, 70)];
    linear(rng, element, rows, features)
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let cases = (1..=66).flat_map(|len| TYPES.map(|element| (element, len)));
    cases.map(|(element, len)| linear(rng, element, [1, 1 + len % 11], [67 - len, len])).collect()
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    vec![linear(rng, Type::F32, [2, 1], [1101, 131]), linear(rng, Type::F16, [2, 35], [530, 70])]
}
