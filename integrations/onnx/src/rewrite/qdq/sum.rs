//! A quantised sum of dequantised tensors adds the bytes, and takes on a clamp.

use kernlet::ops::{Activation, BinaryOp};

use super::encoding::{Conversion, clamped};
use crate::graph::{Graph, NodeId};
use crate::ops::quantized::Add;

pub(super) fn fuse(graph: &mut Graph, id: NodeId) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (sum, activation) = clamped(graph, after.input).unwrap_or((after.input, Activation::none()));
    let terms = graph.sole_producer(sum)?.1.as_binary(BinaryOp::Add)?;
    let [a, b] = terms
        .map(|term| Conversion::giving(graph, term).filter(|term| term.encoding.ty == after.encoding.ty));
    let inputs = [&a?.operand()[..], &b?.operand(), &after.output()].concat();
    graph.replace(id, "QLinearAdd", Add { activation }, &inputs);
    Some(())
}
