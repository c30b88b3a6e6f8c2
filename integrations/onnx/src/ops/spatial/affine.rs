//! A scale and a shift for each channel.

use kernlet::ops::{self, BinaryOp};
use smallvec::smallvec;

use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::ops::elementwise::Binary;
use crate::ops::glue::cast;
use crate::value::{Dims, Value};
use crate::{ElementType, Result};

/// `x * scale + shift`. Each is a list of `f32`, with one value or with one for each channel.
#[derive(Clone)]
pub(crate) struct Affine {
    pub scale: Value,
    pub shift: Value,
}

impl Affine {
    /// The same map for every channel.
    pub fn uniform(env: &mut Env<'_>, scale: f32, shift: f32) -> Result<Self> {
        Ok(Self { scale: env.tensor(&[1], &[scale])?, shift: env.tensor(&[1], &[shift])? })
    }

    /// The map that makes `x op constant` of `x`, if `op` is one of the four basic operations.
    pub fn of_binary(env: &mut Env<'_>, op: BinaryOp, constant: Value) -> Result<Self> {
        let (constant, mut map) = (list(env, constant)?, Self::uniform(env, 1.0, 0.0)?);
        let changed =
            if matches!(op, BinaryOp::Add | BinaryOp::Sub) { &mut map.shift } else { &mut map.scale };
        *changed = Binary::new(op).apply(env, changed.clone(), constant)?;
        Ok(map)
    }

    /// An `earlier` map and then this one, as one.
    pub fn after(self, env: &mut Env<'_>, earlier: &Option<Self>) -> Result<Self> {
        let Some(earlier) = earlier.clone() else { return Ok(self) };
        let scale = Binary::new(BinaryOp::Mul).apply(env, earlier.scale, self.scale.clone())?;
        let shift = Binary::new(BinaryOp::Mul).apply(env, earlier.shift, self.scale)?;
        Ok(Self { scale, shift: Binary::new(BinaryOp::Add).apply(env, shift, self.shift)? })
    }

    pub fn is_finite(&self) -> bool {
        let is_finite = |list: &Value| list.view::<f32>().is_ok_and(|list| list.iter().all(f32::is_finite));
        is_finite(&self.scale) && is_finite(&self.shift)
    }

    pub fn suits(&self, channels: usize) -> bool {
        [&self.scale, &self.shift].iter().all(|list| list.len() == 1 || list.len() == channels)
    }

    /// Maps `x`, whose channels are on axis 1 if it has one.
    pub fn apply(&self, env: &mut Env<'_>, x: Value) -> Result<Value> {
        let (ty, channels) = (x.ty(), *x.shape().get(1).unwrap_or(&1));
        ensure!(self.suits(channels), Invalid, "{x:?} does not have {} channels", self.scale.len());
        let mut column = |list: &Value| {
            let mut shape: Dims = smallvec![1; x.rank().saturating_sub(1)];
            shape.iter_mut().take(1).for_each(|len| *len = list.len());
            let list = cast(env, list.clone(), ty)?;
            env.reshape(list, &shape)
        };
        let (scale, shift) = (column(&self.scale)?, column(&self.shift)?);
        with_float!(ty, T => if x.is_writable() {
            env.write::<T>(x, |cx, x| Ok(ops::mul_add_in_place(cx, x, scale.view()?, shift.view()?)?))
        } else {
            let y = env.allocate_like(&x, x.shape())?;
            env.write::<T>(y, |cx, y| Ok(ops::mul_add(cx, x.view()?, scale.view()?, shift.view()?, y)?))
        })
    }
}

/// The elements of a tensor of floats, as a list of `f32`.
pub(super) fn list(env: &mut Env<'_>, value: Value) -> Result<Value> {
    let (len, value) = (value.len(), cast(env, value, ElementType::F32)?);
    env.reshape(value, &[len])
}
