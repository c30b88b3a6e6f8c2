//! A number that multiplies or divides a convolution's input goes into its weights.

use kernlet::ops::{Activation, BinaryOp, UnaryOp};

use super::{Layer, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::rewrite::pattern::either_way;

pub(super) fn fold(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let layer = Layer::at(graph, id)?;
    let (input, (rank, _)) = (layer.node.input(0)?, layer.rank_and_channels(graph)?);
    // A number with fewer axes than the input cannot be what gave it its rank.
    let number = |value: ValueId| {
        graph.scalar(value).filter(|_| graph.constant(value).is_some_and(|c| c.rank() < rank))
    };
    let (x, scale) = match graph.binary(input, BinaryOp::Div) {
        Some([x, divisor]) => (x, number(divisor)?.recip()),
        None => either_way(graph.binary(input, BinaryOp::Mul)?, |x, factor| Some((x, number(factor)?)))?,
    };
    if !scale.is_normal() || !commutes(layer.conv.input_activation, scale) {
        return None;
    }
    graph.edit(id, |node| {
        node.set_input(0, Some(x));
        settings(node).input_scale = scale;
    });
    Some(())
}

/// Whether it is all the same if `scale` comes before the `activation` or after it.
fn commutes(activation: Activation, scale: f32) -> bool {
    activation == Activation::none()
        || scale > 0.0 && matches!(activation.into(), UnaryOp::Relu | UnaryOp::LeakyRelu { .. })
}
