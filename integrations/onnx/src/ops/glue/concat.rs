//! `Concat`.

use super::check_same_type;
use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::value::{Dims, Value, to_axis};

pub(crate) struct Concat {
    pub axis: i64,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Concat { axis: node.required_int("axis")? }))
}

impl Operator for Concat {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let parts = operands.take_all()?;
        one(concat(env, &parts, to_axis(self.axis, parts[0].rank())?)?)
    }
}

/// Joins one or more `parts`. The result lies as the largest does, so that channels stay last.
pub(crate) fn concat(env: &mut Env<'_>, parts: &[Value], axis: usize) -> Result<Value> {
    if let [whole] = parts {
        return Ok(whole.clone());
    }
    let (mut largest, mut shape) = (&parts[0], Dims::from_slice(parts[0].shape()));
    for part in &parts[1..] {
        check_same_type(largest, part)?;
        let fits = |index| index == axis || part.shape()[index] == shape[index];
        ensure!(
            part.rank() == shape.len() && (0..shape.len()).all(fits),
            Invalid,
            "{largest:?} and {part:?} cannot be joined along axis {axis}"
        );
        shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        largest = if part.len() > largest.len() { part } else { largest };
    }
    let (mut whole, mut start) = (env.allocate_like(largest, &shape)?, 0);
    if env.needs(&whole) {
        for part in parts {
            whole.copy_to_part(env.cx, axis, start, part)?;
            start += part.shape()[axis];
        }
    }
    Ok(whole)
}
