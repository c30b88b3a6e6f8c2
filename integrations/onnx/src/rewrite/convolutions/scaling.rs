//! Batch norm, and arithmetic with a constant for each channel, after a convolution.
//!
//! Straight after the sums it goes into the weights. After a residual or an activation it is the layer's last
//! step.

use kernlet::ops::BinaryOp;

use super::{Layer, constant_parameters, settings};
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId};
use crate::ops::elementwise::Binary;
use crate::ops::spatial::{Affine, BatchNorm};
use crate::value::Value;

pub(super) fn fold(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let (layer, next) = batch_norm(graph, env, node).or_else(|| arithmetic(graph, env, node))?;
    let (_, [_, channels]) = layer.rank_and_channels(graph)?;
    let in_weights = layer.conv.ends_with_sum() && !layer.has_residual();
    let earlier = if in_weights { &layer.conv.sum_map } else { &layer.conv.output_map };
    let map = next.after(env, earlier).ok().filter(|map| map.suits(channels) && map.is_finite())?;
    graph.absorb(layer.id, id, |node| match in_weights {
        true => settings(node).sum_map = Some(map),
        false => settings(node).output_map = Some(map),
    });
    Some(())
}

fn batch_norm<'a>(graph: &'a Graph, env: &mut Env<'_>, node: &Node) -> Option<(Layer<'a>, Affine)> {
    let (norm, layer) = (node.op::<BatchNorm>()?, Layer::behind(graph, node.input(0)?)?);
    Some((layer, norm.affine(env, &mut constant_parameters(graph, node)?).ok()?))
}

fn arithmetic<'a>(graph: &'a Graph, env: &mut Env<'_>, node: &Node) -> Option<(Layer<'a>, Affine)> {
    let op = node.op::<Binary>()?.op;
    let [a, b] = node.as_binary(op)?;
    let is_reversed = graph.constant(a).is_some();
    let (x, constant) = if is_reversed { (b, a) } else { (a, b) };
    let (layer, constant) = (Layer::behind(graph, x)?, graph.constant(constant)?);
    let is_affine =
        matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) || op == BinaryOp::Div && !is_reversed;
    if !is_affine || !is_per_channel(constant, layer.rank_and_channels(graph)?.0) {
        return None;
    }
    let mut map = Affine::of_binary(env, op, constant.clone()).ok()?;
    if is_reversed && op == BinaryOp::Sub {
        map = Affine::uniform(env, -1.0, 0.0).ok()?.after(env, &Some(map)).ok()?;
    }
    Some((layer, map))
}

/// Whether `constant` holds floats that vary only along the channels of a tensor of that `rank`.
fn is_per_channel(constant: &Value, rank: usize) -> bool {
    let mut lengths = constant.shape().iter().rev().zip((0..rank).rev());
    constant.ty().is_float() && constant.rank() <= rank && lengths.all(|(&len, axis)| len == 1 || axis == 1)
}
