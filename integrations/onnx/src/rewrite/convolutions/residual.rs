//! A sum of a convolution and another tensor becomes the convolution's residual.

use kernlet::ops::BinaryOp;

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::Binary;
use crate::ops::spatial::Conv;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let activation = node.op::<Binary>().filter(|binary| binary.op == BinaryOp::Add)?.activation;
    let [Some(a), Some(b)] = node.inputs[..] else { return None };
    let is_open =
        |layer: &Layer<'_>| layer.conv.ends_with_sum() && !layer.has_residual() && !layer.conv.crops();
    let choice = |(sum, other)| Some((Layer::behind(graph, sum).filter(is_open)?.id, other));
    // Of two layers the later one is taken, so that they run in the same order as before.
    let (layer, residual) = [(a, b), (b, a)].into_iter().filter_map(choice).max()?;
    graph.absorb(layer, id, |node| {
        node.set_input(Conv::RESIDUAL, Some(residual));
        settings(node).activation = activation;
    });
    Some(())
}
