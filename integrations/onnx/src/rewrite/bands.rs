//! Marks what passes from one convolution to another and to nothing else. It need never exist whole.
//!
//! The nodes stay as they are, since only a run knows whether its sizes call for [bands](crate::ops::bands).

use crate::Result;
use crate::env::Env;
use crate::graph::Graph;
use crate::ops::spatial::Conv;

pub(super) fn apply(graph: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    let link = |id| {
        let x = graph.node(id).filter(|node| node.op::<Conv>().is_some())?.input(0)?;
        graph.sole_producer(x)?.1.op::<Conv>().map(|_| x)
    };
    graph.links = graph.node_ids().filter_map(link).collect();
    Ok(())
}
