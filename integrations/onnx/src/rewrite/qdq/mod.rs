//! The QDQ form, in which float operators stand between `DequantizeLinear` and `QuantizeLinear` nodes.
//!
//! Those that kernlet has for bytes take over the nodes around them, and the rest run in floats as written. Every
//! rounding and saturation of the file is kept, since quantisers let a saturation stand for a ReLU or a clip.

mod arithmetic;
mod bias;
mod clamp;
mod encoding;
mod layer;
mod layout;
mod lookup;
mod moves;
mod output;
mod pool;
mod repeats;
mod residual;
mod zero_points;

use kernlet::ops::BinaryOp;

use super::constants;
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node};
use crate::ops::quantized::Dequantize;

/// Finds the operators that can read bytes. It comes before constant folding, which would make weights floats.
pub(super) fn begin(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    let dequantizes = |node: &Node| node.op::<Dequantize>().is_some();
    if !graph.node_ids().any(|id| graph.node(id).is_some_and(dequantizes)) {
        return Ok(());
    }
    for id in graph.node_ids() {
        if !graph.node(id).is_some_and(dequantizes) {
            constants::fold(graph, env, id);
        }
        zero_points::add(graph, env, id);
    }
    moves::apply(graph);
    repeats::apply(graph);
    for id in graph.node_ids() {
        layer::fuse(graph, env, id)
            .or_else(|| arithmetic::fuse(graph, id, BinaryOp::Add))
            .or_else(|| pool::fuse(graph, id));
    }
    Ok(())
}

/// Lets the layers write bytes, once they have taken on their biases, residuals and activations. Tables take
/// what is left between them.
pub(super) fn finish(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    for id in graph.node_ids() {
        for rule in [residual::fuse, output::fuse, clamp::fuse, layout::choose] {
            rule(graph, id);
        }
    }
    lookup::apply(graph, env);
    // Earlier, these would hide the pieces of activations and norms.
    for id in graph.node_ids() {
        arithmetic::fuse(graph, id, BinaryOp::Mul).or_else(|| pool::fuse_mean(graph, id));
    }
    Ok(())
}
