//! The linear layer with weights of 8 bits.

use kernlet::ops::int8;
use kernlet::{Context, Result};

use super::conv::Conv;
use super::layer::Layer;
use super::{Coding, tail_lengths, with_byte};
use crate::memory::Placed;
use crate::operators::geometry::Geometry;
use crate::operators::{
    Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, largest, sum_and_magnitude,
};
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// The documented bound on the error of a float that the layer quantises, in steps.
const HALF_A_STEP: f64 = 0.501;

/// Its input may be of floats, and then its weights too.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub layer: Layer,
    pub rows: [usize; 2],
    /// Of the input and of the output.
    pub features: [usize; 2],
}

impl Linear {
    /// One in three takes floats, and half of those are built from floats.
    fn varied(rng: &mut Rng, rows: [usize; 2], features: [usize; 2]) -> Self {
        if rng.u8(..3) > 0 {
            return Self { layer: Layer::draw(rng), rows, features };
        }
        let [input, output, weights] = [(); 3].map(|()| pick(rng, &MOSTLY_F32));
        let layer = Layer { input: Coding::plain(input), ..Layer::ending_in(rng, output) };
        let weight_element = pick(rng, &[layer.weight_element, weights]);
        Self { layer: Layer { weight_element, ..layer }, rows, features }
    }

    fn rows_of(&self, features: usize, coding: Coding) -> Operand {
        Operand::new(&[self.rows[0], self.rows[1], features], coding.element, Role::Batch)
    }

    /// The product of floats, within what quantising each row, and any float weights, may change.
    fn reference_for_floats(&self, inputs: &[Vec<f32>]) -> Vec<Expected> {
        let Self { layer, features: [depth, outputs], .. } = *self;
        let channels = layer.channels(outputs, depth);
        let result = |at: usize| {
            let channel = at % outputs;
            let (x, weights) =
                (&inputs[0][at / outputs * depth..][..depth], &inputs[1][channel * depth..][..depth]);
            let (scale, zero_point) = (channels.scales[channel], channels.zero_points[channel]);
            let (coding, weight_error) = match layer.weight_element {
                element if element.is_byte() => (Coding { element, scale, zero_point }, 0.0),
                element => (Coding::plain(element), HALF_A_STEP * largest(weights) / 127.0),
            };
            if largest(x).is_infinite() {
                return Expected::exactly(f64::NAN);
            }
            let [low, high] = [f32::min, f32::max].map(|extreme| x.iter().copied().fold(0.0, extreme));
            let input_error = HALF_A_STEP * f64::from(high - low) / 255.0 + f64::from(f32::MIN_POSITIVE);
            let pairs = || x.iter().zip(weights).map(|(&x, &weight)| (f64::from(x), coding.number(weight)));
            let (value, magnitude) = sum_and_magnitude(pairs().map(|(x, weight)| x * weight));
            let errors = pairs()
                .map(|(x, weight)| x.abs() * weight_error + input_error * (weight.abs() + weight_error));
            let product = Expected { value, slack: errors.sum::<f64>() + 1e-6 * magnitude };
            layer.finish(product, channels.float_bias[channel], inputs.get(3).map(|residual| residual[at]))
        };
        (0..self.rows[0] * self.rows[1] * outputs).map(result).collect()
    }
}

impl Operator for Linear {
    fn inputs(&self) -> Vec<Operand> {
        let Self { layer, features: [inputs, outputs], .. } = *self;
        let mut operands = vec![
            self.rows_of(inputs, layer.input),
            layer.weights(&[outputs, inputs]),
            Operand::new(&[outputs], Type::I32, Role::Weights),
        ];
        operands.extend(layer.residual.map(|residual| self.rows_of(outputs, residual)));
        operands
    }

    fn output(&self) -> Operand {
        self.rows_of(self.features[1], self.layer.output)
    }

    fn may_use_dot_products(&self) -> bool {
        true
    }

    fn is_equal_on_scalar(&self) -> bool {
        !self.layer.is_curved
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let (layer, channels) = (self.layer, self.layer.channels(self.features[1], self.features[0]));
        let (activation, float_bias) = (layer.then.activation(), &channels.float_bias);
        let linear = match layer.weight_element {
            Type::U8 | Type::I8 => with_byte!(layer.weight_element, W => {
                let zero_points = channels.typed_zero_points::<W>(&layer);
                let builder = int8::Linear::builder(inputs[1].view::<W>());
                let builder = builder.scales(&channels.scales).zero_points(&zero_points).activation(activation);
                // This bias counts steps of the input, which floats have none of.
                let builder = if layer.input.element.is_byte() { builder.bias(inputs[2].view()) } else { builder };
                if layer.has_float_bias { builder.float_bias(float_bias) } else { builder }.build(cx)?
            }),
            float => {
                let builder = with_type!(float, W => int8::Linear::from_floats(inputs[1].view::<W>()));
                builder.float_bias(float_bias).activation(activation).build(cx)?
            }
        };
        assert_eq!(*linear.output_shape(&self.inputs()[0].shape)?, *self.output().shape, "{self:?}");
        Ok(Box::new(move |cx, x, y| {
            let (input, output) = (layer.input.input(&x[0]), layer.output.output(y));
            match layer.residual {
                None => linear.run(cx, input, output),
                Some(residual) => linear.run_with_residual(cx, input, residual.input(&x[3]), output),
            }
        }))
    }

    /// For bytes, that of a pointwise convolution with an image for each row.
    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        if !self.layer.input.element.is_byte() {
            return self.reference_for_floats(inputs);
        }
        let pointwise = Conv::new(self.layer, 1, self.features, Geometry::whole([1, 1]));
        Conv { batch: self.rows[0] * self.rows[1], ..pointwise }.reference(inputs, old)
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (rows, features) = ([draw_batch(rng), draw_len(rng, 9)], [draw_len(rng, 140), draw_len(rng, 70)]);
    boxed(Linear::varied(rng, rows, features))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let sizes = tail_lengths().flat_map(|len| [1, 2 + len % 13].map(|rows| (rows, len)));
    let sizes =
        sizes.flat_map(|(rows, len)| [(rows, [len, 1 + len * 7 % 40]), (rows, [1 + len * 5 % 40, len])]);
    sizes.map(|(rows, features)| boxed(Linear::varied(rng, [1, rows], features))).collect()
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (rows, features) in
        [([1, 1], [1101, 531]), ([3, 1], [4100, 70]), ([2, 35], [530, 150]), ([1, 700], [64, 40])]
    {
        let floats = Layer { input: Coding::plain(Type::F32), ..Layer::ending_in(rng, Type::F32) };
        calls.extend([Layer::draw(rng), floats].map(|layer| boxed(Linear { layer, rows, features })));
    }
    calls
}
