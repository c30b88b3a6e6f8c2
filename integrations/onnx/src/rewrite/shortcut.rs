//! Fused operators that keep their pattern, for the operands that they cannot take.
//!
//! A rewrite knows neither shapes nor types. With the pattern at hand, it need be fast only for the usual ones.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::Identity;
use crate::plan::Plan;
use crate::value::Value;

/// No pattern is longer.
const MOST_NODES: usize = 32;

/// A faster way to the result of a pattern.
pub(super) trait Shortcut: Send + Sync + 'static {
    /// The result, or else none, with the operands left as they were.
    fn try_run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Option<Value>>;
}

struct Fused<S> {
    shortcut: S,
    pattern: Plan,
}

impl<S: Shortcut> Operator for Fused<S> {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        match self.shortcut.try_run(env, operands)? {
            Some(result) => one(result),
            None => {
                Ok(self.pattern.run(env, operands.0.drain(..).flatten().collect(), &mut [], None)?.into())
            }
        }
    }
}

/// Makes one node of those between `inputs` and `last`, unless something else reads a value within them.
pub(super) fn fuse(
    graph: &mut Graph,
    env: &mut Env<'_>,
    last: NodeId,
    (kind, shortcut): (&'static str, impl Shortcut),
    inputs: &[Option<ValueId>],
) -> Result<()> {
    let Some(members) = enclosed_nodes(graph, last, inputs) else { return Ok(()) };
    let (mut pattern, mut inner) = (Graph::default(), HashMap::new());
    for &input in inputs.iter().flatten() {
        let id = pattern.add_value();
        pattern.inputs.push(id);
        inner.insert(input, id);
    }
    let mut result = None;
    for id in members {
        // The husk that stays behind goes when `last` is replaced.
        let mut node = graph.edit(id, |node| Node {
            name: node.name.clone(),
            kind: node.kind,
            operator: mem::replace(&mut node.operator, Box::new(Identity)),
            inputs: node.inputs.clone(),
            outputs: node.outputs.clone(),
        });
        for value in node.inputs.iter_mut().chain(&mut node.outputs).flatten() {
            *value = *inner.entry(*value).or_insert_with(|| match graph.constant(*value) {
                Some(constant) => pattern.add_constant(constant.clone()),
                None => pattern.add_value(),
            });
        }
        result = node.output();
        pattern.push(node);
    }
    pattern.finish(result.into_iter().collect());
    let pattern = Plan::new(pattern, env, Vec::new())?;
    graph.replace(last, kind, Fused { shortcut, pattern }, inputs);
    Ok(())
}

/// The nodes that compute `last` from `inputs` and constants, if their results serve nothing else.
fn enclosed_nodes(graph: &Graph, last: NodeId, inputs: &[Option<ValueId>]) -> Option<BTreeSet<NodeId>> {
    let (mut members, mut pending) = (BTreeSet::from([last]), vec![graph.node(last)?]);
    let mut reads = HashMap::new();
    while let Some(node) = pending.pop() {
        if members.len() > MOST_NODES || node.outputs.len() != 1 {
            return None;
        }
        let is_within = |&value: &ValueId| !inputs.contains(&Some(value)) && graph.constant(value).is_none();
        for value in node.inputs.iter().flatten().copied().filter(is_within) {
            *reads.entry(value).or_insert(0) += 1;
            let (id, producer) = graph.producer(value)?;
            if members.insert(id) {
                pending.push(producer);
            }
        }
    }
    reads.into_iter().all(|(value, count)| graph.uses(value) == count).then_some(members)
}
