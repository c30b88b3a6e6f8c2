//! Bytes that exist already are not computed again.

use std::collections::HashMap;

use super::encoding::{Conversion, Encoding};
use crate::graph::{Graph, Node, ValueId};
use crate::ops::Identity;
use crate::ops::glue::Cast;

#[derive(Default)]
struct Known {
    /// An earlier value that is equal to each of these.
    originals: HashMap<ValueId, ValueId>,
    /// The bytes of each float value that has been quantised.
    bytes: HashMap<(ValueId, Encoding), ValueId>,
}

pub(super) fn apply(graph: &mut Graph) {
    let mut known = Known::default();
    for id in graph.node_ids() {
        if graph.node(id).is_none() {
            continue;
        }
        graph.edit(id, |node| {
            for input in node.inputs.iter_mut().flatten() {
                *input = *known.originals.get(input).unwrap_or(input);
            }
        });
        graph.node(id).and_then(|node| known.note(graph, node));
    }
}

impl Known {
    fn note(&mut self, graph: &Graph, node: &Node) -> Option<()> {
        let (input, output) = (node.input(0)?, node.output()?);
        let original = if let Some(Conversion { encoding, .. }) = Conversion::to_bytes(graph, node) {
            let before = Conversion::giving(graph, input).filter(|before| before.encoding == encoding);
            *self.bytes.entry((input, encoding)).or_insert(before.map_or(output, |before| before.input))
        } else if let Some(Cast(ty)) = node.op() {
            // PyTorch casts bytes to their own type.
            Conversion::to_bytes(graph, graph.producer(input)?.1).filter(|bytes| bytes.encoding.ty == *ty)?;
            input
        } else {
            node.op::<Identity>().and(Some(input))?
        };
        self.originals.insert(output, original);
        Some(())
    }
}
