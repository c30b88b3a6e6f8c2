//! Copying between views of any type and rank.

use kernlet::{Context, TensorMut, TensorRef, ops};
use smallvec::SmallVec;

use super::Value;
use crate::element::{with_element, with_movable};
use crate::error::ensure;
use crate::{Element, Result};

/// Up to here a plain loop is done before kernlet has planned its copy.
const FEW_ELEMENTS: usize = 64;

/// An axis of a copy.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

impl Value {
    /// Copies `source` into this tensor, at `start` along `axis`. Their other lengths are equal.
    ///
    /// Panics unless the tensor [is writable](Self::is_writable).
    pub fn copy_to_part(&mut self, cx: &mut Context, axis: usize, start: usize, source: &Self) -> Result<()> {
        let fits = |index: usize| match index == axis {
            true => start.saturating_add(source.shape[index]) <= self.shape[index],
            false => source.shape[index] == self.shape[index],
        };
        ensure!(
            source.ty == self.ty && source.rank() == self.rank() && (0..self.rank()).all(fits),
            Invalid,
            "{source:?} is no part of {self:?} along axis {axis}"
        );
        if source.len() == 0 {
            return Ok(());
        }
        let (axes, offset) =
            (merged_axes(source, self), self.strides.get(axis).map_or(0, |s| s * start as isize));
        if self.ty.is_movable() && source.len() > FEW_ELEMENTS && axes.len() <= 6 {
            let shape: super::Dims = axes.iter().map(|axis| axis.len).collect();
            let (from, to): (super::Strides, super::Strides) =
                axes.iter().map(|axis| (axis.from, axis.to)).unzip();
            // SAFETY: the axes reach the elements of `source`, and as many of `self`, which has its buffer alone.
            return with_movable!(self.ty, T => unsafe {
                let output = TensorMut::from_raw_parts(self.first_mut::<T>()?.offset(offset), &shape, &to)?;
                Ok(ops::convert(cx, TensorRef::from_raw_parts(source.first::<T>()?, &shape, &from)?, output)?)
            });
        }
        // SAFETY: as above.
        with_element!(self.ty, T => unsafe { copy_each(&axes, source.first::<T>()?, self.first_mut::<T>()?.offset(offset)) });
        Ok(())
    }

    /// Copies a `source` of the same shape. Panics unless the tensor [is writable](Self::is_writable).
    pub fn copy_from(&mut self, cx: &mut Context, source: &Self) -> Result<()> {
        self.copy_to_part(cx, usize::MAX, 0, source)
    }
}

/// The axes of `source` in the order of `destination`, with those that continue each other as one.
fn merged_axes(source: &Value, destination: &Value) -> SmallVec<[Axis; 6]> {
    let mut axes = SmallVec::<[Axis; 6]>::new();
    for index in destination.order().into_iter().filter(|&index| source.shape[index] > 1) {
        let axis =
            Axis { len: source.shape[index], from: source.strides[index], to: destination.strides[index] };
        let span = [axis.from, axis.to].map(|stride| stride.wrapping_mul(axis.len as isize));
        match axes.last_mut() {
            Some(outer) if [outer.from, outer.to] == span => {
                *outer = Axis { len: outer.len * axis.len, ..axis }
            }
            _ => axes.push(axis),
        }
    }
    axes
}

/// # Safety
/// The elements that `axes` reach are readable at `from` and writable at `to`, and the two sets are disjoint.
unsafe fn copy_each<T: Element>(axes: &[Axis], from: *const T, to: *mut T) {
    // SAFETY: each branch reaches only those elements.
    unsafe {
        match *axes {
            [] => to.write(from.read()),
            [Axis { len, from: 1, to: 1 }] => to.copy_from_nonoverlapping(from, len),
            [Axis { len, from: 0, to: 1 }] => std::slice::from_raw_parts_mut(to, len).fill(from.read()),
            [axis] => {
                (0..axis.len as isize).for_each(|i| *to.offset(i * axis.to) = *from.offset(i * axis.from))
            }
            [axis, ref inner @ ..] => (0..axis.len as isize)
                .for_each(|i| copy_each(inner, from.offset(i * axis.from), to.offset(i * axis.to))),
        }
    }
}
