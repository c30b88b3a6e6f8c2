//! A quantised pool of a dequantised tensor pools the bytes.

use super::encoding::Conversion;
use crate::graph::{Graph, NodeId};
use crate::ops::{quantized, spatial};

pub(super) fn fuse(graph: &mut Graph, id: NodeId) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (pool, node) = graph.sole_producer(after.input)?;
    let operator = quantized::Pool::new(*node.op::<spatial::Pool>()?);
    let x = Conversion::giving(graph, node.input(0)?).filter(|x| x.encoding.ty == after.encoding.ty)?;
    graph.absorb(pool, id, |node| {
        node.kind = "QLinearPool";
        (node.operator, node.inputs) = (Box::new(operator), [&x.operand()[..], &after.output()].concat());
    });
    Some(())
}
