//! A clamp with one encoding before it and after goes into the operator that writes the bytes.
//!
//! Rounding keeps the order of numbers, so it does not matter which of the two comes first.

use kernlet::ops::Activation;

use super::encoding::{Conversion, Encoding, clamped};
use crate::graph::{Graph, Node, NodeId};
use crate::ops::quantized::{Arithmetic, Layer};

pub(super) fn fuse(graph: &mut Graph, id: NodeId) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (floats, clamp) = clamped(graph, after.input).filter(|&(floats, _)| graph.uses(floats) == 1)?;
    let before = Conversion::giving(graph, floats).filter(|before| before.encoding == after.encoding)?;
    let (writer, node) = graph.sole_producer(before.input)?;
    let (activation, place) = match node.op::<Layer>() {
        Some(layer) => (layer.activation, Layer::OUTPUT),
        None => (node.op::<Arithmetic>()?.activation, Arithmetic::OUTPUT),
    };
    let written = Encoding::read(graph, node.input(place)?, node.input(place + 1)?)?;
    if activation != Activation::none() || written != after.encoding {
        return None;
    }
    graph.edit(id, |node| node.set_input(0, Some(before.input)));
    graph.absorb(writer, id, |node| set_activation(node, clamp));
    Some(())
}

fn set_activation(node: &mut Node, activation: Activation) {
    if let Some(layer) = node.op_mut::<Layer>() {
        layer.activation = activation;
    } else if let Some(arithmetic) = node.op_mut::<Arithmetic>() {
        arithmetic.activation = activation;
    }
}
