//! Folding the scales and shifts around a convolution into its weights and its bias.

use kernlet::ops::{self, BinaryOp, ReduceOp};

use super::Conv;
use crate::env::Env;
use crate::error::ensure;
use crate::ops::elementwise::Binary;
use crate::ops::glue::cast;
use crate::ops::spatial::affine::list;
use crate::value::{Dims, Value};
use crate::{ElementType, Result};

impl Conv {
    /// The weights and the bias that do the work of the input's map and the sum's too. Both are `f32`, so that
    /// half types are not rounded again.
    pub fn parameters(&self, env: &mut Env<'_>, weights: Value, bias: Option<Value>) -> Result<[Value; 2]> {
        let ([inputs, outputs], groups) = (self.channels(weights.shape())?, self.groups);
        let mut bias = match bias {
            Some(bias) => list(env, bias)?,
            None => env.tensor(&[], &[0f32])?.broadcast_to(&[outputs])?,
        };
        ensure!(bias.len() == outputs, Invalid, "the bias has {} values for {outputs} channels", bias.len());
        let (shape, weights) = (Dims::from_slice(weights.shape()), cast(env, weights, ElementType::F32)?);
        if self.input_map.is_none() && self.sum_map.is_none() {
            return Ok([weights, bias]);
        }

        // With the groups apart, the channels of either side broadcast over the weights.
        let mut weights =
            env.reshape(weights, &[groups, shape[0] / groups, shape[1], shape[2..].iter().product()])?;
        let spread = |env: &mut Env<'_>, list: &Value, channels: usize, axis: usize| {
            let mut shape = [groups, 1, 1, 1];
            shape[axis] = channels / groups;
            env.reshape(list.clone().broadcast_to(&[channels])?, &shape)
        };
        let [add, multiply] = [BinaryOp::Add, BinaryOp::Mul].map(Binary::new);
        if let Some(map) = &self.input_map {
            let (scale, shift) = (spread(env, &map.scale, inputs, 2)?, spread(env, &map.shift, inputs, 2)?);
            let terms = multiply.apply(env, weights.clone(), shift)?;
            let sums = env.allocate(ElementType::F32, &[groups, outputs / groups])?;
            let sums = env.write::<f32>(sums, |cx, sums| {
                Ok(ops::reduce(cx, ReduceOp::Sum, terms.view()?, sums, &[2, 3])?)
            })?;
            let sums = list(env, sums)?;
            (weights, bias) = (multiply.apply(env, weights, scale)?, add.apply(env, bias, sums)?);
        }
        if let Some(map) = &self.sum_map {
            let scale = spread(env, &map.scale, outputs, if self.transposed.is_some() { 2 } else { 1 })?;
            let scaled = multiply.apply(env, bias, map.scale.clone())?;
            (weights, bias) =
                (multiply.apply(env, weights, scale)?, add.apply(env, scaled, map.shift.clone())?);
        }
        Ok([env.reshape(weights, &shape)?, bias])
    }
}
