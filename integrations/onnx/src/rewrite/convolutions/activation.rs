//! An activation after a convolution runs while the results are in registers or in the cache.

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::Unary;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let activation = node.op::<Unary>()?.activation()?;
    let layer = Layer::behind(graph, node.input(0)?).filter(|layer| layer.conv.ends_with_sum())?;
    graph.absorb(layer.id, id, |node| settings(node).activation = activation);
    Some(())
}
