//! Giving a convolution the work of the nodes around it.

mod activation;
mod gate;
mod handed_on;
mod input_activation;
mod padding;
mod pointwise;
mod residual;
mod scaling;
mod upsampling;

use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::operator::Operands;
use crate::ops::spatial::Conv;

/// Batch norm has the most operands of the nodes that a layer takes.
const MOST_OPERANDS: usize = 5;

/// Changes the graph if the node is the last of its pattern, and gives none otherwise.
type Rule = fn(&mut Graph, &mut Env<'_>, NodeId) -> Option<()>;

/// A layer takes the nodes after it in whatever order they come, so those rules share a pass. Only what they
/// leave goes to the next layer. The first pass reaches each layer before it has taken anything.
const PASSES: [&[Rule]; 2] = [
    &[
        padding::fold,
        pointwise::merge,
        pointwise::pool_first,
        scaling::fold,
        residual::fuse,
        activation::fuse,
        gate::fold,
    ],
    &[handed_on::fold, input_activation::fuse, upsampling::fuse],
];

pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for rules in PASSES {
        for id in graph.node_ids() {
            for rule in rules {
                rule(graph, env, id);
            }
        }
    }
    Ok(())
}

/// A convolution in the graph.
#[derive(Clone, Copy)]
struct Layer<'a> {
    id: NodeId,
    node: &'a Node,
    conv: &'a Conv,
}

impl<'a> Layer<'a> {
    fn at(graph: &'a Graph, id: NodeId) -> Option<Self> {
        let node = graph.node(id)?;
        Some(Self { id, node, conv: node.op()? })
    }

    /// The layer that computes `value` for one reader alone.
    fn behind(graph: &'a Graph, value: ValueId) -> Option<Self> {
        Self::at(graph, graph.sole_producer(value)?.0)
    }

    /// The rank of its tensors, and its numbers of input and of output channels, if its weights are constant.
    fn rank_and_channels(self, graph: &Graph) -> Option<(usize, [usize; 2])> {
        let weights = graph.constant(self.node.input(Conv::WEIGHTS)?)?;
        Some((weights.rank(), self.conv.channels(weights.shape()).ok()?))
    }

    fn has_residual(self) -> bool {
        self.node.input(Conv::RESIDUAL).is_some()
    }
}

/// The settings of a node that is known to be a convolution.
fn settings(node: &mut Node) -> &mut Conv {
    node.op_mut().expect("the node is a convolution")
}

/// The operands of `node` without the first, if they are all constant.
fn constant_parameters(graph: &Graph, node: &Node) -> Option<Operands> {
    let constant = |(index, input): (usize, &Option<ValueId>)| match *input {
        Some(input) if index > 0 => graph.constant(input).cloned().map(Some),
        _ => Some(None),
    };
    node.inputs.iter().take(MOST_OPERANDS).enumerate().map(constant).collect::<Option<_>>().map(Operands)
}
