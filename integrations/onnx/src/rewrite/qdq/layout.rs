//! Floats that are quantised for a convolution get their channels last on the way, which saves it a copy.

use crate::graph::{Graph, NodeId};
use crate::ops::quantized::{Form, Layer, Quantize};

pub(super) fn choose(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id).filter(|node| matches!(node.op(), Some(Layer { form: Form::Conv(_), .. })))?;
    let (quantizer, _) = graph.producer(node.input(Layer::INPUT)?)?;
    graph.edit(quantizer, |node| node.op_mut::<Quantize>().map(|quantize| quantize.puts_channels_last = true))
}
