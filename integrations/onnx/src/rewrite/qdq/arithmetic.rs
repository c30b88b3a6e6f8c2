//! A quantised sum or product of dequantised tensors works on the bytes, and takes on a clamp.

use kernlet::ops::{Activation, BinaryOp};

use super::encoding::{Conversion, clamped};
use crate::graph::{Graph, NodeId};
use crate::ops::quantized::Arithmetic;

pub(super) fn fuse(graph: &mut Graph, id: NodeId, op: BinaryOp) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (result, activation) = clamped(graph, after.input).unwrap_or((after.input, Activation::none()));
    let terms = graph.sole_producer(result)?.1.as_binary(op)?;
    let [a, b] = terms
        .map(|term| Conversion::giving(graph, term).filter(|term| term.encoding.ty == after.encoding.ty));
    let inputs = [&a?.operand()[..], &b?.operand(), &after.output()].concat();
    let multiplies = op == BinaryOp::Mul;
    graph.replace(
        id,
        if multiplies { "QLinearMul" } else { "QLinearAdd" },
        Arithmetic { multiplies, activation },
        &inputs,
    );
    Some(())
}
