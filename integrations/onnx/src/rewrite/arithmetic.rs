//! Two passes of arithmetic become one: an operator and its activation, or a product and a sum.

use kernlet::ops::BinaryOp;

use super::pattern::either_way;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::{Binary, MulAdd, Unary};

pub(super) fn apply(graph: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        fuse_activation(graph, id).or_else(|| fuse_product(graph, id));
    }
    Ok(())
}

fn fuse_activation(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let activation = node.op::<Unary>()?.activation()?;
    let (producer, before) = graph.sole_producer(node.input(0)?)?;
    let op = before.op::<Binary>()?.op;
    before.as_binary(op)?;
    graph.absorb(producer, id, |node| node.operator = Box::new(Binary { op, activation }));
    Some(())
}

fn fuse_product(graph: &mut Graph, id: NodeId) -> Option<()> {
    let inputs = either_way(graph.node(id)?.as_binary(BinaryOp::Add)?, |product, c| {
        let [a, b] = graph.sole_producer(product)?.1.as_binary(BinaryOp::Mul)?;
        let (a, b) = if b == c { (b, a) } else { (a, b) };
        Some([Some(a), Some(b), (a != c).then_some(c)])
    })?;
    graph.replace(id, "MulAdd", MulAdd, &inputs);
    Some(())
}
