//! The scale and the shift that end one layer cost nothing in the weights of the next.
//!
//! That layer must have no padding, whose zeros would be shifted too.

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::spatial::Pads;

pub(super) fn fold(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let layer = Layer::at(graph, id)?;
    let earlier = Layer::behind(graph, layer.node.input(0)?)?;
    let (_, [channels, _]) = layer.rank_and_channels(graph)?;
    let map = earlier.conv.output_map.as_ref()?;
    if layer.conv.transposed.is_some() || layer.conv.window.pads != Pads::NONE || !map.suits(channels) {
        return None;
    }
    let map = graph.edit(earlier.id, |node| settings(node).output_map.take());
    graph.edit(id, |node| settings(node).input_map = map);
    Some(())
}
