//! Layer and RMS norms over any axes: `d / sqrt(mean(d²) + epsilon)`, where `d` is `x - mean(x)` or `x`.

use kernlet::ops::{BinaryOp, ReduceOp, UnaryOp};

use super::split_affine;
use crate::env::Env;
use crate::graph::{Graph, NodeId, ValueId};
use crate::operator::Operands;
use crate::ops::transformer::{Fold, Reduce, Statistic, to_axes};
use crate::rewrite::pattern::either_way;
use crate::rewrite::shortcut::{Shortcut, fuse};
use crate::value::{MAX_RANK, Value};
use crate::{ElementType, Result};

/// Its operands are `x`, the scale and the bias.
struct SpelledNorm {
    statistic: Statistic,
    axes: Vec<i64>,
    epsilon: f32,
    /// That of the pattern's numbers, which would lend `x` further axes.
    least_rank: usize,
    /// The type to which the pattern casts its result, having cast `x` to `f32`.
    cast_back: Option<ElementType>,
}

impl Shortcut for SpelledNorm {
    fn try_run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Option<Value>> {
        let fits = |x: &Value| {
            x.ty().is_float() && x.rank() >= self.least_rank && self.cast_back.is_none_or(|ty| ty == x.ty())
        };
        if !operands.get(0).is_some_and(fits) {
            return Ok(None);
        }
        let (x, affine) = (operands.take(0)?, [operands.optional(1), operands.optional(2)]);
        let axes = to_axes(&self.axes, x.rank())?;
        self.statistic.normalize(env, x, &axes, self.epsilon, affine).map(Some)
    }
}

pub(super) fn rewrite(graph: &mut Graph, env: &mut Env<'_>, id: NodeId) -> Result<()> {
    let Some((norm, inputs)) = recognize(graph, id) else { return Ok(()) };
    let kind = if norm.statistic == Statistic::Deviation { "LayerNormalization" } else { "RMSNormalization" };
    fuse(graph, env, id, (kind, norm), &inputs)
}

fn recognize(graph: &Graph, id: NodeId) -> Option<(SpelledNorm, [Option<ValueId>; 3])> {
    let (normalized, [scale, bias]) = split_affine(graph, graph.node(id)?.output()?);
    let (normalized, cast_back) = graph.cast(normalized).map_or((normalized, None), |(x, ty)| (x, Some(ty)));
    let (deviation, radicand) = over_root(graph, normalized)?;
    let (variance, epsilon) = either_way(graph.binary(radicand, BinaryOp::Add)?, |variance, epsilon| {
        graph.scalar(epsilon).map(|_| (variance, epsilon))
    })?;
    let (squares, axes) = mean(graph, variance)?;
    let (squared, exponent) = square(graph, squares)?;

    // The difference may be computed twice.
    let centred = |deviation| {
        let [x, average] = graph.binary(deviation, BinaryOp::Sub)?;
        mean(graph, average).filter(|(of, over)| *of == x && *over == axes).map(|_| x)
    };
    let (statistic, mut x) = match centred(deviation) {
        Some(x) if centred(squared) == Some(x) => (Statistic::Deviation, x),
        _ if squared == deviation => (Statistic::RootMeanSquare, deviation),
        _ => return None,
    };
    if cast_back.is_some() {
        x = graph.cast(x).filter(|&(_, ty)| ty.held_as() == ElementType::F32)?.0;
    }
    let ranks = [Some(epsilon), exponent].map(|number| Some(graph.constant(number?)?.rank()));
    let least_rank = ranks.into_iter().flatten().max()?;
    let epsilon = graph.scalar(epsilon).filter(|epsilon| (0.0..f32::INFINITY).contains(epsilon))?;
    Some((SpelledNorm { statistic, axes, epsilon, least_rank, cast_back }, [Some(x), scale, bias]))
}

/// `a` and `b`, if `y` is `a / sqrt(b)`.
fn over_root(graph: &Graph, y: ValueId) -> Option<(ValueId, ValueId)> {
    if let Some([a, root]) = graph.binary(y, BinaryOp::Div) {
        return Some((a, graph.unary(root, UnaryOp::Sqrt)?));
    }
    either_way(graph.binary(y, BinaryOp::Mul)?, |a, inverse| Some((a, graph.unary(inverse, UnaryOp::Rsqrt)?)))
}

/// The operand and the axes, if `y` is a mean that keeps them.
fn mean(graph: &Graph, y: ValueId) -> Option<(ValueId, Vec<i64>)> {
    let (_, node) = graph.producer(y)?;
    node.op::<Reduce>().filter(|reduce| reduce.fold == Fold::Plain(ReduceOp::Mean) && reduce.keeps_axes)?;
    let axes = graph.constant(node.input(1)?).filter(|axes| (1..=MAX_RANK).contains(&axes.len()))?;
    Some((node.input(0)?, axes.to_integers().ok()?))
}

/// The operand, and the exponent if there is one, if `y` is a square.
fn square(graph: &Graph, y: ValueId) -> Option<(ValueId, Option<ValueId>)> {
    if let Some([a, b]) = graph.binary(y, BinaryOp::Mul) {
        return (a == b).then_some((a, None));
    }
    let [x, exponent] = graph.binary(y, BinaryOp::Pow)?;
    let two = graph.constant(exponent)?;
    (matches!(two.item(), Ok(2i64)) || graph.scalar(exponent) == Some(2.0)).then_some((x, Some(exponent)))
}
