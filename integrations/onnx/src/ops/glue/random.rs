//! Random numbers, and `Dropout`, which draws none in inference.

use std::f32::consts::TAU;

use fastrand::Rng;
use kernlet::ops::{BinaryOp, UnaryOp};

use super::broadcast::zip;
use super::cast;
use super::generate::tabulate;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::Identity;
use crate::ops::elementwise::{Binary, Unary};
use crate::value::{Dims, Value, to_shape};
use crate::{ElementType, Result};

#[derive(Clone, Copy)]
pub(super) enum Distribution {
    Normal {
        mean: f32,
        scale: f32,
    },
    Uniform {
        low: f32,
        high: f32,
    },
    /// The input has the probabilities.
    Bernoulli,
}

impl Distribution {
    pub fn normal(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        Ok(Self::Normal {
            mean: node.float("mean")?.unwrap_or(0.0),
            scale: node.float("scale")?.unwrap_or(1.0),
        })
    }

    pub fn uniform(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        Ok(Self::Uniform { low: node.float("low")?.unwrap_or(0.0), high: node.float("high")?.unwrap_or(1.0) })
    }
}

/// Each run draws other numbers, unless there is a `seed`. The shape and the type default to the input's.
struct Random {
    distribution: Distribution,
    shape: Option<Dims>,
    ty: Option<ElementType>,
    seed: Option<u64>,
}

pub(super) fn random(distribution: Distribution, node: &NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let shape = node.ints("shape")?.map(to_shape).transpose()?;
    let ty = node.int("dtype")?.map(ElementType::from_code).transpose()?;
    let seed = node.float("seed")?.map(|seed| seed.to_bits().into());
    Ok(Box::new(Random { distribution, shape, ty, seed }))
}

impl Operator for Random {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let ty = self.ty.or(operands.get(0).map(Value::ty)).unwrap_or(ElementType::F32);
        let shape = match (&self.shape, operands.get(0)) {
            (_, Some(input)) => input.shape().into(),
            (Some(shape), None) => shape.clone(),
            (None, None) => return Err(error!(Invalid, "it has neither an input nor a shape")),
        };
        let mut rng = self.seed.or(env.is_rehearsal.then_some(0)).map_or_else(Rng::new, Rng::with_seed);
        let mut uniform = |env: &mut Env<'_>, from: f32, to: f32| {
            tabulate(env, ElementType::F32, &shape, |_| from + rng.f32() * (to - from))
        };
        let y = match self.distribution {
            Distribution::Uniform { low, high } => uniform(env, low, high)?,
            Distribution::Normal { mean, scale } => {
                let draws = [uniform(env, 1.0, 0.0)?, uniform(env, 0.0, TAU)?];
                box_muller(env, draws, mean, scale)?
            }
            Distribution::Bernoulli => {
                let pair = [uniform(env, 0.0, 1.0)?, cast(env, operands.take(0)?, ElementType::F32)?];
                zip(env, pair, ElementType::Bool, |draw: f32, probability: f32| draw < probability)?
            }
        };
        one(cast(env, y, ty)?)
    }

    fn folds(&self) -> bool {
        false
    }
}

/// Normal numbers from uniform ones: `mean + scale · sqrt(-2 ln(fraction)) · cos(angle)`.
fn box_muller(env: &mut Env<'_>, [fraction, angle]: [Value; 2], mean: f32, scale: f32) -> Result<Value> {
    let with_number = |env: &mut Env<'_>, op, x, number: f32| {
        let number = env.tensor(&[], &[number])?;
        Binary::new(op).apply(env, x, number)
    };
    let logarithm = Unary(UnaryOp::Log).apply(env, fraction)?;
    let square = with_number(env, BinaryOp::Mul, logarithm, -2.0)?;
    let (radius, cosine) = (Unary(UnaryOp::Sqrt).apply(env, square)?, Unary(UnaryOp::Cos).apply(env, angle)?);
    let standard = Binary::new(BinaryOp::Mul).apply(env, radius, cosine)?;
    let scaled = with_number(env, BinaryOp::Mul, standard, scale)?;
    with_number(env, BinaryOp::Add, scaled, mean)
}

/// Gives its input, and a mask that keeps all of it.
struct Dropout;

pub(super) fn dropout(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let settings = [1, 2].map(|index| node.constant(index).cloned());
    let [knows_ratio, knows_mode] =
        [1, 2].map(|index| settings[index - 1].is_some() || !node.has_input(index));
    let check = check_keeps_all(settings[0].as_ref(), settings[1].as_ref());
    match check {
        Err(error) if knows_ratio => Err(error),
        Ok(()) if knows_mode && !node.has_output(1) => Ok(Box::new(Identity)),
        _ => Ok(Box::new(Dropout)),
    }
}

fn check_keeps_all(ratio: Option<&Value>, is_training: Option<&Value>) -> Result<()> {
    if is_training.map_or(Ok(false), Value::item)? {
        let ratio = ratio.map_or(Ok(0.5), Value::float)?;
        ensure!(ratio == 0.0, Unsupported, "training, here with a ratio of {ratio}, is not supported");
    }
    Ok(())
}

impl Operator for Dropout {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        check_keeps_all(operands.get(1), operands.get(2))?;
        let x = operands.take(0)?;
        let mask = env.tensor(&[], &[true])?.broadcast_to(x.shape())?;
        Ok([x, mask].into_iter().collect())
    }
}
