//! Adding a residual of any shape that `Add` would take.

use kernlet::ops::BinaryOp;

use super::{Addend, Conv, Packed};
use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::ops::elementwise::Binary;
use crate::value::{Dims, Value, broadcast_shape};

impl Conv {
    /// Runs `layer`, whose sums have the given `shape`.
    pub(super) fn run_with_residual(
        &self,
        env: &mut Env<'_>,
        layer: &Packed,
        x: &Value,
        shape: &[usize],
        residual: Value,
    ) -> Result<Value> {
        ensure!(
            residual.ty() == x.ty(),
            Invalid,
            "the input {x:?} and the residual {residual:?} differ in type"
        );
        let is_channels_last = || shape[1] == 1 || residual.strides()[1] == 1;
        if residual.shape() == shape && residual.is_writable() && is_channels_last() {
            return with_float!(x.ty(), T => {
                env.write::<T>(residual, |cx, y| layer.run(cx, x.view()?, Addend::Output, y))
            });
        }
        let total = broadcast_shape(shape, residual.shape())?;
        if total[..] == *shape {
            layer.apply(env, x, shape, Some(&residual.broadcast_to(shape)?))
        } else if self.ends_with_sum() {
            let sums = layer.apply(env, x, shape, None)?;
            Binary::new(BinaryOp::Add).apply(env, sums, residual)
        } else {
            run_repeatedly(env, layer, x, shape, residual.broadcast_to(&total)?)
        }
    }
}

/// For a `residual` that is larger than the sums. The layer has the activation in it, so it runs once for each
/// part of the residual that has their `shape`.
fn run_repeatedly(
    env: &mut Env<'_>,
    layer: &Packed,
    x: &Value,
    shape: &[usize],
    residual: Value,
) -> Result<Value> {
    let (y, added) = (env.copy(&residual)?, residual.rank() - shape.len());
    let repeats = |&axis: &usize| axis < added || shape[axis - added] == 1;
    let repeating: Dims = (0..residual.rank()).filter(repeats).collect();
    let lengths = || repeating.iter().map(|&axis| residual.shape()[axis]);
    with_float!(x.ty(), T => env.write::<T>(y, |cx, mut y| {
        (0..lengths().product()).try_for_each(|mut index: usize| {
            let mut part = y.view_mut();
            for (&axis, len) in repeating.iter().zip(lengths()) {
                part = part.narrow(axis, index % len..index % len + 1)?;
                index /= len;
            }
            layer.run(cx, x.view()?, Addend::Output, part.reshape(shape)?)
        })
    }))
}
