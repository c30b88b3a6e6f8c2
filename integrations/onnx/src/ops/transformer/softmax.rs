//! Softmax and its logarithm.

use kernlet::ops;

use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::value::{Dims, Value, to_axis};

#[derive(Clone, Copy)]
pub(crate) struct Softmax {
    pub axis: i64,
    pub is_log: bool,
    /// Whether all axes from `axis` on count as one, as before opset 13.
    pub flattens: bool,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>, is_log: bool) -> Result<Box<dyn Operator>> {
    let flattens = node.opset() < 13;
    let axis = node.int("axis")?.unwrap_or(if flattens { 1 } else { -1 });
    Ok(Box::new(Softmax { axis, is_log, flattens }))
}

impl Softmax {
    pub(super) fn apply(self, env: &mut Env<'_>, x: Value) -> Result<Value> {
        let (axis, shape) = (to_axis(self.axis, x.rank())?, Dims::from_slice(x.shape()));
        if !self.flattens || axis + 1 == shape.len() {
            return self.along(env, x, axis);
        }
        let rows = env.reshape(x, &[shape[..axis].iter().product(), shape[axis..].iter().product()])?;
        let y = self.along(env, rows, 1)?;
        env.reshape(y, &shape)
    }

    fn along(self, env: &mut Env<'_>, x: Value, axis: usize) -> Result<Value> {
        with_float!(x.ty(), T => if x.is_writable() {
            env.write::<T>(x, |cx, x| Ok(match self.is_log {
                true => ops::log_softmax_in_place(cx, x, axis),
                false => ops::softmax_in_place(cx, x, axis),
            }?))
        } else {
            let y = env.allocate_like(&x, x.shape())?;
            env.write::<T>(y, |cx, y| Ok(match self.is_log {
                true => ops::log_softmax(cx, x.view()?, y, axis),
                false => ops::softmax(cx, x.view()?, y, axis),
            }?))
        })
    }
}

impl Operator for Softmax {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(self.apply(env, operands.take(0)?)?)
    }
}
