//! Letting a quantised layer give floats, and do what follows it. Dynamic quantisation writes each layer so:
//!
//! ```text
//! bytes, scale, zero_point = DynamicQuantizeLinear(x)
//! y = Cast(MatMulInteger(bytes, weights, zero_point)) * (scale * weight_scales) + bias
//! ```
//!
//! The first node stays as it is, so layers that read one tensor still share its bytes. The layers of the
//! [QDQ form](super::qdq) also take on their sums and activations here.

use kernlet::ops::{Activation, BinaryOp};

use super::pattern::either_way;
use crate::ElementType::F32;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::elementwise::Unary;
use crate::ops::glue::Cast;
use crate::ops::quantized::{DynamicQuantize, Form, Layer};

pub(super) fn apply(graph: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        [scales, addition, activation].into_iter().find_map(|fuse| fuse(graph, id));
    }
    Ok(())
}

/// A layer with constant weights and one reader, whose result is not quantised or activated.
struct Open<'g> {
    id: NodeId,
    node: &'g Node,
    /// The shape of a list with a value for each output channel, with as many axes as the result is sure to have.
    channels: Vec<usize>,
}

impl<'g> Open<'g> {
    fn giving(graph: &'g Graph, value: ValueId) -> Option<Self> {
        let (id, node) =
            graph.sole_producer(value).filter(|(_, node)| node.input(Layer::OUTPUT).is_none())?;
        let layer = node.op::<Layer>().filter(|layer| layer.activation == Activation::none())?;
        let channels = match (&layer.form, graph.constant(node.input(Layer::WEIGHTS)?)?.shape()) {
            (Form::Conv(_), &[outputs, _, ref window @ ..]) => {
                [1, outputs].into_iter().chain(window.iter().map(|_| 1)).collect()
            }
            (Form::Gemm { transposes: [_, true], .. }, &[outputs, _]) | (_, &[_, outputs]) => vec![outputs],
            _ => return None,
        };
        Some(Self { id, node, channels })
    }

    fn giving_floats(graph: &'g Graph, value: ValueId) -> Option<Self> {
        Self::giving(graph, value).filter(|layer| layer.has(Layer::WEIGHTS + 1))
    }

    fn has(&self, operand: usize) -> bool {
        self.node.input(operand).is_some()
    }

    /// The numbers of `value`, if they are finite constants that vary only from one output channel to the next.
    fn per_channel(&self, graph: &Graph, value: ValueId) -> Option<Vec<f32>> {
        let list =
            graph.constant(value).filter(|list| list.ty() == F32 && list.rank() <= self.channels.len())?;
        let mut lengths = list.shape().iter().rev().zip(self.channels.iter().rev());
        lengths.all(|(&len, &expected)| len == 1 || len == expected).then_some(())?;
        list.to_floats().ok().filter(|numbers| numbers.iter().all(|number| number.is_finite()))
    }
}

fn scales(graph: &mut Graph, id: NodeId) -> Option<()> {
    let factors = graph.node(id)?.as_binary(BinaryOp::Mul)?;
    let (layer, cast, [input_scale, weight_scales]) = either_way(factors, |sums, scales| {
        let (cast, node) = graph.sole_producer(sums)?;
        node.op::<Cast>().filter(|cast| cast.0 == F32)?;
        let layer = Open::giving(graph, node.input(0)?).filter(|layer| !layer.has(Layer::WEIGHTS + 1))?;
        let (_, source) = graph.producer(layer.node.input(Layer::INPUT)?)?;
        let input_scale = source.op::<DynamicQuantize>().and(*source.outputs.get(1)?)?;
        let pair = graph.binary(scales, BinaryOp::Mul)?;
        let weight_scales = either_way(pair, |own, other| (own == input_scale).then_some(other))?;
        let are_usable = layer.per_channel(graph, weight_scales)?.iter().all(|&scale| scale >= 0.0);
        are_usable.then_some((layer.id, cast, [input_scale, weight_scales]))
    })?;
    graph.edit(layer, |node| {
        node.set_input(Layer::INPUT + 1, Some(input_scale));
        node.set_input(Layer::WEIGHTS + 1, Some(weight_scales));
    });
    graph.absorb(cast, id, |_| ());
    graph.absorb(layer, id, |_| ());
    Some(())
}

fn addition(graph: &mut Graph, id: NodeId) -> Option<()> {
    let terms = graph.node(id)?.as_binary(BinaryOp::Add)?;
    let (layer, place, addend) = either_way(terms, |y, addend| {
        let layer = Open::giving_floats(graph, y)?;
        let is_bias = !layer.has(Layer::BIAS) && layer.per_channel(graph, addend).is_some();
        let place = if is_bias { Layer::BIAS } else { Layer::RESIDUAL };
        (!layer.has(place)).then_some((layer.id, place, addend))
    })?;
    graph.absorb(layer, id, |node| node.set_input(place, Some(addend)));
    Some(())
}

fn activation(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let activation = node.op::<Unary>()?.activation()?;
    let layer = Open::giving_floats(graph, node.input(0)?)?.id;
    graph.absorb(layer, id, |node| {
        node.op_mut::<Layer>().expect("the node is a layer").activation = activation
    });
    Some(())
}
