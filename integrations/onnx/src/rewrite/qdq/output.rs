//! A layer whose floats are only quantised writes the bytes itself.

use super::encoding::{Conversion, is_clamp};
use crate::graph::{Graph, NodeId};
use crate::ops::quantized::Layer;

pub(super) fn fuse(graph: &mut Graph, id: NodeId) -> Option<()> {
    let after = Conversion::to_bytes(graph, graph.node(id)?)?;
    let (layer, node) = graph.sole_producer(after.input)?;
    node.op::<Layer>().filter(|layer| is_clamp(layer.activation))?;
    let gives_floats = node.input(Layer::WEIGHTS + 1).is_some() && node.input(Layer::OUTPUT).is_none();
    let residual_type = || Some(graph.constant(node.input(Layer::RESIDUAL + 2)?)?.ty());
    let suits_residual = node.input(Layer::RESIDUAL).is_none() || residual_type() == Some(after.encoding.ty);
    (gives_floats && suits_residual).then(|| {
        graph.absorb(layer, id, |node| {
            node.set_input(Layer::OUTPUT, Some(after.scale));
            node.set_input(Layer::OUTPUT + 1, Some(after.zero_point));
        })
    })
}
