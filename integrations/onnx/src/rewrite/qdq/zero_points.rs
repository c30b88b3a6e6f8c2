//! Spelling out a zero point that is left to its default, since it tells other rewrites the type of the bytes.

use crate::ElementType;
use crate::element::with_byte;
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::quantized::{Dequantize, Quantize};

pub(super) fn add(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id).filter(|node| node.input(2).is_none())?;
    let ty = match node.op::<Quantize>() {
        Some(quantize) => quantize.ty.unwrap_or(ElementType::U8),
        None => node.op::<Dequantize>().and_then(|_| type_of(graph, node.input(0)?))?,
    };
    graph.constant(node.input(1)?).filter(|scale| scale.len() == 1)?;
    let zero = graph.add_constant(with_byte!(ty, T => env.tensor::<T>(&[], &[0])).ok()?);
    graph.edit(id, |node| node.set_input(2, Some(zero)));
    Some(())
}

/// The type of a constant, or of what a `QuantizeLinear` gives.
fn type_of(graph: &Graph, value: ValueId) -> Option<ElementType> {
    let quantizer = graph.producer(value).filter(|(_, node)| node.op::<Quantize>().is_some());
    Some(graph.constant(quantizer.map_or(Some(value), |(_, node)| node.input(2))?)?.ty())
}
