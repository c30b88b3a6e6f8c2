//! The step of a feature pyramid that adds a coarse map to a finer one.

use kernlet::ops::BinaryOp;

use super::Resize;
use crate::Result;
use crate::env::Env;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::{Binary, MulAdd};
use crate::value::Value;

/// Shorter pixels than this are added faster as whole rows.
const FEWEST_CHANNELS: usize = 16;

/// `fine * factor + resize(coarse)`, where the factor is optional. The first operands are those of the resize,
/// which [repeats its inputs](Resize::repeats_inputs).
///
/// If each axis of the fine map is split in two, the coarse one broadcasts over it and is never enlarged.
pub(crate) struct UpsampledSum(pub Resize);

impl UpsampledSum {
    pub const FINE: usize = 4;
    pub const FACTOR: usize = 5;
}

impl Operator for UpsampledSum {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (mut fine, mut factor) = (operands.take(Self::FINE)?, operands.optional(Self::FACTOR));
        if let Some(other) = factor.take_if(|factor| factor.len() > fine.len()) {
            factor = Some(std::mem::replace(&mut fine, other));
        }
        if let (&[batch, channels, height, width], Some(&[images, depth, rows, columns])) =
            (fine.shape(), operands.get(0).map(Value::shape))
            && [images, depth] == [batch, channels]
            && channels >= FEWEST_CHANNELS
            && fine.strides()[1] == 1
            && factor.as_ref().is_none_or(|factor| factor.shape() == [batch, channels, 1, 1])
            && self.0.multiplies_to(operands, fine.shape())
        {
            let fine =
                env.reshape(fine, &[batch, channels, rows, height / rows, columns, width / columns])?;
            let factor =
                factor.map(|factor| env.reshape(factor, &[batch, channels, 1, 1, 1, 1])).transpose()?;
            let coarse = env.reshape(operands.take(0)?, &[batch, channels, rows, 1, columns, 1])?;
            let sum = add(env, fine, factor, coarse)?;
            return one(env.reshape(sum, &[batch, channels, height, width])?);
        }
        let resized = self.0.run(env, operands)?.remove(0);
        one(add(env, fine, factor, resized)?)
    }
}

fn add(env: &mut Env<'_>, fine: Value, factor: Option<Value>, coarse: Value) -> Result<Value> {
    match factor {
        Some(_) => Ok(MulAdd.run(env, &mut Operands(vec![Some(fine), factor, Some(coarse)]))?.remove(0)),
        None => Binary::new(BinaryOp::Add).apply(env, fine, coarse),
    }
}
