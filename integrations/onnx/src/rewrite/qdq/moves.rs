//! An operator that only moves elements moves the bytes, if they have one encoding before it and after.

use std::collections::HashMap;
use std::ops::Range;

use super::encoding::{Conversion, Encoding};
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::Identity;
use crate::ops::spatial::Pad;

/// The `QuantizeLinear` nodes that read each value.
type Quantizers = HashMap<ValueId, Vec<(NodeId, Encoding)>>;

pub(super) fn apply(graph: &mut Graph) {
    let mut quantizers = Quantizers::new();
    for id in graph.node_ids() {
        if let Some(after) = graph.node(id).and_then(|node| Conversion::to_bytes(graph, node)) {
            quantizers.entry(after.input).or_default().push((id, after.encoding));
        }
    }
    for id in graph.node_ids() {
        measure_bytes(graph, id).or_else(|| move_bytes(graph, id, &quantizers));
    }
}

/// A shape is no reason to compute floats.
fn measure_bytes(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id).filter(|node| matches!(node.kind, "Shape" | "Size"))?;
    let bytes = Conversion::giving(graph, node.input(0)?)?.input;
    graph.edit(id, |node| node.set_input(0, Some(bytes)));
    Some(())
}

fn move_bytes(graph: &mut Graph, id: NodeId, quantizers: &Quantizers) -> Option<()> {
    let node = graph.node(id)?;
    let sources = moved_inputs(graph, node)?.map(|index| Conversion::giving(graph, node.input(index)?));
    let sources: Vec<_> = sources.collect::<Option<_>>()?;
    let (first, mut readers) = (*sources.first()?, Vec::new());
    for &output in node.outputs.iter().flatten() {
        let own = quantizers.get(&output).map_or(&[][..], Vec::as_slice);
        (own.len() == graph.uses(output)).then_some(())?;
        readers.extend(own);
    }
    let mut encodings = sources.iter().map(|source| source.encoding).chain(readers.iter().map(|&(_, to)| to));
    encodings.all(|encoding| encoding == first.encoding).then_some(())?;

    graph.edit(id, |node| {
        sources.iter().enumerate().for_each(|(index, source)| node.set_input(index, Some(source.input)));
        if node.op() == Some(&Pad::Constant) {
            node.set_input(Pad::VALUE, Some(first.zero_point));
        }
    });
    for (reader, _) in readers {
        let bytes = graph.node(reader)?.input(0);
        graph.replace(reader, "Identity", Identity, &[bytes]);
    }
    Some(())
}

/// The inputs whose elements `node` moves, if it computes none.
fn moved_inputs(graph: &Graph, node: &Node) -> Option<Range<usize>> {
    let pads_zeros = || node.input(Pad::VALUE).is_none_or(|value| graph.scalar(value) == Some(0.0));
    match node.kind {
        "Concat" => Some(0..node.inputs.len()),
        "Pad" => pads_zeros().then_some(0..1),
        "DepthToSpace" | "Expand" | "Flatten" | "Gather" | "Reshape" | "Slice" | "SpaceToDepth" | "Split"
        | "Squeeze" | "Tile" | "Transpose" | "Unsqueeze" => Some(0..1),
        _ => None,
    }
}
