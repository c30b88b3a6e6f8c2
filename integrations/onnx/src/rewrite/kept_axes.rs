//! A `Reshape` that keeps some axes needs no shape from the run, since a length of 0 says "as it is".
//!
//! Exporters spell `x.view(x.size(0), x.size(1), 12, 32)` out in seven nodes, for each head of each layer. On
//! short inputs those take a good share of the time.

use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::glue::{Reshape, Shape};
use crate::value::MAX_RANK;
use crate::{ElementType, Result};

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        if let Some((x, lengths)) = constant_lengths(graph, id) {
            let lengths = graph.add_constant(env.tensor(&[lengths.len()], &lengths)?);
            graph.replace(id, "Reshape", Reshape { zero_copies: true }, &[Some(x), Some(lengths)]);
        }
    }
    Ok(())
}

/// The input of the node at `id`, and the lengths that it is given, with 0 for each that it keeps.
fn constant_lengths(graph: &Graph, id: NodeId) -> Option<(ValueId, Vec<i64>)> {
    let node = graph.node(id)?;
    let (reshape, x) = (node.op::<Reshape>()?, node.input(0)?);
    let (_, list) = graph.producer(node.input(1)?).filter(|(_, list)| list.kind == "Concat")?;
    let mut lengths = Vec::new();
    for &part in &list.inputs {
        match integers(graph, part?, 1) {
            Some(part) if reshape.zero_copies || !part.contains(&0) => lengths.extend(part),
            _ if axis_measured(graph, part?, x)? == lengths.len() as i64 => lengths.push(0),
            _ => return None,
        }
        (lengths.len() <= MAX_RANK).then_some(())?;
    }
    Some((x, lengths))
}

/// The axis of `x` whose length is the only element of `list`.
fn axis_measured(graph: &Graph, list: ValueId, x: ValueId) -> Option<i64> {
    let from = |value, kind| graph.producer(value).map(|(_, node)| node).filter(|node| node.kind == kind);
    let bounds = |value| {
        from(value, "Shape").filter(|node| node.input(0) == Some(x))?.op::<Shape>().map(|shape| shape.bounds)
    };
    let only = |value, rank| integers(graph, value?, rank).filter(|list| list.len() == 1)?.pop();
    if let Some([start, end]) = bounds(list) {
        return (start.checked_add(1)? == end).then_some(start);
    }
    let (gather, rank) = match from(list, "Unsqueeze") {
        Some(unsqueeze) => (only(unsqueeze.input(1), 1).and(unsqueeze.input(0))?, 0),
        None => (list, 1),
    };
    let gather = from(gather, "Gather")?;
    only(gather.input(1), rank).filter(|_| gather.input(0).and_then(bounds) == Some(Shape::WHOLE))
}

/// The elements of `value`, if it is a few constant integers with so many axes.
fn integers(graph: &Graph, value: ValueId, rank: usize) -> Option<Vec<i64>> {
    let list = graph.constant(value).filter(|list| list.ty() == ElementType::I64 && list.rank() == rank)?;
    (list.len() <= MAX_RANK).then(|| list.to_integers().ok())?
}
