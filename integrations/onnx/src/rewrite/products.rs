//! Letting a product with constant weights do what follows it: a bias, a scale, an activation and a residual.

use kernlet::ops::BinaryOp;

use super::pattern::either_way;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::elementwise::Unary;
use crate::ops::transformer::Product;
use crate::value::Value;
use crate::{ElementType, Result};

pub(super) fn apply(graph: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        [addition, scale, gains, activation].into_iter().find_map(|fuse| fuse(graph, id));
    }
    Ok(())
}

/// A product with a constant matrix, which has one reader and no residual yet.
struct Layer<'g> {
    id: NodeId,
    node: &'g Node,
    product: &'g Product,
    weights: &'g Value,
}

impl<'g> Layer<'g> {
    fn giving(graph: &'g Graph, value: ValueId) -> Option<Self> {
        let (id, node) =
            graph.sole_producer(value).filter(|(_, node)| node.input(Product::RESIDUAL).is_none())?;
        let weights = graph.constant(node.input(1)?).filter(|weights| Product::can_pack(weights))?;
        Some(Self { id, node, product: node.op()?, weights })
    }

    /// Whether a factor can go into the weights. Those of a half type would be rounded again, or grow.
    fn is_scalable(&self) -> bool {
        self.product.activation.is_none() && self.weights.ty() == ElementType::F32
    }
}

fn product(node: &mut Node) -> &mut Product {
    node.op_mut().expect("the node is a layer")
}

fn addition(graph: &mut Graph, id: NodeId) -> Option<()> {
    let terms = graph.node(id)?.as_binary(BinaryOp::Add)?;
    let (layer, addend) = either_way(terms, |y, addend| Some((Layer::giving(graph, y)?, addend)))?;
    let is_bare = [Product::BIAS, Product::GAINS].iter().all(|&index| layer.node.input(index).is_none());
    let is_bias = is_bare && layer.product.activation.is_none() && graph.constant(addend).is_some();
    graph.absorb(layer.id, id, |node| {
        node.set_input(if is_bias { Product::BIAS } else { Product::RESIDUAL }, Some(addend));
        if is_bias {
            product(node).bias_scale = 1.0;
        }
    });
    Some(())
}

fn scale(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    // A layer's result has an axis.
    let number = |value| graph.constant(value).filter(|number| number.rank() <= 1).and(graph.scalar(value));
    let (y, factor) = match node.as_binary(BinaryOp::Div) {
        Some([y, divisor]) => (y, number(divisor)?.recip()),
        None => either_way(node.as_binary(BinaryOp::Mul)?, |y, factor| Some((y, number(factor)?)))?,
    };
    let layer = Layer::giving(graph, y).filter(Layer::is_scalable)?;
    let scales = [layer.product.scale, layer.product.bias_scale].map(|scale| scale * factor);
    scales.iter().all(|scale| scale.is_normal()).then_some(layer.id).map(|layer| {
        graph.absorb(layer, id, |node| {
            let product = product(node);
            [product.scale, product.bias_scale] = scales;
        })
    })
}

/// A factor for each output feature, such as ConvNeXt's layer scale.
fn gains(graph: &mut Graph, id: NodeId) -> Option<()> {
    let factors = graph.node(id)?.as_binary(BinaryOp::Mul)?;
    let (layer, gains) = either_way(factors, |y, gains| Some((Layer::giving(graph, y)?, gains)))?;
    let outputs = layer.product.outputs(layer.weights);
    let is_row = |value| {
        graph.constant(value).is_some_and(|row| row.shape() == [outputs] && row.ty() == ElementType::F32)
    };
    let fits = is_row(gains) && layer.node.input(Product::BIAS).is_none_or(is_row);
    (fits && layer.is_scalable() && layer.node.input(Product::GAINS).is_none())
        .then_some(layer.id)
        .map(|layer| graph.absorb(layer, id, |node| node.set_input(Product::GAINS, Some(gains))))
}

/// The activation may also follow a `Reshape`, as it does where a `Gemm` is given a batch of matrices.
fn activation(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let (unary, x) = (*node.op::<Unary>().filter(|unary| unary.activation().is_some())?, node.input(0)?);
    let reshape = graph.sole_producer(x).filter(|(_, node)| node.kind == "Reshape");
    let y = reshape.map_or(Some(x), |(_, reshape)| reshape.input(0))?;
    let layer = Layer::giving(graph, y).filter(|layer| layer.product.activation.is_none())?.id;
    let producer = reshape.map_or(layer, |(reshape, _)| reshape);
    graph.edit(layer, |node| product(node).activation = Some(unary));
    graph.absorb(producer, id, |_| ());
    Some(())
}
