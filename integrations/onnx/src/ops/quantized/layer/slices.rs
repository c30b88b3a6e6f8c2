//! Computing a result one slice at a time. Axes count `back` from the last, as they do in broadcasting.

use crate::env::Env;
use crate::error::ensure;
use crate::ops::quantized::encoding::Quantized;
use crate::value::Value;
use crate::{ElementType, Result};

/// An axis that `shape` lacks has a length of 1.
pub(super) fn length(shape: &[usize], back: usize) -> usize {
    shape.iter().rev().nth(back).copied().unwrap_or(1)
}

/// Keeps place `index` of an axis, unless `x` broadcasts along it.
pub(super) fn slice(x: Value, back: usize, index: usize) -> Result<Value> {
    let len = length(x.shape(), back);
    if len == 1 {
        return Ok(x);
    }
    let axis = x.rank() - 1 - back;
    ensure!(index < len, Invalid, "axis {axis} of {x:?} is shorter than that of the other operands");
    Ok(x.narrow(axis, index..index + 1))
}

impl Quantized {
    pub(super) fn slice(&self, back: usize, index: usize) -> Result<Self> {
        let part = |x| slice(x, back, index);
        Ok(Self { tensor: part(self.tensor.clone())?, encoding: self.encoding.clone().try_map(part)? })
    }
}

/// A tensor of that `shape`, which has the axis, with the `part` for each place along it.
pub(super) fn by_slices(
    env: &mut Env<'_>,
    ty: ElementType,
    shape: &[usize],
    back: usize,
    part: impl Fn(&mut Env<'_>, usize) -> Result<Value>,
) -> Result<Value> {
    let (mut y, axis) = (env.allocate(ty, shape)?, shape.len() - 1 - back);
    if env.needs(&y) {
        for index in 0..shape[axis] {
            let part = part(env, index)?;
            y.copy_to_part(env.cx, axis, index, &part)?;
        }
    }
    Ok(y)
}
