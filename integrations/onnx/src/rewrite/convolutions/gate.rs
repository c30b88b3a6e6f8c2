//! `x + x * gate` becomes `x * (gate + 1)`, where the layer that computes the gate adds the one.
//!
//! This is squeeze-and-excitation with a shortcut. The product then has the only use of `x`, and overwrites it.

use kernlet::ops::BinaryOp;

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::spatial::Affine;
use crate::rewrite::pattern::either_way;

pub(super) fn fold(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let (product, layer) = either_way(graph.node(id)?.as_binary(BinaryOp::Add)?, |x, gated| {
        let (product, node) = graph.sole_producer(gated)?;
        let factors = node.as_binary(BinaryOp::Mul)?;
        Some((product, either_way(factors, |same, gate| Layer::behind(graph, gate).filter(|_| same == x))?))
    })?;
    let earlier = &layer.conv.output_map;
    env.spend(earlier.as_ref().map_or(0, |map| map.shift.bytes())).then_some(())?;
    let map = Affine::uniform(env, 1.0, 1.0).ok()?.after(env, earlier).ok()?;
    graph.edit(layer.id, |node| settings(node).output_map = Some(map));
    graph.absorb(product, id, |_| {});
    Some(())
}
