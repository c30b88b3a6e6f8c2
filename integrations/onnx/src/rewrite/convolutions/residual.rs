//! A sum of a convolution and another tensor becomes the convolution's residual.

use kernlet::ops::BinaryOp;

use super::Layer;
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::spatial::Conv;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let [a, b] = graph.node(id)?.as_binary(BinaryOp::Add)?;
    let is_open =
        |layer: &Layer<'_>| layer.conv.ends_with_sum() && !layer.has_residual() && !layer.conv.crops();
    let choice = |(sum, other)| Some((Layer::behind(graph, sum).filter(is_open)?.id, other));
    // Of two layers the later one is taken, so that they run in the same order as before.
    let (layer, residual) = [(a, b), (b, a)].into_iter().filter_map(choice).max()?;
    graph.absorb(layer, id, |node| node.set_input(Conv::RESIDUAL, Some(residual)));
    Some(())
}
