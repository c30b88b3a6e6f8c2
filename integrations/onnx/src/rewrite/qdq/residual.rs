//! A layer reads a dequantised residual as bytes.

use super::encoding::Conversion;
use crate::graph::{Graph, NodeId};
use crate::ops::quantized::Layer;

pub(super) fn fuse(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id).filter(|node| node.op::<Layer>().is_some())?;
    let residual = Conversion::giving(graph, node.input(Layer::RESIDUAL)?)?;
    graph.edit(id, |node| node.inputs = [&node.inputs[..Layer::RESIDUAL], &residual.operand()].concat());
    Some(())
}
