//! Which keys a query sees, by their places and by masks.

use kernlet::ops::BinaryOp;

use super::{widened, with_rank};
use crate::env::Env;
use crate::error::ensure;
use crate::ops::elementwise::Binary;
use crate::value::Value;
use crate::{ElementType, Result};

/// How far a query sees before and after its own place, where that is limited.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window {
    pub before: Option<i64>,
    pub after: Option<i64>,
}

impl Window {
    pub const UNLIMITED: Self = Self { before: None, after: None };
    pub const CAUSAL: Self = Self { before: None, after: Some(0) };

    /// The mask of `[items, 1, queries, keys]`. The queries come after `past` keys, unless each item has its
    /// own length, with which they then end.
    pub fn mask(
        self,
        env: &mut Env<'_>,
        [queries, keys]: [usize; 2],
        past: usize,
        lengths: Option<&Value>,
    ) -> Result<Value> {
        let lengths = lengths.map(Value::to_integers).transpose()?;
        let mut mask =
            env.allocate(ElementType::Bool, &[lengths.as_ref().map_or(1, Vec::len), 1, queries, keys])?;
        if !env.needs(&mask) {
            return Ok(mask);
        }
        for (index, row) in mask.as_mut_slice::<bool>()?.chunks_mut(keys).enumerate() {
            let length = lengths.as_ref().map(|lengths| lengths[index / queries]);
            let first_query = length.map_or(past as i64, |length| length.saturating_sub(queries as i64));
            let place = first_query.saturating_add((index % queries) as i64);
            let first = self.before.map_or(0, |before| place.saturating_sub(before));
            let last = self.after.map_or(i64::MAX, |after| place.saturating_add(after));
            let seen = first..last.saturating_add(1).min(length.unwrap_or(i64::MAX));
            (0..).zip(row).for_each(|(key, is_seen)| *is_seen = seen.contains(&key));
        }
        Ok(mask)
    }
}

/// What a mask of either kind adds to the scores, in `f32`.
pub(super) fn addends(env: &mut Env<'_>, mask: Value) -> Result<Value> {
    match mask.ty() {
        ElementType::Bool => {
            env.map(mask, ElementType::F32, |seen| if seen { 0.0 } else { f32::NEG_INFINITY })
        }
        _ => widened(env, mask),
    }
}

/// One mask that does what both do.
pub(crate) fn combine_masks(env: &mut Env<'_>, first: Option<Value>, second: Value) -> Result<Value> {
    let Some(first) = first else { return Ok(second) };
    let (first, second) = (addends(env, first)?, addends(env, second)?);
    Binary::new(BinaryOp::Add).apply(env, first, second)
}

/// Hides the keys beyond the end of a mask that is too short.
pub(super) fn extended(env: &mut Env<'_>, mask: Value, keys: usize) -> Result<Value> {
    ensure!(mask.rank() <= 4, Invalid, "the mask {mask:?} has more than four axes");
    if mask.shape().last().is_none_or(|&len| len >= keys) {
        return Ok(mask);
    }
    let mask = with_rank(addends(env, mask)?, 4)?;
    let shape = [&mask.shape()[..3], &[keys]].concat();
    let hidden = env.tensor(&[], &[f32::NEG_INFINITY])?.broadcast_to(&shape)?;
    let mut whole = env.copy(&hidden)?;
    whole.copy_to_part(env.cx, 3, 0, &mask)?;
    Ok(whole)
}
