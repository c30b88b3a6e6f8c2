//! Normalisations.

use kernlet::ops::{Activation, BinaryOp, Norm, ReduceOp, UnaryOp};
use smallvec::smallvec;

use super::{Fold, ending_with, widened, with_number, with_rank};
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn, one};
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::glue::cast;
use crate::value::{Dims, Value, to_axis};
use crate::{ElementType, Result};

/// What the elements are divided by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Statistic {
    /// The mean is subtracted first.
    Deviation,
    RootMeanSquare,
}

/// A scale and a bias.
pub(crate) type Affine = [Option<Value>; 2];

/// `LayerNormalization` or `RMSNormalization`.
struct LastAxesNorm {
    statistic: Statistic,
    first_axis: i64,
    epsilon: f32,
    /// The type of the mean and of the inverse deviation, if the node gives them.
    statistics_type: Option<ElementType>,
}

pub(super) fn over_last_axes(
    node: &mut NodeSpec<'_, '_, '_>,
    statistic: Statistic,
) -> Result<Box<dyn Operator>> {
    let stash_type = ElementType::from_code(node.int("stash_type")?.unwrap_or(1))?;
    Ok(Box::new(LastAxesNorm {
        statistic,
        first_axis: node.int("axis")?.unwrap_or(-1),
        epsilon: epsilon(node)?,
        statistics_type: (node.has_output(1) || node.has_output(2)).then_some(stash_type),
    }))
}

impl Operator for LastAxesNorm {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, scale) = (operands.take(0)?, operands.take(1)?);
        let axes: Dims = (to_axis(self.first_axis, x.rank())?..x.rank()).collect();
        let mut results = match self.statistics_type {
            Some(ty) => self.statistics(env, x.clone(), &axes, ty)?,
            None => Results::new(),
        };
        let ty = if self.statistic == Statistic::RootMeanSquare { scale.ty() } else { x.ty() };
        let y = self.statistic.normalize(env, x, &axes, self.epsilon, [Some(scale), operands.optional(2)])?;
        results.insert(0, cast(env, y, ty)?);
        Ok(results)
    }
}

impl LastAxesNorm {
    fn statistics(&self, env: &mut Env<'_>, x: Value, axes: &[usize], ty: ElementType) -> Result<Results> {
        let x = widened(env, x)?;
        let mean = Fold::Plain(ReduceOp::Mean).apply(env, x.clone(), axes)?;
        let squares = Binary::new(BinaryOp::SquaredDifference).apply(env, x, mean.clone())?;
        let variance = Fold::Plain(ReduceOp::Mean).apply(env, squares, axes)?;
        let variance = with_number(env, BinaryOp::Add, variance, self.epsilon)?;
        let deviation = Unary(UnaryOp::Sqrt).apply(env, variance)?;
        let inverse = Unary(UnaryOp::Reciprocal).apply(env, deviation)?;
        Ok(smallvec![cast(env, mean, ty)?, cast(env, inverse, ty)?])
    }
}

impl Statistic {
    /// Normalises over any ascending `axes`. The scale and the bias broadcast with `x` in any way.
    pub fn normalize(
        self,
        env: &mut Env<'_>,
        x: Value,
        axes: &[usize],
        epsilon: f32,
        mut affine: Affine,
    ) -> Result<Value> {
        let (rank, order) = (x.rank(), ending_with(axes, x.rank()));
        let varies_along_axes = |parameter: &Value| {
            let mut lengths = parameter.shape().iter().rev().zip((0..rank).rev());
            parameter.rank() <= rank
                && lengths.all(|(&len, axis)| len == 1 || len == x.shape()[axis] && axes.contains(&axis))
        };
        let mut fused = Affine::default();
        if affine.iter().flatten().all(varies_along_axes) {
            for (fused, parameter) in fused.iter_mut().zip(&mut affine) {
                let Some(parameter) = parameter.take() else { continue };
                let parameter = with_rank(parameter, rank)?;
                let shape: Dims = axes.iter().map(|&axis| parameter.shape()[axis]).collect();
                *fused = Some(env.reshape(parameter, &shape)?);
            }
        }
        let norm = if self == Self::Deviation { Norm::layer(axes.len()) } else { Norm::rms(axes.len()) };
        let y = apply(env, norm.epsilon(epsilon), x.permute(&order)?, &fused)?;
        let back: Dims = (0..rank).filter_map(|axis| order.iter().position(|&moved| moved == axis)).collect();
        let mut y = y.permute(&back)?;
        for (op, parameter) in [BinaryOp::Mul, BinaryOp::Add].into_iter().zip(affine) {
            let Some(parameter) = parameter else { continue };
            let parameter = cast(env, parameter, y.ty())?;
            y = Binary::new(op).apply(env, y, parameter)?;
        }
        Ok(y)
    }
}

/// `GroupNormalization`, or without groups `InstanceNormalization`.
#[derive(Clone, Copy)]
pub(crate) struct ChannelNorm {
    pub groups: Option<usize>,
    pub epsilon: f32,
    pub activation: Activation,
}

pub(super) fn group(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let groups = node.required_int("num_groups")?;
    ensure!(groups > 0, Invalid, "there are {groups} groups");
    let groups = Some(groups.try_into().unwrap_or(usize::MAX));
    Ok(Box::new(ChannelNorm { groups, epsilon: epsilon(node)?, activation: Activation::none() }))
}

pub(super) fn instance(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    Ok(Box::new(ChannelNorm { groups: None, epsilon: epsilon(node)?, activation: Activation::none() }))
}

impl ChannelNorm {
    pub fn apply(self, env: &mut Env<'_>, x: Value, affine: &Affine) -> Result<Value> {
        let norm = self.groups.map_or(Norm::instance(), Norm::group);
        apply(env, norm.epsilon(self.epsilon).activation(self.activation), x, affine)
    }

    /// Before opset 21, a scale or a bias had one value for each group.
    fn for_each_channel(self, env: &mut Env<'_>, parameter: Value, channels: usize) -> Result<Value> {
        match self.groups {
            Some(groups) if parameter.shape() == [groups] && channels.is_multiple_of(groups) => {
                let column = env.reshape(parameter, &[groups, 1])?;
                env.reshape(column.broadcast_to(&[groups, channels / groups])?, &[channels])
            }
            _ => Ok(parameter),
        }
    }
}

impl Operator for ChannelNorm {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        ensure!(x.rank() >= 2, Invalid, "{x:?} has no axis of channels");
        let scale = self.for_each_channel(env, operands.take(1)?, x.shape()[1])?;
        let bias = self.for_each_channel(env, operands.take(2)?, x.shape()[1])?;
        one(self.apply(env, x, &[Some(scale), Some(bias)])?)
    }
}

pub(super) fn lp(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (axis, p) = (node.int("axis")?.unwrap_or(-1), node.int("p")?.unwrap_or(2));
    ensure!(p == 1 || p == 2, Unsupported, "`p` of {p} is not supported, only 1 and 2");
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        let axis = to_axis(axis, x.rank())?;
        apply(env, if p == 1 { Norm::l1(axis) } else { Norm::l2(axis) }, x, &[None, None])
    })
}

fn epsilon(node: &NodeSpec<'_, '_, '_>) -> Result<f32> {
    let epsilon = node.float("epsilon")?.unwrap_or(1e-5);
    ensure!((0.0..f32::INFINITY).contains(&epsilon), Unsupported, "`epsilon` of {epsilon} is not supported");
    Ok(epsilon)
}

fn apply<'a>(env: &mut Env<'_>, mut norm: Norm<'a>, x: Value, [scale, bias]: &'a Affine) -> Result<Value> {
    if let Some(scale) = scale {
        norm = with_float!(scale.ty(), P => Ok(norm.scale(scale.view::<P>()?)))?;
    }
    if let Some(bias) = bias {
        norm = with_float!(bias.ty(), P => Ok(norm.bias(bias.view::<P>()?)))?;
    }
    with_float!(x.ty(), T => if x.is_writable() {
        env.write::<T>(x, |cx, x| Ok(norm.run_in_place(cx, x)?))
    } else {
        let y = env.allocate_like(&x, x.shape())?;
        env.write::<T>(y, |cx, y| Ok(norm.run(cx, x.view()?, y)?))
    })
}
