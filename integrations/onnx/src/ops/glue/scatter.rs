//! Scatters, and the gathers that index as they do. Both see their data as a table, and the indices as rows.

use super::accumulate::{Reduction, Total, widen};
use super::broadcast::zip;
use super::gather::{take, to_place};
use super::{cast, check_same_type};
use crate::element::with_element;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operator, from_fn};
use crate::value::{Dims, Value, to_axis};
use crate::{Element, ElementType, Result};

#[derive(Clone, Copy)]
pub(super) enum Indexing {
    /// An index has the place of an element along `axis`, and lies where that does along the others.
    Elements { axis: i64 },
    /// The last axis of the indices has places along the leading axes, after those that both tensors share.
    Tuples { batch_axes: usize },
}

/// What a scatter makes of an element and its updates.
#[derive(Clone, Copy)]
enum Merge {
    Replace,
    Reduce(Reduction),
    Mean,
}

const MERGES: &[(&str, Merge)] = &[
    ("none", Merge::Replace),
    ("add", Merge::Reduce(Reduction::Add)),
    ("mul", Merge::Reduce(Reduction::Mul)),
    ("max", Merge::Reduce(Reduction::Max)),
    ("min", Merge::Reduce(Reduction::Min)),
    ("mean", Merge::Mean),
];

/// What some indices select.
struct Selection {
    /// The data's number of rows, and their length.
    table: [usize; 2],
    /// The rows. They are valid if the run needs them.
    rows: Value,
    /// Of all that is selected.
    shape: Dims,
}

impl Indexing {
    pub fn elements(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        Ok(Self::Elements { axis: node.int("axis")?.unwrap_or(0) })
    }

    pub fn tuples(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        let count = node.int("batch_dims")?.unwrap_or(0);
        Ok(Self::Tuples {
            batch_axes: count.try_into().map_err(|_| error!(Invalid, "`batch_dims` is {count}"))?,
        })
    }

    pub fn gather(self) -> Result<Box<dyn Operator>> {
        from_fn(move |env, operands| self.read(env, operands.take(0)?, operands.take(1)?))
    }

    pub fn read(self, env: &mut Env<'_>, data: Value, indices: Value) -> Result<Value> {
        let Selection { table, rows, shape } = self.select(env, data.shape(), indices)?;
        let table = env.reshape(data, &table)?;
        let taken = take(env, table, 0, rows.as_slice()?)?;
        env.reshape(taken, &shape)
    }

    pub fn scatter(self, node: &NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
        let merge = node.choice("reduction", MERGES)?;
        from_fn(move |env, operands| {
            let (data, updates) = (operands.take(0)?, operands.take(2)?);
            check_same_type(&data, &updates)?;
            let (ty, selection) = (data.ty(), self.select(env, data.shape(), operands.take(1)?)?);
            let shape = &selection.shape;
            ensure!(
                updates.shape() == &shape[..],
                Invalid,
                "the updates are {updates:?}, but the indices select {shape:?}"
            );
            let y = match merge {
                Merge::Replace => {
                    with_element!(ty, T => selection.write(env, data, updates, |_, new: T| new))
                }
                Merge::Reduce(reduction) => selection.reduce(env, data, updates, reduction),
                Merge::Mean => selection.average(env, data, updates),
            };
            cast(env, y?, ty)
        })
    }

    fn select(self, env: &mut Env<'_>, data: &[usize], indices: Value) -> Result<Selection> {
        let indices = env.contiguous(indices)?;
        match self {
            Self::Elements { axis } => {
                Selection::of_elements(env, data, &indices, to_axis(axis, data.len())?)
            }
            Self::Tuples { batch_axes } => Selection::of_tuples(env, data, &indices, batch_axes),
        }
    }
}

impl Selection {
    fn of_elements(env: &mut Env<'_>, data: &[usize], indices: &Value, axis: usize) -> Result<Self> {
        let shape = indices.shape();
        let fits = shape.len() == data.len() && (0..data.len()).all(|at| at == axis || shape[at] <= data[at]);
        ensure!(fits, Invalid, "the indices {indices:?} do not fit axis {axis} of shape {data:?}");
        let mut rows = env.allocate(ElementType::I64, shape)?;
        if env.needs(&rows) {
            let stride = |axis: usize| data[axis + 1..].iter().product::<usize>();
            let (last, step) = (shape.len() - 1, stride(axis));
            let lines = rows.as_mut_slice()?.chunks_exact_mut(shape[last]);
            for (mut line, (rows, indices)) in
                lines.zip(indices.as_slice()?.chunks_exact(shape[last])).enumerate()
            {
                let mut first = 0;
                for other in (0..last).rev() {
                    first += if other == axis { 0 } else { line % shape[other] * stride(other) };
                    line /= shape[other];
                }
                for (column, (row, &index)) in rows.iter_mut().zip(indices).enumerate() {
                    let column = if axis == last { 0 } else { column };
                    *row = (first + column + to_place(index, data[axis])? * step) as i64;
                }
            }
        }
        Ok(Self { table: [data.iter().product(), 1], rows, shape: shape.into() })
    }

    fn of_tuples(env: &mut Env<'_>, data: &[usize], indices: &Value, batch_axes: usize) -> Result<Self> {
        let fits = |&(&width, outer): &(&usize, &[usize])| {
            batch_axes.saturating_add(width) <= data.len() && outer.starts_with(&data[..batch_axes])
        };
        let (&width, outer) = indices.shape().split_last().filter(fits).ok_or_else(|| {
            error!(Invalid, "the indices {indices:?} do not fit shape {data:?} with {batch_axes} batch axes")
        })?;
        let (indexed, within) = data.split_at(batch_axes + width);
        let mut rows = env.allocate(ElementType::I64, outer)?;
        if env.needs(&rows) {
            let (indices, per_batch) = (indices.as_slice()?, outer[batch_axes..].iter().product::<usize>());
            for (at, row) in rows.as_mut_slice()?.iter_mut().enumerate() {
                let mut tuple = indices[at * width..].iter().zip(&indexed[batch_axes..]);
                *row = tuple.try_fold(at / per_batch, |row, (&index, &len)| {
                    to_place(index, len).map(|place| row * len + place)
                })? as i64;
            }
        }
        let table = [indexed.iter().product(), within.iter().product()];
        Ok(Self { table, rows, shape: outer.iter().chain(within).copied().collect() })
    }

    /// The result is [widened](widen).
    fn reduce(&self, env: &mut Env<'_>, data: Value, updates: Value, reduction: Reduction) -> Result<Value> {
        let (data, updates) = (widen(env, data)?, widen(env, updates)?);
        match data.ty().is_float() {
            true => self.write(env, data, updates, |old: f32, new| old.combine(reduction, new)),
            false => self.write(env, data, updates, |old: i64, new| old.combine(reduction, new)),
        }
    }

    /// The old element counts as one of the terms. Integers are rounded down.
    fn average(&self, env: &mut Env<'_>, data: Value, updates: Value) -> Result<Value> {
        let (sums, one) = (self.reduce(env, data, updates, Reduction::Add)?, env.tensor(&[], &[1i64])?);
        let [old, new] = [sums.shape(), &self.shape].map(|shape| one.clone().broadcast_to(shape));
        let (ty, counts) = (sums.ty(), self.reduce(env, old?, new?, Reduction::Add)?);
        match ty.is_float() {
            true => zip(env, [sums, counts], ty, |sum: f32, count: i64| sum / count as f32),
            false => zip(env, [sums, counts], ty, |sum: i64, count: i64| {
                sum.checked_div_euclid(count).unwrap_or(0)
            }),
        }
    }

    /// Replaces what is selected of `data` with `formula` of it and its update, in the order of the indices.
    fn write<T: Element>(
        &self,
        env: &mut Env<'_>,
        data: Value,
        updates: Value,
        formula: impl Fn(T, T) -> T,
    ) -> Result<Value> {
        let mut y = if data.is_writable() { env.contiguous(data)? } else { env.copy(&data)? };
        if env.needs(&y) && env.needs(&self.rows) {
            let (table, updates, len) = (y.as_mut_slice()?, env.contiguous(updates)?, self.table[1]);
            for (&row, new) in self.rows.as_slice::<i64>()?.iter().zip(updates.as_slice()?.chunks_exact(len))
            {
                table[row as usize * len..]
                    .iter_mut()
                    .zip(new)
                    .for_each(|(old, &new)| *old = formula(*old, new));
            }
        }
        Ok(y)
    }
}
