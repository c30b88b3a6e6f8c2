//! A layer's bias stays in integers if it has the scale of the sums, and is made floats otherwise.

use super::encoding::dequantizer;
use super::layer::Weights;
use crate::ElementType;
use crate::env::Env;
use crate::graph::{Graph, ValueId};
use crate::rewrite::constants;
use crate::value::Value;

/// Quantisers multiply the two scales in various precisions.
const SCALE_TOLERANCE: f32 = 2.0 * f32::EPSILON;
/// The most that a product of two bytes adds to a sum, after their zero points.
const LARGEST_PRODUCT: i64 = 255 * 255;

/// What a layer takes in place of `bias`, if that is a constant with one value or one for each output.
pub(super) fn operand(
    graph: &mut Graph,
    env: &mut Env<'_>,
    bias: ValueId,
    input_scale: f32,
    weights: &Weights,
) -> Option<ValueId> {
    if let Some(integers) = integers(graph, bias, input_scale, weights) {
        return Some(integers);
    }
    if let Some((id, _)) = graph.producer(bias) {
        constants::fold(graph, env, id);
    }
    let floats =
        graph.constant(bias).filter(|floats| floats.ty() == ElementType::F32 && fits(floats, weights))?;
    floats.view::<f32>().ok()?.iter().all(f32::is_finite).then_some(bias)
}

fn fits(bias: &Value, weights: &Weights) -> bool {
    [1, weights.outputs].ends_with(bias.shape()) || [1, 1].ends_with(bias.shape())
}

fn integers(graph: &Graph, bias: ValueId, input_scale: f32, weights: &Weights) -> Option<ValueId> {
    let node = dequantizer(graph, bias)?;
    let list = |index| graph.constant(node.input(index)?).filter(|list| fits(list, weights));
    let values = list(0).filter(|values| values.ty() == ElementType::I32)?.to_integers().ok()?;
    let scales = list(1)?.to_floats().ok()?;
    let mut pairs = scales.iter().cycle().zip(weights.scales.iter().cycle()).take(weights.outputs);
    let has_sums_scale =
        pairs.all(|(own, weight)| (own - input_scale * weight).abs() <= SCALE_TOLERANCE * own);
    let is_centred = node.input(2).is_none() || list(2)?.to_integers().ok()?.iter().all(|&point| point == 0);
    // Quantisers give a channel of tiny weights a bias near the end of the range, where a sum would wrap.
    let room = i64::from(i32::MAX).saturating_sub(LARGEST_PRODUCT.saturating_mul(weights.depth as i64));
    let has_room = values.iter().all(|value| value.abs() <= room);
    node.input(0).filter(|_| has_sums_scale && is_centred && has_room)
}
