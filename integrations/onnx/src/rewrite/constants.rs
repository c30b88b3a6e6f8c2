//! Running the nodes whose inputs are all constant, once.

use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::operator::{Operands, Results};
use crate::value::{Pool, Value};

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        fold(graph, env, id);
    }
    Ok(())
}

pub(super) fn fold(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) {
    if let Some(results) = evaluate(graph, env, id) {
        graph.fold(id, results);
    }
}

/// A node that fails is left for the run, which may never reach it, and otherwise reports it.
fn evaluate(graph: &Graph, env: &mut Env<'_>, id: NodeId) -> Option<Results> {
    let node = graph.node(id).filter(|node| node.operator.folds())?;
    let constant =
        |input: &Option<ValueId>| input.map_or(Some(None), |input| graph.constant(input).cloned().map(Some));
    let mut operands = Operands(node.inputs.iter().map(constant).collect::<Option<_>>()?);
    env.spend(bytes(operands.0.iter().flatten())).then_some(())?;
    let pool = Pool::counting(env.pool.room().min(env.allowance));
    let results = node.operator.run(&mut Env::new(env.cx, &pool), &mut operands).ok()?;
    env.spend(pool.bytes());
    // A view that repeats its elements is free, but a layer that packs it writes them all.
    let is_usable =
        results.len() >= node.outputs.len() && bytes(results.iter()) <= env.allowance + pool.bytes();
    (is_usable && env.pool.charge(pool.bytes()).is_ok()).then_some(results)
}

fn bytes<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    values.map(Value::bytes).fold(0, usize::saturating_add)
}
