//! Reading a tensor at given indices.

use super::broadcast::unpermute;
use crate::element::with_element;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operator, from_fn};
use crate::value::{Dims, Value, to_axis};
use crate::{Element, Result};

/// Reads an index along an axis of that `len`. A negative one counts from the end.
#[inline]
pub(super) fn to_place(index: i64, len: usize) -> Result<usize> {
    // A `usize` may have 32 bits, so the check comes before the cast to one.
    let place = if index < 0 { index + len as i64 } else { index } as u64;
    ensure!(place < len as u64, Invalid, "index {index} is outside an axis of length {len}");
    Ok(place as usize)
}

pub(super) fn gather(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let axis = node.int("axis")?.unwrap_or(0);
    from_fn(move |env, operands| {
        let (data, indices) = (operands.take(0)?, env.contiguous(operands.take(1)?)?);
        let axis = to_axis(axis, data.rank())?;
        let parts = [&data.shape()[..axis], indices.shape(), &data.shape()[axis + 1..]];
        let shape: Dims = parts.into_iter().flatten().copied().collect();
        let taken = take(env, data, axis, indices.as_slice()?)?;
        env.reshape(taken, &shape)
    })
}

/// Keeps these places of `axis`. That is a view if they are evenly spaced.
pub(crate) fn take(env: &mut Env<'_>, data: Value, axis: usize, indices: &[i64]) -> Result<Value> {
    let len = data.shape()[axis];
    if let Some((start, step)) = progression(indices, len) {
        return Ok(data.stepped(axis, start, indices.len(), step));
    }
    // In the order of memory, all that lies within the axis is one row.
    let order = data.order();
    let (data, axis) = (data.permute(&order)?, order.iter().take_while(|&&other| other != axis).count());
    let mut shape = Dims::from_slice(data.shape());
    shape[axis] = indices.len();
    let mut taken = env.allocate(data.ty(), &shape)?;
    if env.needs(&taken) {
        indices.iter().try_for_each(|&index| to_place(index, len).map(drop))?;
        let (data, row) = (env.contiguous(data)?, shape[axis + 1..].iter().product());
        with_element!(data.ty(), T => copy_rows::<T>(data.as_slice()?, len, row, indices, taken.as_mut_slice()?));
    }
    unpermute(taken, &order)
}

/// The first place and the step, if `indices` are valid, distinct and evenly spaced.
fn progression(indices: &[i64], len: usize) -> Option<(usize, isize)> {
    let place = |at: usize| to_place(*indices.get(at)?, len).ok().map(|place| place as isize);
    let start = place(0)?;
    let step = if indices.len() > 1 { place(1)? - start } else { 1 };
    let is_even = (2..indices.len()).all(|at| place(at) == Some(start + at as isize * step));
    (step != 0 && is_even).then_some((start as usize, step))
}

/// Copies the rows at the valid `indices` of each table of `len` rows.
fn copy_rows<T: Element>(tables: &[T], len: usize, row: usize, indices: &[i64], taken: &mut [T]) {
    let places = || indices.iter().map(|&index| if index < 0 { index + len as i64 } else { index } as usize);
    for (table, taken) in tables.chunks_exact(len * row).zip(taken.chunks_exact_mut(indices.len() * row)) {
        if row == 1 {
            taken.iter_mut().zip(places()).for_each(|(to, place)| *to = table[place]);
        } else {
            for (to, place) in taken.chunks_exact_mut(row).zip(places()) {
                to.copy_from_slice(&table[place * row..][..row]);
            }
        }
    }
}
