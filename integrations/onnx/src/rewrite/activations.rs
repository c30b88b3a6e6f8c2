//! Activations that an exporter has spelled out become one node each.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use kernlet::ops::{BinaryOp, UnaryOp};

use super::expansion::{Expansion, Polynomial};
use super::pattern::either_way;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, ValueId};
use crate::ops::elementwise::{Binary, Unary};

const X: Polynomial = times_x(1.0);
const HARD_SIGMOID: UnaryOp = UnaryOp::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 };
const TANH_SLOPE: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// An activation that is `x * (offset + scale * gate(argument))`.
struct Gated {
    activation: (&'static str, UnaryOp),
    offset_and_scale: [f32; 2],
    gate: UnaryOp,
    argument: Polynomial,
}

const GATED: [Gated; 7] = {
    const fn gated(
        activation: (&'static str, UnaryOp),
        offset_and_scale: [f32; 2],
        gate: UnaryOp,
        argument: Polynomial,
    ) -> Gated {
        Gated { activation, offset_and_scale, gate, argument }
    }
    let (hard_swish, cubic) = (("HardSwish", UnaryOp::HardSwish), 0.044715 * TANH_SLOPE);
    [
        gated(("Swish", UnaryOp::Swish), [0.0, 1.0], UnaryOp::Sigmoid, X),
        gated(("Mish", UnaryOp::Mish), [0.0, 1.0], Expansion::TANH_OF_SOFTPLUS, X),
        gated(("Gelu", UnaryOp::Gelu), [0.5, 0.5], UnaryOp::Erf, times_x(FRAC_1_SQRT_2)),
        gated(("Gelu", UnaryOp::GeluTanh), [0.5, 0.5], UnaryOp::Tanh, [0.0, TANH_SLOPE, 0.0, cubic]),
        gated(hard_swish, [0.0, 1.0], HARD_SIGMOID, X),
        gated(hard_swish, [0.0, 1.0 / 6.0], UnaryOp::Clamp { min: 0.0, max: 6.0 }, [3.0, 1.0, 0.0, 0.0]),
        gated(hard_swish, [0.0, 1.0], UnaryOp::Clamp { min: 0.0, max: 1.0 }, [0.5, 1.0 / 6.0, 0.0, 0.0]),
    ]
};

const fn times_x(factor: f32) -> Polynomial {
    [0.0, factor, 0.0, 0.0]
}

/// A function of `x`, whose constants have at most `rank` axes.
struct Found {
    activation: (&'static str, UnaryOp),
    x: ValueId,
    rank: usize,
}

pub(super) fn apply(graph: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    let mut ranks: Vec<_> =
        (0..graph.value_count()).map(|id| graph.constant(ValueId(id)).map_or(0, |c| c.rank())).collect();
    for id in graph.node_ids() {
        let Some((node, y)) = graph.node(id).and_then(|node| Some((node, node.output()?))) else { continue };
        ranks[y.0] = least_rank(node, &ranks);
        let found = gated(graph, node).or_else(|| hard_sigmoid(graph, node)).or_else(|| rsqrt(graph, node));
        // A constant with more axes than `x` would add them to the result.
        if let Some(Found { activation: (kind, op), x, .. }) = found.filter(|f| f.rank <= ranks[f.x.0]) {
            graph.replace(id, kind, Unary(op), &[Some(x)]);
        }
    }
    Ok(())
}

/// The number of axes that the node's result is sure to have, given those of the values before it.
fn least_rank(node: &Node, ranks: &[usize]) -> usize {
    let of = |input: &Option<ValueId>| input.map_or(0, |input| ranks[input.0]);
    let first = node.inputs.first().map_or(0, of);
    match node.kind {
        "Conv" | "ConvTranspose" => node.inputs.get(1).map_or(0, of).max(3),
        "BatchNormalization" | "InstanceNormalization" | "LayerNormalization" | "Concat" => first.max(1),
        "Gemm" => 2,
        _ if node.op::<Binary>().is_some() => node.inputs.iter().map(of).max().unwrap_or(0),
        _ if node.op::<Unary>().is_some() => first,
        _ => 0,
    }
}

fn gated(graph: &Graph, node: &Node) -> Option<Found> {
    node.op::<Binary>()?;
    let mut expansion = Expansion::new(graph, None);
    let [plain, with_gate] = expansion.of_node(node)?;
    let (gate, argument) = expansion.gate?;
    let is_gate = |known| match (known, gate) {
        (HARD_SIGMOID, UnaryOp::HardSigmoid { alpha, beta }) => {
            expansion.agree(&[alpha, beta], &[1.0 / 6.0, 0.5])
        }
        _ => known == gate,
    };
    let known = GATED.iter().find(|known| {
        let [offset, scale] = known.offset_and_scale.map(times_x);
        let pairs = [(plain, offset), (with_gate, scale), (argument, known.argument)];
        is_gate(known.gate) && pairs.iter().all(|(found, known)| expansion.agree(found, known))
    })?;
    Some(Found { activation: known.activation, x: expansion.x?, rank: expansion.rank })
}

/// `clip(x + 3, 0, 6) / 6`.
fn hard_sigmoid(graph: &Graph, node: &Node) -> Option<Found> {
    let operands = node.as_binary(BinaryOp::Div).or_else(|| node.as_binary(BinaryOp::Mul))?;
    let sum = either_way(operands, |clipped, _| graph.unary(clipped, UnaryOp::Clamp { min: 0.0, max: 6.0 }))?;
    let x = either_way(graph.binary(sum, BinaryOp::Add)?, |x, three| graph.scalar(three).map(|_| x))?;
    let mut expansion = Expansion::new(graph, Some(x));
    let terms = expansion.of_node(node)?;
    let is_known = expansion
        .agree(terms.as_flattened(), [[0.0; 4], [1.0 / 6.0, 0.0, 0.0, 0.0]].as_flattened())
        && expansion.agree(&expansion.gate?.1, &[3.0, 1.0, 0.0, 0.0]);
    is_known.then_some(Found { activation: ("HardSigmoid", HARD_SIGMOID), x, rank: expansion.rank })
}

/// `1 / sqrt(x)`.
fn rsqrt(graph: &Graph, node: &Node) -> Option<Found> {
    let (root, rank) = match node.as_binary(BinaryOp::Div) {
        Some([one, root]) if graph.scalar(one) == Some(1.0) => (root, graph.constant(one)?.rank()),
        _ => (node.op::<Unary>().filter(|unary| unary.0 == UnaryOp::Reciprocal).and(node.input(0))?, 0),
    };
    graph.sole_producer(root)?;
    Some(Found { activation: ("Rsqrt", UnaryOp::Rsqrt), x: graph.unary(root, UnaryOp::Sqrt)?, rank })
}
