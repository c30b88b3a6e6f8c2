//! A convolution or a product of dequantised bytes and constant ones multiplies the bytes.

use super::bias;
use super::encoding::{Conversion, dequantizer};
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::glue::Transpose;
use crate::ops::quantized::{Dequantize, Form, Layer};
use crate::ops::spatial::Conv;
use crate::ops::transformer::Product;
use crate::value::{Value, to_axis};

/// Constant bytes, with one encoding or one for each output.
pub(super) struct Weights {
    operand: [Option<ValueId>; 3],
    pub outputs: usize,
    /// How many of them each output has.
    pub depth: usize,
    pub scales: Vec<f32>,
}

/// The layer gives floats, until it takes on a `QuantizeLinear`.
pub(super) fn fuse(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id).filter(|node| matches!(node.kind, "Conv" | "Gemm" | "MatMul"))?;
    let x = Conversion::giving(graph, node.input(0)?)?;
    let (kind, form, weights) = convolution(graph, node).or_else(|| product(graph, node))?;
    let bias = match node.input(2) {
        Some(bias) => Some(bias::operand(graph, env, bias, x.encoding.scale(), &weights)?),
        None => None,
    };
    let inputs = [&x.operand()[..], &weights.operand, &[None, None, bias]].concat();
    graph.replace(id, kind, Layer::new(form), &inputs);
    Some(())
}

fn convolution(graph: &Graph, node: &Node) -> Option<(&'static str, Form, Weights)> {
    let form = Form::Conv(Box::new(node.op::<Conv>()?.clone()));
    Some(("QLinearConv", form, Weights::giving(graph, node.input(1)?, &[3, 4], 0)?))
}

fn product(graph: &Graph, node: &Node) -> Option<(&'static str, Form, Weights)> {
    let product = node.op::<Product>().filter(|product| product.scale == 1.0 && product.bias_scale == 1.0)?;
    let (mut transposes, mut b) = (product.transposes.unwrap_or_default(), node.input(1)?);
    // PyTorch quantises a matrix with its outputs first, and then turns it.
    if let Some((_, turn)) =
        graph.producer(b).filter(|(_, node)| node.op().is_some_and(Transpose::turns_matrix))
    {
        (transposes[1], b) = (!transposes[1], turn.input(0)?);
    }
    let weights = Weights::giving(graph, b, &[2], if transposes[1] { 0 } else { 1 })?;
    Some(("QLinearMatMul", Form::Gemm { transposes, scale: 1.0 }, weights))
}

impl Weights {
    /// Those that are dequantised to `value`, if they have one of the `ranks` and their outputs along `axis`.
    fn giving(graph: &Graph, value: ValueId, ranks: &[usize], axis: usize) -> Option<Self> {
        let node = dequantizer(graph, value)?;
        let operand = [0, 1, 2].map(|index| node.input(index));
        let [bytes, scales, zero_points] = operand.map(|input| graph.constant(input?));
        let bytes = bytes.filter(|w| w.ty().is_byte() && ranks.contains(&w.rank()) && w.len() > 0)?;
        let (outputs, spread) = (bytes.shape()[axis], node.op::<Dequantize>()?.spread);
        let is_by_output = to_axis(spread.axis, bytes.rank()).is_ok_and(|own| own == axis);
        let fits = |list: &Value| list.len() == 1 || is_by_output && list.shape() == [outputs];
        let scales = scales.filter(|list| fits(list))?.to_floats().ok()?;
        let is_usable = scales.iter().all(|&scale| scale >= 0.0 && scale.is_finite())
            && (operand[2].is_none()
                || zero_points.is_some_and(|list| fits(list) && list.ty() == bytes.ty()));
        is_usable.then_some(Self { operand, outputs, depth: bytes.len() / outputs, scales })
    }
}
