//! Turning the steps of a spelled-out attention into one scale and one mask, once their operands are known.

use kernlet::ops::Attention;

use crate::env::Env;
use crate::operator::Operands;
use crate::ops::transformer::{attend, combine_masks, transposed, with_rank};
use crate::rewrite::shortcut::Shortcut;
use crate::value::{Dims, Value, broadcast_shape, checked_len, to_axis};
use crate::{ElementType, Result};

/// A score that is added to a number below this vanishes in the rounding, as if the number replaced it.
const ABSORBING: f32 = -1e30;

/// With fewer queries, too few keys are skipped to repay the look at the mask.
const FEWEST_CAUSAL_QUERIES: usize = 64;

/// What a node does to the scores, with its other operands.
#[derive(Clone, Copy)]
pub(super) enum Step<Operand> {
    Multiply(Operand),
    Divide(Operand),
    Add(Operand),
    /// Puts `number` in place of the scores that are not seen.
    Fill {
        condition: Operand,
        seen_if: bool,
        number: Operand,
    },
    Reshape(Operand),
    Cast(ElementType),
}

impl<A> Step<A> {
    pub fn map<B>(self, mut convert: impl FnMut(A) -> B) -> Step<B> {
        match self {
            Self::Multiply(factor) => Step::Multiply(convert(factor)),
            Self::Divide(divisor) => Step::Divide(convert(divisor)),
            Self::Add(mask) => Step::Add(convert(mask)),
            Self::Fill { condition, seen_if, number } => {
                Step::Fill { condition: convert(condition), seen_if, number: convert(number) }
            }
            Self::Reshape(shape) => Step::Reshape(convert(shape)),
            Self::Cast(ty) => Step::Cast(ty),
        }
    }
}

/// Its operands are the queries, the transposed keys, the values, and those of the steps.
pub(super) struct SpelledAttention {
    pub steps: Vec<Step<usize>>,
    /// That of the softmax.
    pub axis: i64,
}

/// The scores, as `scale * product + mask`.
struct Scores {
    scale: f32,
    mask: Option<Value>,
    ty: ElementType,
    /// The shape of the product, to which the mask broadcasts.
    shape: Dims,
    /// The shape in which the next step sees them.
    seen_shape: Dims,
}

impl Shortcut for SpelledAttention {
    fn try_run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Option<Value>> {
        let [Some(queries), Some(keys), Some(values), ..] = &operands.0[..] else { return Ok(None) };
        let Some(shape) = product_shape(queries, keys, values) else { return Ok(None) };
        let (ty, rank) = (queries.ty(), shape.len());
        let mut scores =
            Scores { scale: 1.0, mask: None, ty, shape: shape.clone(), seen_shape: shape.clone() };
        for step in &self.steps {
            // No operand is absent.
            if scores.take(env, step.map(|index| operands.get(index).unwrap_or(queries))).is_none() {
                return Ok(None);
            }
        }
        let is_along_keys = to_axis(self.axis, rank).is_ok_and(|axis| axis == rank - 1);
        if !(is_along_keys && scores.scale.is_finite() && scores.ty == ty && scores.seen_shape == shape) {
            return Ok(None);
        }

        let batch = &shape[..rank - 2];
        let heads = |x: Value| {
            let shape: Dims = batch.iter().chain(&x.shape()[x.rank() - 2..]).copied().collect();
            with_rank(x.broadcast_to(&shape)?, 4)
        };
        let inputs = [heads(queries.clone())?, heads(transposed(keys.clone())?)?, heads(values.clone())?];
        let mut attention = Attention::new().scale(scores.scale);
        if let Some(offset) = scores.mask.as_ref().filter(|_| !env.is_rehearsal).and_then(causal_offset) {
            attention = attention.causal(offset as isize);
        }
        let y = attend(env, attention, inputs, scores.mask.as_ref())?;
        let shape = Dims::from_slice(&y.shape()[4 - rank..]);
        env.reshape(y, &shape).map(Some)
    }
}

/// The keys before the first query's own, if `mask` hides all later keys from each query, but not its own.
/// The kernel can then skip them.
fn causal_offset(mask: &Value) -> Option<usize> {
    let &[queries, keys] = mask.shape().last_chunk()?;
    let offset =
        keys.checked_sub(queries).filter(|_| queries >= FEWEST_CAUSAL_QUERIES && mask.is_contiguous())?;
    let is_causal = |(index, row): (usize, &[f32])| {
        let (seen, later) = row.split_at(offset + index % queries + 1);
        // Without an early exit, the loop is vectorised.
        seen.last() >= Some(&(ABSORBING / 2.0))
            && later.iter().fold(true, |all, &addend| all & (addend <= ABSORBING))
    };
    mask.as_slice().ok()?.chunks(keys).enumerate().all(is_causal).then_some(offset)
}

/// The shape of `queries · keys`, if the kernel can take these operands.
fn product_shape(queries: &Value, keys: &Value, values: &Value) -> Option<Dims> {
    let ty = queries.ty();
    let fits = |x: &&Value| x.ty() == ty && ty.is_float() && x.rank() <= 4 && x.len() > 0;
    let [queries, keys, values] =
        [queries, keys, values].map(|x| Some(x).filter(fits)?.shape().split_last_chunk());
    let ((query_batch, &[count, _]), (key_batch, &[_, key_count])) = (queries?, keys?);
    let mut shape = broadcast_shape(query_batch, key_batch).ok()?;
    broadcasts(values?.0, &shape)?;
    shape.extend([count, key_count]);
    checked_len(&shape).ok().map(|_| shape)
}

/// Some, if `shape` broadcasts to `whole`.
fn broadcasts(shape: &[usize], whole: &[usize]) -> Option<()> {
    (broadcast_shape(shape, whole).ok()?[..] == *whole).then_some(())
}

impl Scores {
    /// None, if the scores lose their form by this `step`. If it fails, the pattern will say why.
    fn take(&mut self, env: &mut Env<'_>, step: Step<&Value>) -> Option<()> {
        match step {
            Step::Multiply(factor) => self.scale *= self.number(factor).filter(|_| self.mask.is_none())?,
            Step::Divide(divisor) => self.scale /= self.number(divisor).filter(|_| self.mask.is_none())?,
            Step::Add(mask) if mask.ty() == self.ty => self.add(env, mask.clone())?,
            Step::Fill { condition, seen_if, number } => {
                // An earlier mask would not vanish as a score does.
                let is_exact =
                    |&number: &f32| number == f32::NEG_INFINITY || number <= ABSORBING && self.mask.is_none();
                let number = self.number(number).filter(is_exact)?;
                let addend = |holds: bool| if holds == seen_if { 0.0 } else { number };
                let mask = env.map(condition.clone(), ElementType::F32, addend).ok()?;
                self.add(env, mask)?;
            }
            Step::Reshape(lengths) => self.seen_shape = self.reshaped(lengths)?,
            Step::Cast(ty) if ty.is_float() => self.ty = ty,
            Step::Add(_) | Step::Cast(_) => return None,
        }
        Some(())
    }

    fn number(&self, operand: &Value) -> Option<f32> {
        operand.float().ok().filter(|_| operand.rank() <= self.seen_shape.len().min(self.shape.len()))
    }

    fn add(&mut self, env: &mut Env<'_>, mut mask: Value) -> Option<()> {
        broadcasts(mask.shape(), &self.seen_shape)?;
        if self.seen_shape != self.shape {
            mask = env.reshape(mask.broadcast_to(&self.seen_shape).ok()?, &self.shape).ok()?;
        }
        self.mask = Some(combine_masks(env, self.mask.take(), mask).ok()?);
        Some(())
    }

    /// The shape that `Reshape` makes of positive `lengths`, of which one may be -1.
    fn reshaped(&self, lengths: &Value) -> Option<Dims> {
        let (lengths, total) = (lengths.to_integers().ok()?, self.shape.iter().product::<usize>());
        let mut known = lengths.iter().filter(|&&len| len != -1);
        let rest = total.checked_div(
            known.try_fold(1usize, |product, &len| product.checked_mul(len.try_into().ok()?))?,
        )?;
        let shape: Dims = lengths.iter().map(|&len| len.try_into().unwrap_or(rest)).collect();
        (checked_len(&shape).ok()? == total).then_some(shape)
    }
}
