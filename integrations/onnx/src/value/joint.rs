//! Writing the parts of a concatenation where they will lie.
//!
//! The shape of the whole is not known when its first part is computed, so it is guessed from the run before.
//! A wrong guess only costs the copy, since no value depends on strides.

use std::ops::Range;
use std::sync::Arc;

use kernlet::Context;

use super::{Dims, Pool, Value};
use crate::{ElementType, Result};

/// Smaller tensors are copied in no time.
const FEWEST_BYTES: usize = 16 << 10;
/// Operators are slow on a part that has fewer adjacent elements.
const SHORTEST_RUN: usize = 16;

/// How a concatenation lay when it last ran.
pub(crate) struct Joint {
    ty: ElementType,
    shape: Dims,
    order: Dims,
    axis: usize,
    /// They follow each other along the axis.
    ranges: Vec<Range<usize>>,
    /// Only during a run: the whole, which nothing reads yet, and whether each part has been lent.
    open: Option<(Value, Vec<bool>)>,
}

impl Joint {
    pub fn may_pay(parts: &[Option<Value>]) -> bool {
        parts.iter().flatten().map(Value::bytes).fold(0, usize::saturating_add) >= FEWEST_BYTES
    }

    /// For `parts` that have been joined into `whole`.
    pub fn like(whole: &Value, parts: &[Value]) -> Option<Self> {
        let axis = whole.shape.iter().zip(&parts.first()?.shape).position(|(whole, part)| whole != part)?;
        let mut ranges = Vec::<Range<usize>>::new();
        for part in parts {
            let (start, len) = (ranges.last().map_or(0, |last| last.end), *part.shape.get(axis)?);
            (len.saturating_mul(whole.strides[axis].unsigned_abs()) >= SHORTEST_RUN).then_some(())?;
            ranges.push(start..start + len);
        }
        Some(Self {
            ty: whole.ty,
            shape: whole.shape.clone(),
            order: whole.order(),
            axis,
            ranges,
            open: None,
        })
    }

    /// The place of part `index`, if it has this type, shape and order, and has not been lent in this run.
    pub fn lend(
        &mut self,
        pool: &Arc<Pool>,
        index: usize,
        ty: ElementType,
        shape: &[usize],
        order: &[usize],
    ) -> Option<Value> {
        let is_long = |&&axis: &&usize| shape[axis] > 1;
        if !self.fits(index, ty, shape) || !order.iter().filter(is_long).eq(self.order.iter().filter(is_long))
        {
            return None;
        }
        if self.open.is_none() {
            let whole = Value::in_order(pool, ty, &self.shape, &self.order).ok()?;
            self.open = Some((whole, vec![false; self.ranges.len()]));
        }
        let (whole, lent) = self.open.as_mut()?;
        let is_free = !std::mem::replace(&mut lent[index], true);
        is_free.then(|| part_of(whole, self.axis, &self.ranges[index]))
    }

    /// The whole, if each of the `parts` is in its place already, or can be copied there.
    pub fn finish(&mut self, cx: &mut Context, parts: &[Value]) -> Result<Option<Value>> {
        let Some((whole, lent)) = self.open.take().filter(|(_, lent)| lent.len() == parts.len()) else {
            return Ok(None);
        };
        for (index, part) in parts.iter().enumerate() {
            if !self.fits(index, part.ty, &part.shape) {
                return Ok(None);
            }
            let mut place = part_of(&whole, self.axis, &self.ranges[index]);
            let lies_alike = |axis: usize| part.shape[axis] == 1 || part.strides[axis] == place.strides[axis];
            let is_in_place = part.buffer.is_part_of(&whole.buffer)
                && part.offset == place.offset
                && (0..part.rank()).all(lies_alike);
            if lent[index] != is_in_place {
                return Ok(None);
            }
            if !is_in_place {
                place.copy_from(cx, part)?;
            }
        }
        whole.buffer.join();
        Ok(Some(whole))
    }

    fn fits(&self, index: usize, ty: ElementType, shape: &[usize]) -> bool {
        let len = |axis| if axis == self.axis { self.ranges[index].len() } else { self.shape[axis] };
        ty == self.ty && shape.iter().copied().eq((0..self.shape.len()).map(len))
    }
}

/// A writable view. The caller writes it only if no other has those elements.
fn part_of(whole: &Value, axis: usize, range: &Range<usize>) -> Value {
    Value { buffer: whole.buffer.part(), ..whole.clone().narrow(axis, range.clone()) }
}
