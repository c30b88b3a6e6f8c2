//! Batch norm, and arithmetic with a constant for each channel, after a convolution.
//!
//! Straight after the sums it goes into the weights. After a residual or an activation it is the layer's last
//! step.

use kernlet::ops::BinaryOp;

use super::{Layer, constant_parameters, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId};
use crate::ops::elementwise::Binary;
use crate::ops::spatial::{Affine, BatchNorm};
use crate::value::Value;

pub(super) fn fold(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let node = graph.node(id)?;
    let (layer, place) =
        [0, 1].into_iter().find_map(|place| Some((Layer::behind(graph, node.input(place)?)?, place)))?;
    let (rank, [_, channels]) = layer.rank_and_channels(graph)?;
    let next = match node.op::<BatchNorm>() {
        Some(norm) => {
            let mut parameters = constant_parameters(graph, node)?;
            let fits = parameters.0.iter().flatten().all(|list| list.len() == channels);
            (fits && can_afford(env, channels)).then(|| norm.affine(env, &mut parameters))?.ok()?
        }
        None => {
            let op = node.op::<Binary>()?.op;
            let constant = graph.constant(node.as_binary(op)?[1 - place])?;
            let fits = is_per_channel(constant, rank, channels);
            (fits && can_afford(env, channels))
                .then(|| arithmetic(env, op, constant.clone(), place == 1))??
        }
    };
    let in_weights = layer.conv.ends_with_sum() && !layer.has_residual();
    let earlier = if in_weights { &layer.conv.sum_map } else { &layer.conv.output_map };
    let map = next.after(env, earlier).ok().filter(Affine::is_finite)?;
    graph.absorb(layer.id, id, |node| match in_weights {
        true => settings(node).sum_map = Some(map),
        false => settings(node).output_map = Some(map),
    });
    Some(())
}

fn can_afford(env: &mut Env<'_>, channels: usize) -> bool {
    env.spend(channels * size_of::<f32>())
}

/// The map of `op` with a `constant`, which is the second operand unless it `comes_first`.
fn arithmetic(env: &mut Env<'_>, op: BinaryOp, constant: Value, comes_first: bool) -> Option<Affine> {
    match (op, comes_first) {
        (BinaryOp::Add | BinaryOp::Mul, _) | (BinaryOp::Sub | BinaryOp::Div, false) => {
            Affine::of_binary(env, op, constant).ok()
        }
        (BinaryOp::Sub, true) => {
            let negation = Affine::uniform(env, -1.0, 0.0).ok()?;
            Affine::of_binary(env, BinaryOp::Add, constant).ok()?.after(env, &Some(negation)).ok()
        }
        _ => None,
    }
}

/// Whether `constant` holds floats that vary only along the `channels` of a tensor of that `rank`.
fn is_per_channel(constant: &Value, rank: usize, channels: usize) -> bool {
    let mut lengths = constant.shape().iter().rev().zip((0..rank).rev());
    constant.ty().is_float()
        && constant.rank() <= rank
        && lengths.all(|(&len, axis)| len == 1 || [axis, len] == [1, channels])
}
