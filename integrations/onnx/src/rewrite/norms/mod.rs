//! Normalisations that an exporter has spelled out.

mod group;
mod layer;

use kernlet::ops::BinaryOp;

use super::pattern::either_way;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, ValueId};

/// A pattern's end is optional, so the nodes are visited from the last, which finds the longest form.
pub(super) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids().rev() {
        layer::rewrite(graph, env, id)?;
        group::rewrite(graph, env, id)?;
    }
    Ok(())
}

/// Reads `y` as `normalized * scale + bias`. Either constant may be absent.
fn split_affine(graph: &Graph, y: ValueId) -> (ValueId, [Option<ValueId>; 2]) {
    let split = |y, op| {
        let with_constant = |x, constant| graph.constant(constant).map(|_| (x, Some(constant)));
        graph.binary(y, op).and_then(|operands| either_way(operands, with_constant)).unwrap_or((y, None))
    };
    let (scaled, bias) = split(y, BinaryOp::Add);
    let (normalized, scale) = split(scaled, BinaryOp::Mul);
    (normalized, [scale, bias])
}
