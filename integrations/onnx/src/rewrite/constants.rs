//! Running the nodes whose inputs are all constant, once.

use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::operator::{Operands, Results};
use crate::value::{Pool, Value};

/// The bytes that folding may read and write, beside a multiple of the model's own constants. A short file
/// could otherwise ask for any amount of work and memory.
const ALLOWANCE: usize = 64 << 20;

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    let constants = (0..graph.value_count()).filter_map(|id| graph.constant(ValueId(id)));
    let mut budget = constants.map(Value::bytes).sum::<usize>().saturating_mul(8).saturating_add(ALLOWANCE);
    for id in graph.node_ids() {
        if let Some(results) = evaluate(graph, env, id, &mut budget) {
            graph.fold(id, results);
        }
    }
    Ok(())
}

/// A node that fails is left for the run, which may never reach it, and otherwise reports it.
fn evaluate(graph: &Graph, env: &mut Env<'_>, id: NodeId, budget: &mut usize) -> Option<Results> {
    let node = graph.node(id).filter(|node| node.operator.folds())?;
    let constant =
        |input: &Option<ValueId>| input.map_or(Some(None), |input| graph.constant(input).cloned().map(Some));
    let mut operands = Operands(node.inputs.iter().map(constant).collect::<Option<_>>()?);
    *budget = budget.checked_sub(bytes(operands.0.iter().flatten()))?;
    let pool = Pool::counting(env.pool.room().min(*budget));
    let results = node.operator.run(&mut Env::new(env.cx, &pool), &mut operands).ok()?;
    *budget -= pool.bytes();
    (results.len() >= node.outputs.len() && env.pool.charge(pool.bytes()).is_ok()).then_some(results)
}

fn bytes<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    values.map(Value::bytes).fold(0, usize::saturating_add)
}
