//! Zeros that a `Pad` puts around a convolution's input become the convolution's own padding.

use super::{Layer, constant_parameters, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::spatial::{Pad, Pads};

/// Far more than any model has, and far less than a layer takes.
const MOST_PADDING: usize = 1 << 16;

pub(super) fn fold(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let layer = Layer::at(graph, id).filter(|layer| layer.conv.transposed.is_none())?;
    let Pads::Sides { mut before, mut after } = layer.conv.window.pads else { return None };
    let (_, pad) =
        graph.producer(layer.node.input(0)?).filter(|(_, node)| node.op() == Some(&Pad::Constant))?;
    let (x, mut parameters) = (pad.input(0)?, constant_parameters(graph, pad)?);
    let amounts = Pad::amounts(&mut parameters, layer.rank_and_channels(graph)?.0).ok()?;
    let adds_zeros =
        parameters.get(Pad::VALUE).is_none_or(|value| value.float().is_ok_and(|value| value == 0.0));
    if !adds_zeros || amounts[..2] != [[0; 2]; 2] {
        return None;
    }
    for (axis, &[start, end]) in amounts[2..].iter().enumerate() {
        for (side, amount) in [(&mut before[axis], start), (&mut after[axis], end)] {
            *side = Some(*side + usize::try_from(amount).ok()?).filter(|&side| side <= MOST_PADDING)?;
        }
    }
    graph.edit(id, |node| {
        node.set_input(0, Some(x));
        settings(node).window.pads = Pads::Sides { before, after };
    });
    Some(())
}
