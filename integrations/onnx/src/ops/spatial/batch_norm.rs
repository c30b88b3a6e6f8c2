//! `BatchNormalization`, with the statistics that training has left.

use kernlet::ops::{BinaryOp, UnaryOp};

use super::affine::{Affine, list};
use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::{Binary, Unary};

pub(crate) struct BatchNorm {
    epsilon: f32,
    /// What constant parameters come to.
    prepared: Option<Affine>,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let trains = node.flag("training_mode", false)? || (1..node.output_count()).any(|i| node.has_output(i));
    ensure!(!trains, Unsupported, "training is not supported");
    ensure!(node.flag("spatial", true)?, Unsupported, "statistics for each position are not supported");
    Ok(Box::new(BatchNorm { epsilon: node.float("epsilon")?.unwrap_or(1e-5), prepared: None }))
}

impl BatchNorm {
    /// Takes the four parameters from the node's `operands`.
    pub fn affine(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Affine> {
        let mut take = |index| list(env, operands.take(index)?);
        let (gain, bias, mean, variance) = (take(1)?, take(2)?, take(3)?, take(4)?);
        let lengths = [&gain, &bias, &mean, &variance].map(|list| list.len());
        ensure!(lengths == [gain.len(); 4], Invalid, "the parameters differ in length: {lengths:?}");
        let epsilon = env.tensor(&[], &[self.epsilon])?;
        let variance = Binary::new(BinaryOp::Add).apply(env, variance, epsilon)?;
        let deviation = Unary(UnaryOp::Sqrt).apply(env, variance)?;
        let scale = Binary::new(BinaryOp::Div).apply(env, gain, deviation)?;
        let mean = Binary::new(BinaryOp::Mul).apply(env, mean, scale.clone())?;
        Ok(Affine { scale, shift: Binary::new(BinaryOp::Sub).apply(env, bias, mean)? })
    }
}

impl Operator for BatchNorm {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let affine = self.prepared.clone().map_or_else(|| self.affine(env, operands), Ok)?;
        one(affine.apply(env, operands.take(0)?)?)
    }

    fn prepare(&mut self, env: &mut Env<'_>, constants: &mut Operands, _: Option<&[usize]>) -> Result<()> {
        if (1..=4).all(|index| constants.get(index).is_some()) {
            self.prepared = Some(self.affine(env, constants)?);
        }
        Ok(())
    }
}
