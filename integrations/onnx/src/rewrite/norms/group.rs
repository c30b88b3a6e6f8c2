//! Group norms as PyTorch writes them: an instance norm of `[batch, groups, rest]`, between two reshapes.

use super::split_affine;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::operator::Operands;
use crate::ops::elementwise::Unary;
use crate::ops::transformer::{Affine, ChannelNorm};
use crate::rewrite::shortcut::{Shortcut, fuse};
use crate::value::Value;

/// Its operands are `x`, the scale, the bias, and the shape of the second reshape.
struct SpelledGroupNorm(ChannelNorm);

impl Shortcut for SpelledGroupNorm {
    fn try_run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Option<Value>> {
        let (Some(x), Some(shape), Some(groups)) = (operands.get(0), operands.get(3), self.0.groups) else {
            return Ok(None);
        };
        let (&[_, channels, ref rest @ ..], 1..) = (x.shape(), x.len()) else { return Ok(None) };
        let is_restored = shape.to_integers()?.into_iter().eq(x.shape().iter().map(|&len| len as i64));
        let is_by_channel = |parameter: &Value| {
            let from_channels = parameter.shape().iter().rev().nth(rest.len());
            parameter.rank() <= x.rank() && parameter.len() == channels && from_channels == Some(&channels)
        };
        let fits = [1, 2].into_iter().filter_map(|index| operands.get(index)).all(is_by_channel);
        if !(fits && is_restored && channels.is_multiple_of(groups)) {
            return Ok(None);
        }
        let mut list =
            |index| operands.optional(index).map(|list| env.reshape(list, &[channels])).transpose();
        let affine: Affine = [list(1)?, list(2)?];
        self.0.apply(env, operands.take(0)?, &affine).map(Some)
    }
}

pub(super) fn rewrite(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Result<()> {
    let Some((norm, inputs)) = recognize(graph, id) else { return Ok(()) };
    fuse(graph, env, id, ("GroupNormalization", SpelledGroupNorm(norm)), &inputs)
}

fn recognize(graph: &Graph, id: NodeId) -> Option<(ChannelNorm, [Option<ValueId>; 4])> {
    let last = graph.node(id)?;
    let activation = last.op::<Unary>().and_then(|unary| unary.activation());
    let y = if activation.is_some() { last.input(0) } else { last.output() }?;
    let (normalized, [scale, bias]) = split_affine(graph, y);

    let producer = |value, kind| graph.producer(value).map(|(_, node)| node).filter(|node| node.kind == kind);
    let restore = producer(normalized, "Reshape")?;
    let instance = producer(restore.input(0)?, "InstanceNormalization")?;
    let gather = producer(instance.input(0)?, "Reshape")?;
    let short_list =
        |node: &Node, index| graph.constant(node.input(index)?).filter(|list| list.len() <= 1024);
    let [0, groups @ 1..=1024, -1] = short_list(gather, 1)?.to_integers().ok()?[..] else { return None };
    let groups = groups as usize;
    let is_all = |index, number| {
        let numbers = short_list(instance, index).and_then(|list| list.to_floats().ok());
        numbers == Some(vec![number; groups])
    };
    let (epsilon, activation) = (instance.op::<ChannelNorm>()?.epsilon, activation.unwrap_or_default());
    let norm = ChannelNorm { groups: Some(groups), epsilon, activation };
    (is_all(1, 1.0) && is_all(2, 0.0)).then_some((norm, [gather.input(0), scale, bias, restore.input(1)]))
}
