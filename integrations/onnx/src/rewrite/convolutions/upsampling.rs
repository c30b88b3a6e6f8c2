//! A sum with a map that nearest-neighbour resizing has enlarged reads the small map instead.

use kernlet::ops::BinaryOp;

use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::spatial::{Resize, UpsampledSum};
use crate::rewrite::pattern::either_way;

pub(super) fn fuse(graph: &mut Graph, _: &mut Env<'_>, id: NodeId) -> Option<()> {
    let (resize, inputs) = either_way(graph.node(id)?.as_binary(BinaryOp::Add)?, |fine, resized| {
        let (_, node) = graph.sole_producer(resized)?;
        let resize = node.op::<Resize>().filter(|resize| resize.repeats_inputs())?;
        let mut inputs: Vec<_> = (0..UpsampledSum::FINE).map(|index| node.input(index)).collect();
        match graph.sole_producer(fine).and_then(|(_, node)| node.as_binary(BinaryOp::Mul)) {
            Some(factors) => inputs.extend(factors.map(Some)),
            None => inputs.push(Some(fine)),
        }
        Some((resize.clone(), inputs))
    })?;
    graph.replace(id, "UpsampledSum", UpsampledSum(resize), &inputs);
    Some(())
}
