//! Putting a graph's nodes in an order in which they can run.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::proto::{GraphProto, NodeProto};
use crate::Result;
use crate::error::{ensure, error};

/// The nodes of `graph`, each after those that it reads. An order that is already right is kept.
pub(super) fn sorted(graph: &GraphProto) -> Result<Vec<&NodeProto>> {
    let nodes = &graph.node;
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for name in node.output.iter().filter(|name| !name.is_empty()) {
            ensure!(producers.insert(&**name, index).is_none(), Invalid, "{name:?} is computed twice");
        }
    }
    let (mut waits, mut readers) = (vec![0usize; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for_each_read(node, &mut |name| {
            if let Some(&producer) = producers.get(name) {
                waits[index] += 1;
                readers[producer].push(index);
            }
        });
    }
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|&index| waits[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(nodes.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(&nodes[index]);
        for &reader in &readers[index] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(Reverse(reader)));
        }
    }
    match waits.iter().position(|&count| count > 0) {
        Some(index) => {
            Err(error!(Invalid, "the graph has a cycle, at or before node {:?}", nodes[index].label()))
        }
        None => Ok(order),
    }
}

/// Visits the names that `node` and the graphs within it read of the graph around it.
fn for_each_read(node: &NodeProto, visit: &mut dyn FnMut(&str)) {
    node.input.iter().for_each(|name| visit(name));
    for graph in node.graphs() {
        let computed = graph.node.iter().flat_map(|node| &node.output);
        let own: HashSet<&str> =
            computed.chain(graph.initializer.iter().map(|tensor| &tensor.name)).map(|name| &**name).collect();
        let mut visit_outer = |name: &str| {
            if !own.contains(name) {
                visit(name);
            }
        };
        graph.node.iter().for_each(|node| for_each_read(node, &mut visit_outer));
        graph.output.iter().for_each(|output| visit_outer(&output.name));
    }
}

impl NodeProto {
    /// Its name, or else that of its first output.
    pub(super) fn label(&self) -> &str {
        self.output.first().filter(|_| self.name.is_empty()).unwrap_or(&self.name)
    }

    pub(super) fn graphs(&self) -> impl Iterator<Item = &GraphProto> {
        self.attribute.iter().filter_map(|attribute| attribute.g.as_deref())
    }
}
