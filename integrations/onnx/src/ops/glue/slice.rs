//! Parts of a tensor, as views.

use super::reshape::to_axes;
use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn};
use crate::value::{Value, to_axis};

pub(super) fn slice(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("starts", 1)?;
    node.promote("ends", 2)?;
    node.promote("axes", 3)?;
    from_fn(|_, operands| {
        let x = operands.take(0)?;
        let (starts, ends) = (operands.take(1)?.to_integers()?, operands.take(2)?.to_integers()?);
        let axes = match operands.optional(3) {
            Some(axes) => to_axes(&axes, x.rank())?,
            None => (0..starts.len().min(x.rank())).collect(),
        };
        let steps =
            operands.optional(4).map_or_else(|| Ok(vec![1; starts.len()]), |steps| steps.to_integers())?;
        ensure!(
            [starts.len(), ends.len(), steps.len()] == [axes.len(); 3] && !steps.contains(&0),
            Invalid,
            "the axes {axes:?} of {x:?} cannot be cut from {starts:?} to {ends:?} in steps of {steps:?}"
        );
        Ok((0..axes.len()).fold(x, |x, at| cut(x, axes[at], [starts[at], ends[at]], steps[at])))
    })
}

/// Bounds beyond the axis are moved to its ends.
fn cut(x: Value, axis: usize, bounds: [i64; 2], step: i64) -> Value {
    let len = x.shape()[axis] as i64;
    let [start, end] = bounds.map(|bound| if bound < 0 { bound + len } else { bound });
    let (start, distance) = if step > 0 {
        let start = start.clamp(0, len);
        (start, end.clamp(start, len) - start)
    } else {
        let start = start.max(0).min(len - 1);
        (start, start - end.clamp(-1, start))
    };
    let count = (distance as u64).div_ceil(step.unsigned_abs()) as usize;
    x.stepped(axis, start as usize, count, if count > 1 { step as isize } else { 1 })
}

struct Split {
    axis: i64,
    parts: usize,
}

pub(super) fn split(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("split", 1)?;
    let parts = node.output_count();
    let declared = node.int("num_outputs")?.unwrap_or(parts as i64);
    ensure!(parts > 0 && declared == parts as i64, Invalid, "it makes {declared} parts for {parts} outputs");
    Ok(Box::new(Split { axis: node.int("axis")?.unwrap_or(0), parts }))
}

impl Operator for Split {
    fn run(&self, _: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, parts) = (operands.take(0)?, self.parts);
        let axis = to_axis(self.axis, x.rank())?;
        let len = x.shape()[axis];
        let Some(lengths) = operands.optional(1) else {
            let bound = |part: usize| (part * len.div_ceil(parts)).min(len);
            return Ok((0..parts).map(|part| x.clone().narrow(axis, bound(part)..bound(part + 1))).collect());
        };
        let lengths = lengths.to_integers()?;
        let total = lengths.iter().try_fold(0usize, |total, &len| total.checked_add(len.try_into().ok()?));
        ensure!(
            lengths.len() == parts && total == Some(len),
            Invalid,
            "axis {axis} of {x:?} cannot be split into {parts} parts of the lengths {lengths:?}"
        );
        let mut end = 0;
        let part = |len| {
            let start = end;
            end += len as usize;
            x.clone().narrow(axis, start..end)
        };
        Ok(lengths.into_iter().map(part).collect())
    }
}
