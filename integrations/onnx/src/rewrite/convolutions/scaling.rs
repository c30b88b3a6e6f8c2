//! Batch norm, and arithmetic with a constant for each channel, after a convolution.
//!
//! Straight after the sums it goes into the weights. After a residual or an activation it is the layer's last
//! step.

use kernlet::ops::{Activation, BinaryOp};

use super::{Layer, constant_parameters, settings};
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::elementwise::Binary;
use crate::ops::spatial::{Affine, BatchNorm};
use crate::value::Value;

pub(super) fn fold(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let (layer, next, activation) = match node.op::<Binary>() {
        Some(binary) => {
            let [Some(a), Some(b)] = node.inputs[..] else { return None };
            let (layer, map) = arithmetic(graph, env, binary.op, [a, b])?;
            (layer, map, binary.activation)
        }
        None => batch_norm(graph, env, node).map(|(layer, map)| (layer, map, Activation::none()))?,
    };
    let (_, [_, channels]) = layer.rank_and_channels(graph)?;
    let in_weights = layer.conv.ends_with_sum() && !layer.has_residual();
    if !next.suits(channels) || !in_weights && activation != Activation::none() {
        return None;
    }
    let map = match if in_weights { &layer.conv.sum_map } else { &layer.conv.output_map } {
        Some(earlier) => earlier.clone().then(env, next).ok()?,
        None => next,
    };
    let map = Some(Some(map).filter(Affine::is_finite)?);
    graph.absorb(layer.id, id, |node| match (settings(node), in_weights) {
        (conv, true) => (conv.sum_map, conv.activation) = (map, activation),
        (conv, false) => conv.output_map = map,
    });
    Some(())
}

fn batch_norm<'a>(graph: &'a Graph, env: &mut Env<'_>, node: &Node) -> Option<(Layer<'a>, Affine)> {
    let (norm, layer) = (node.op::<BatchNorm>()?, Layer::behind(graph, node.input(0)?)?);
    Some((layer, norm.affine(env, &mut constant_parameters(graph, node)?).ok()?))
}

fn arithmetic<'a>(
    graph: &'a Graph,
    env: &mut Env<'_>,
    op: BinaryOp,
    [a, b]: [ValueId; 2],
) -> Option<(Layer<'a>, Affine)> {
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
        let minus_one = env.tensor(&[], &[-1f32]).ok()?;
        let negation = Affine::of_binary(env, BinaryOp::Mul, minus_one).ok()?;
        map = map.then(env, negation).ok()?;
    }
    Some((layer, map))
}

/// Whether `constant` holds floats that vary only along the channels of a tensor of that `rank`.
fn is_per_channel(constant: &Value, rank: usize) -> bool {
    let mut lengths = constant.shape().iter().rev().zip((0..rank).rev());
    constant.ty().is_float() && constant.rank() <= rank && lengths.all(|(&len, axis)| len == 1 || axis == 1)
}
