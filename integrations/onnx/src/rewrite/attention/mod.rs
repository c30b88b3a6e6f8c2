//! Attention that an exporter has spelled out: two products with a softmax between them.
//!
//! The fused form never stores the scores. It takes the keys as the product did, transposed, since undoing that
//! is a view however it was written.

mod fused;

use kernlet::ops::BinaryOp;

use self::fused::{SpelledAttention, Step};
use super::pattern::either_way;
use super::shortcut::fuse;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::transformer::Softmax;

/// The most nodes between the first product and the softmax.
const MOST_STEPS: usize = 6;

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        if let Some((attention, inputs)) = recognize(graph, id) {
            fuse(graph, env, id, ("Attention", attention), &inputs)?;
        }
    }
    Ok(())
}

/// The way from the queries and the keys to some scores.
struct Path {
    factors: [ValueId; 2],
    steps: Vec<Step<ValueId>>,
}

fn recognize(graph: &Graph, id: NodeId) -> Option<(SpelledAttention, Vec<Option<ValueId>>)> {
    let [mut weights, values] = factors(graph, graph.node(id)?)?;
    let mut casts = Vec::new();
    for _ in 0..MOST_STEPS {
        match graph.cast(weights) {
            Some((uncast, ty)) => {
                casts.insert(0, Step::Cast(ty));
                weights = uncast;
            }
            None => weights = unguarded(graph, weights).unwrap_or(weights),
        }
    }
    let (_, softmax) = graph.producer(weights)?;
    let axis = softmax.op::<Softmax>().filter(|softmax| !softmax.is_log)?.axis;
    let Path { factors: [queries, keys], steps } = trace(graph, softmax.input(0)?, MOST_STEPS)?;

    let mut inputs = vec![Some(queries), Some(keys), Some(values)];
    let mut add_input = |value| {
        inputs.push(Some(value));
        inputs.len() - 1
    };
    let steps = steps.into_iter().chain(casts).map(|step| step.map(&mut add_input)).collect();
    Some((SpelledAttention { steps, axis }, inputs))
}

/// The operands of a `MatMul`. One with constant weights is better off packed.
fn factors(graph: &Graph, node: &Node) -> Option<[ValueId; 2]> {
    let (a, b) = (node.input(0)?, node.input(1)?);
    (node.kind == "MatMul" && node.inputs.len() == 2 && graph.constant(b).is_none()).then_some([a, b])
}

/// The weights in `Where(IsNaN(weights), 0, weights)`, which gives zeros to a query that sees no key.
fn unguarded(graph: &Graph, guarded: ValueId) -> Option<ValueId> {
    let (_, choice) = graph.producer(guarded).filter(|(_, node)| node.kind == "Where")?;
    let (_, test) = graph.producer(choice.input(0)?).filter(|(_, node)| node.kind == "IsNaN")?;
    let zero = choice.input(1).filter(|&zero| graph.scalar(zero) == Some(0.0))?;
    choice.input(2).filter(|&weights| {
        test.input(0) == Some(weights) && graph.constant(zero).is_some_and(|zero| zero.rank() <= 2)
    })
}

/// Follows `scores` back to a product, through at most `steps` nodes.
fn trace(graph: &Graph, scores: ValueId, steps: usize) -> Option<Path> {
    let (_, node) = graph.sole_producer(scores)?;
    if let Some(factors) = factors(graph, node) {
        let mut path = Path { factors, steps: Vec::new() };
        for factor in &mut path.factors {
            if let Some((unscaled, step)) = split_scale(graph, *factor) {
                *factor = unscaled;
                path.steps.push(step);
            }
        }
        return Some(path);
    }
    let through = |earlier, step| {
        let mut path = trace(graph, earlier, steps.checked_sub(1)?)?;
        path.steps.push(step);
        Some(path)
    };
    if let Some(terms) = node.as_binary(BinaryOp::Add) {
        either_way(terms, |earlier, mask| through(earlier, Step::Add(mask)))
    } else if let Some(factors) = node.as_binary(BinaryOp::Mul) {
        either_way(factors, |earlier, factor| through(earlier, Step::Multiply(factor)))
    } else if let Some([earlier, divisor]) = node.as_binary(BinaryOp::Div) {
        through(earlier, Step::Divide(divisor))
    } else if let Some((earlier, ty)) = graph.cast(scores) {
        through(earlier, Step::Cast(ty))
    } else if node.kind == "Reshape" {
        through(node.input(0)?, Step::Reshape(node.input(1)?))
    } else if node.kind == "Where" {
        let (condition, if_true, if_false) = (node.input(0)?, node.input(1)?, node.input(2)?);
        through(if_true, Step::Fill { condition, seen_if: true, number: if_false })
            .or_else(|| through(if_false, Step::Fill { condition, seen_if: false, number: if_true }))
    } else {
        None
    }
}

/// Takes a scale off the queries or the keys. It is a constant, or a root that the graph computes from a width.
fn split_scale(graph: &Graph, scaled: ValueId) -> Option<(ValueId, Step<ValueId>)> {
    let (_, node) = graph.sole_producer(scaled)?;
    let is_scale = |scale| {
        let uncast = graph.cast(scale).map_or(scale, |(uncast, _)| uncast);
        graph.scalar(scale).is_some() || is_root_of_length(graph, uncast)
    };
    match node.as_binary(BinaryOp::Div) {
        Some([x, divisor]) => is_scale(divisor).then_some((x, Step::Divide(divisor))),
        None => either_way(node.as_binary(BinaryOp::Mul)?, |x, factor| {
            is_scale(factor).then_some((x, Step::Multiply(factor)))
        }),
    }
}

/// Whether a short chain of arithmetic leads from a `Shape` to `value`. It is a guess, which the run checks.
fn is_root_of_length(graph: &Graph, value: ValueId) -> bool {
    let producer = |value| graph.producer(value).map(|(_, node)| node);
    let earlier = |node: &&Node| node.inputs.iter().take(2).flatten().find_map(|&input| producer(input));
    let is_glue = |node: &&Node| {
        matches!(node.kind, "Sqrt" | "Pow" | "Div" | "Reciprocal" | "Cast" | "Slice" | "Gather" | "Shape")
    };
    std::iter::successors(producer(value), earlier)
        .take(10)
        .take_while(is_glue)
        .any(|node| node.kind == "Shape")
}
