//! An activation that only a convolution reads runs on pieces of the input that stay in the cache.
//!
//! That saves a tensor if the activation's operand has another reader, such as a residual. Otherwise the
//! activation works in place, which is faster than the layer's copies.

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::Unary;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let (_, producer) = graph.sole_producer(Layer::at(graph, id)?.node.input(0)?)?;
    let (activation, x) = (producer.op::<Unary>()?.activation()?, producer.input(0)?);
    if graph.uses(x) == 1 {
        return None;
    }
    graph.edit(id, |node| {
        node.set_input(0, Some(x));
        settings(node).input_activation = activation;
    });
    Some(())
}
