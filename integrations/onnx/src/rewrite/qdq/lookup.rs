//! Elementwise nodes from one tensor of bytes to another, such as a quantised swish, become a table.
//!
//! The nodes themselves fill it, by running on all 256 bytes, so the results stay exactly as they were.

use std::collections::HashMap;

use crate::ElementType;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::operator::Operands;
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::quantized::{Arithmetic, Dequantize, Lookup, Quantize};
use crate::value::{Pool, Value};

/// A value as a function of a tensor of bytes.
#[derive(Clone)]
struct Function {
    argument: (ValueId, ElementType),
    results: Value,
}

type Functions = HashMap<ValueId, Function>;

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) {
    let (pool, mut functions) = (Pool::counting(env.pool.room().min(env.allowance)), Functions::new());
    for id in graph.node_ids() {
        let Some(node) = graph.node(id) else { continue };
        let function = tabulate(graph, &mut Env::new(env.cx, &pool), node, &functions);
        if let Some((output, function)) = node.output().zip(function) {
            replace(graph, id, &function);
            functions.insert(output, function);
        }
    }
    env.spend(pool.bytes());
}

/// Whether each operand of an elementwise `node` is followed by its scale and zero point. None for other nodes.
fn reads_bytes(node: &Node) -> Option<bool> {
    let kind = node.kind.strip_prefix("com.microsoft.");
    let is_qlinear = matches!(kind, Some("QLinearLeakyRelu" | "QLinearSigmoid"));
    let reads_bytes = is_qlinear || node.op::<Dequantize>().is_some() || node.op::<Arithmetic>().is_some();
    let reads_floats =
        node.op::<Unary>().is_some() || node.op::<Binary>().is_some() || node.op::<Quantize>().is_some();
    (reads_bytes || reads_floats).then_some(reads_bytes)
}

fn tabulate(graph: &Graph, env: &mut Env<'_>, node: &Node, functions: &Functions) -> Option<Function> {
    let (reads_bytes, mut argument, mut operands) = (reads_bytes(node)?, None, Operands::default());
    for (index, &input) in node.inputs.iter().enumerate() {
        let is_data = index == 0 || node.op::<Binary>().is_some() || reads_bytes && index == 3;
        let operand = match input.map(|input| (input, graph.constant(input))) {
            None => None,
            // Data with axes could add some to the result.
            Some((_, Some(constant))) if constant.len() != 1 || is_data && constant.rank() > 0 => {
                return None;
            }
            Some((_, Some(constant))) => Some(constant.clone()),
            Some((input, None)) => {
                let function = functions.get(&input).cloned().or_else(|| {
                    let ty = graph.constant(node.input(index + 2).filter(|_| reads_bytes)?)?.ty();
                    Some(Function { argument: (input, ty), results: Lookup::arguments(env, ty).ok()? })
                })?;
                (is_data && *argument.get_or_insert(function.argument) == function.argument).then_some(())?;
                Some(function.results)
            }
        };
        operands.0.push(operand);
    }
    Some(Function { argument: argument?, results: node.operator.run(env, &mut operands).ok()?.pop()? })
}

/// A sum is as fast as a table, and so is quantising floats that are computed anyway.
fn replace(graph: &mut Graph, id: NodeId, function: &Function) -> Option<()> {
    let adds = |node: &Node| matches!(node.op(), Some(Arithmetic { multiplies: false, .. }));
    let node = graph.node(id).filter(|node| !adds(node) && function.results.ty().is_byte())?;
    (node.op::<Quantize>().is_none() || graph.uses(node.input(0)?) == 1).then_some(())?;
    let (argument, ty) = function.argument;
    graph.replace(id, "Lookup", Lookup::new(ty, &function.results).ok()?, &[Some(argument)]);
    Some(())
}
