//! What convolutions and linear layers on bytes share: all but the places of their products.

use kernlet::ops::int8::Byte;

use super::{BYTES, Coding, draw_clamp};
use crate::allocation::never_refused;
use crate::operators::conv::Values;
use crate::operators::formulas::Fused;
use crate::operators::{Operand, Role};
use crate::rng::Rng;
use crate::values::{Expected, LAST_STEPS, MOSTLY_F32, Type, held_sum, pick};

#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub input: Coding,
    pub output: Coding,
    pub residual: Option<Coding>,
    pub weight_element: Type,
    /// Whether the weights have the reduced range that AVX2 multiplies as bytes.
    pub has_small_weights: bool,
    /// Of the weights. With none they are symmetric, which for `u8` is a zero point of 128.
    pub zero_points: Values,
    pub has_float_bias: bool,
    pub then: Fused,
    /// Whether the activation is one whose last bits the scalar target has its own way.
    pub is_curved: bool,
}

impl Layer {
    /// Plain sums of `u8`s times `i8`s.
    pub const SUMS: Self = Self {
        input: Coding::plain(Type::U8),
        output: Coding::plain(Type::I32),
        residual: None,
        weight_element: Type::I8,
        has_small_weights: false,
        zero_points: Values::None,
        has_float_bias: false,
        then: Fused::NONE,
        is_curved: false,
    };

    /// With an output of any kind.
    pub fn draw(rng: &mut Rng) -> Self {
        let (byte, float) = (pick(rng, &BYTES), pick(rng, &MOSTLY_F32));
        let output = pick(rng, &[byte, byte, Type::I32, float]);
        Self::ending_in(rng, output)
    }

    pub fn ending_in(rng: &mut Rng, output: Type) -> Self {
        let [input, weight_element, byte] = [(); 3].map(|()| pick(rng, &BYTES));
        let sums = Self {
            input: Coding::draw(rng, input),
            weight_element,
            has_small_weights: rng.u8(..3) == 0,
            zero_points: pick(
                rng,
                &[Values::None, Values::None, Values::None, Values::One, Values::PerChannel],
            ),
            ..Self::SUMS
        };
        if output == Type::I32 {
            return sums;
        }
        let residual = if output.is_byte() || rng.bool() { output } else { byte };
        let is_curved = !output.is_byte() && rng.u8(..4) == 0;
        Self {
            output: Coding::draw(rng, output),
            residual: (rng.u8(..3) == 0).then(|| Coding::draw(rng, residual)),
            has_float_bias: rng.u8(..3) == 0,
            then: if is_curved {
                Fused::named(pick(rng, &["sigmoid", "hard_swish"]))
            } else {
                draw_clamp(rng)
            },
            is_curved,
            ..sums
        }
    }

    pub(super) fn weights(&self, shape: &[usize]) -> Operand {
        Operand {
            is_small: self.has_small_weights && self.weight_element.is_byte(),
            ..Operand::new(shape, self.weight_element, Role::Weights)
        }
    }

    /// The scales keep a sum of `depth` drawn products near 1.
    pub(super) fn channels(&self, outputs: usize, depth: usize) -> Channels {
        let middle = self.weight_element.round(f32::NEG_INFINITY) + 128.0;
        let zero_point = |channel: usize| match self.zero_points {
            Values::None => middle,
            Values::One => middle + 7.0,
            Values::PerChannel => middle + [-3.0, 0.0, 20.0, -128.0, 9.0, 127.0, -41.0][channel % 7],
        };
        let scale = |channel: usize| 1.0 / ((depth.max(1) as f32).sqrt() * (80 + channel * 7 % 61) as f32);
        let float_bias =
            |channel: usize| if self.has_float_bias { (channel % 11) as f32 / 8.0 - 0.6 } else { 0.0 };
        never_refused(|| Channels {
            scales: (0..outputs).map(scale).collect(),
            zero_points: (0..outputs).map(zero_point).collect(),
            float_bias: (0..outputs).map(float_bias).collect(),
        })
    }

    /// The output for a number, which is a sum of products and their bias once it is scaled.
    pub(super) fn finish(&self, scaled: Expected, float_bias: f32, residual: Option<f32>) -> Expected {
        let residual = self.residual.zip(residual).map_or(0.0, |(coding, element)| coding.number(element));
        let terms = [scaled.value, float_bias.into(), residual];
        let sum = Expected::within(terms.iter().sum(), 1.5 * LAST_STEPS, terms.map(f64::abs).iter().sum());
        self.output.element_for(self.then.after(Expected { slack: sum.slack + scaled.slack, ..sum }))
    }

    /// The output for a sum of products and their bias.
    pub(super) fn result(
        &self,
        sum: i32,
        channels: &Channels,
        channel: usize,
        residual: Option<f32>,
    ) -> Expected {
        if self.output.element == Type::I32 {
            return Expected::exactly(held_sum(sum).into());
        }
        let scale = f64::from(channels.scales[channel]) * f64::from(self.input.scale);
        self.finish(Expected::exactly(f64::from(sum) * scale), channels.float_bias[channel], residual)
    }
}

/// A layer's settings for each output.
pub(super) struct Channels {
    pub scales: Vec<f32>,
    pub zero_points: Vec<f32>,
    pub float_bias: Vec<f32>,
}

impl Channels {
    /// As a builder takes them: one for each output, or one for all.
    pub fn typed_zero_points<W: Byte>(&self, layer: &Layer) -> Vec<W> {
        let given = if layer.zero_points == Values::PerChannel { self.zero_points.len() } else { 1 };
        never_refused(|| {
            self.zero_points[..given].iter().map(|&point| layer.weight_element.typed(point)).collect()
        })
    }
}
