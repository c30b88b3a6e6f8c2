//! A quantised pool of a dequantised tensor pools the bytes.

use kernlet::ops::ReduceOp;

use super::encoding::Conversion;
use crate::graph::{Graph, NodeId};
use crate::ops::transformer::{Fold, Reduce};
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

/// Exporters spell a global pool as a mean over two axes.
pub(super) fn fuse_mean(graph: &mut Graph, id: NodeId) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (mean, node) = graph.sole_producer(after.input)?;
    let reduce = *node.op::<Reduce>().filter(|reduce| matches!(reduce.fold, Fold::Plain(ReduceOp::Mean)))?;
    let axes = node.input(1).filter(|&axes| graph.constant(axes).is_some_and(|axes| axes.len() == 2))?;
    let x = Conversion::giving(graph, node.input(0)?).filter(|x| x.encoding.ty == after.encoding.ty)?;
    graph.absorb(mean, id, |node| {
        node.kind = "QLinearPool";
        node.operator = Box::new(quantized::Mean(reduce));
        node.inputs = [&x.operand()[..], &after.output(), &[Some(axes)]].concat();
    });
    Some(())
}
