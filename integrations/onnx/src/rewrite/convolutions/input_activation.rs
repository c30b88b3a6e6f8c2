//! An activation that only a convolution reads runs on pieces of the input that stay in the cache.

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::Unary;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let (_, producer) = graph.sole_producer(Layer::at(graph, id)?.node.input(0)?)?;
    let (activation, x) = (producer.op::<Unary>()?.activation()?, producer.input(0)?);
    graph.edit(id, |node| {
        node.set_input(0, Some(x));
        settings(node).input_activation = activation;
    });
    Some(())
}
