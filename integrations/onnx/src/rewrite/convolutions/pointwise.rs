//! Two pointwise layers with no activation between them are one matrix.

use kernlet::ops::{self, BinaryOp};

use super::{Layer, constant_parameters, settings};
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::elementwise::Binary;
use crate::ops::spatial::{Conv, Pads};
use crate::value::{Dims, Value};
use crate::{ElementType, Result};

/// So many products take about as long as reading and writing a byte.
const PRODUCTS_PER_BYTE: usize = 16;

/// Makes one layer of two, if that has fewer weights than both.
pub(super) fn merge(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let second = Layer::at(graph, id)?;
    let first = Layer::behind(graph, second.node.input(0)?)?;
    let pays = |[inputs, middle, outputs]: [usize; 3]| {
        inputs.saturating_mul(outputs) < middle.saturating_mul(inputs + outputs)
    };
    let (x, parameters) = (first.node.input(0)?, merged(graph, env, [first, second], pays)?);
    set_operands(graph, id, x, parameters);
    Some(())
}

/// A mean commutes with a matrix. So a global pool between two such layers, as in squeeze-and-excitation, can
/// read the first one's input, if that has fewer channels.
pub(super) fn pool_first(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Option<()> {
    let second = Layer::at(graph, id)?;
    let means = second.node.input(0)?;
    let (pool, node) = graph.sole_producer(means).filter(|(_, node)| node.kind == "GlobalAveragePool")?;
    let first = Layer::at(graph, graph.producer(node.input(0)?)?.0)?;
    let (x, parameters) =
        (first.node.input(0)?, merged(graph, env, [first, second], |[inputs, middle, _]| inputs < middle)?);
    graph.edit(pool, |node| node.set_input(0, Some(x)));
    set_operands(graph, id, means, parameters);
    Some(())
}

/// The weights and the bias of both layers as one, if that `pays` for their three numbers of channels.
fn merged(
    graph: &Graph,
    env: &mut Env<'_>,
    [first, second]: [Layer<'_>; 2],
    pays: fn([usize; 3]) -> bool,
) -> Option<[Value; 2]> {
    let ([rank, inputs, middle], [next_rank, next_inputs, outputs]) =
        (sizes(graph, first)?, sizes(graph, second)?);
    let is_linear = first.conv.ends_with_sum() && !first.has_residual();
    let cost = (inputs * middle).saturating_mul(outputs.div_ceil(PRODUCTS_PER_BYTE));
    if [rank, middle] != [next_rank, next_inputs]
        || !is_linear
        || !pays([inputs, middle, outputs])
        || !env.spend(cost)
    {
        return None;
    }
    let [earlier, later] = [first, second].map(|layer| {
        let mut operands = constant_parameters(graph, layer.node)?;
        layer.conv.parameters(env, operands.optional(Conv::WEIGHTS)?, operands.optional(Conv::BIAS)).ok()
    });
    compose(env, earlier?, later?).ok()
}

fn set_operands(graph: &mut Graph, id: NodeId, x: ValueId, parameters: [Value; 2]) {
    let [weights, bias] = parameters.map(|value| graph.add_constant(value));
    graph.edit(id, |node| {
        node.inputs = vec![Some(x), Some(weights), Some(bias)];
        settings(node).has_bias = true;
    });
}

/// The rank, and the numbers of input and of output channels, if `layer` maps each pixel by one matrix.
fn sizes(graph: &Graph, layer: Layer<'_>) -> Option<[usize; 3]> {
    let (Conv { window, groups, transposed, .. }, weights) =
        (layer.conv, graph.constant(layer.node.input(Conv::WEIGHTS)?)?);
    let (rank, [inputs, outputs]) = layer.rank_and_channels(graph)?;
    let is_plain =
        *groups == 1 && transposed.is_none() && window.stride == [1; 3] && window.pads == Pads::NONE;
    (is_plain && weights.len() == inputs * outputs).then_some([rank, inputs, outputs])
}

/// The weights and the bias that do the work of an `earlier` pair and then a `later` one.
fn compose(env: &mut Env<'_>, earlier: [Value; 2], [matrix, last_bias]: [Value; 2]) -> Result<[Value; 2]> {
    let (outputs, middle) = (matrix.shape()[0], matrix.shape()[1]);
    let matrix = env.reshape(matrix, &[outputs, middle])?;
    let [weights, bias] = earlier.map(|part| {
        let (mut shape, columns) = (Dims::from_slice(part.shape()), part.len() / middle);
        shape[0] = outputs;
        let (part, y) =
            (env.reshape(part, &[middle, columns])?, env.allocate(ElementType::F32, &[outputs, columns])?);
        let y = env.write::<f32>(y, |cx, y| Ok(ops::matmul(cx, matrix.view()?, part.view()?, y)?))?;
        env.reshape(y, &shape)
    });
    Ok([weights?, Binary::new(BinaryOp::Add).apply(env, bias?, last_bias)?])
}
