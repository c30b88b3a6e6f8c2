//! Other views of a tensor's elements. None of them copies.

use std::ops::Range;

use smallvec::smallvec;

use super::{Strides, Value, checked_len, dense_strides, is_permutation};
use crate::element::with_element;
use crate::error::ensure;
use crate::{ElementType, Result};

impl Value {
    /// Axis `i` of the result is `axes[i]`.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        ensure!(
            is_permutation(axes, self.rank()),
            Invalid,
            "{axes:?} does not permute shape {:?}",
            self.shape
        );
        let shape = axes.iter().map(|&axis| self.shape[axis]).collect();
        Ok(Self { shape, strides: axes.iter().map(|&axis| self.strides[axis]).collect(), ..self })
    }

    /// Panics if there is no such range.
    pub fn narrow(self, axis: usize, range: Range<usize>) -> Self {
        self.stepped(axis, range.start, range.len(), 1)
    }

    /// Keeps `len` places of `axis`, from `start` on and `step` apart. Panics unless they are all there.
    pub fn stepped(mut self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let last = start as i128 + (len as i128 - 1) * step as i128;
        let places = 0..self.shape[axis] as i128;
        assert!(len == 0 || step != 0 && places.contains(&(start as i128)) && places.contains(&last));
        self.shape[axis] = len;
        if self.len() > 0 {
            self.offset += start as isize * self.strides[axis];
            self.strides[axis] *= if len > 1 { step } else { 1 };
        }
        self
    }

    /// Repeats the tensor as NumPy's broadcasting does.
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        checked_len(shape)?;
        let pairs = self.shape.iter().rev().zip(shape.iter().rev());
        let fits = self.rank() <= shape.len() && pairs.into_iter().all(|(&old, &new)| old == new || old == 1);
        ensure!(fits, Invalid, "shape {:?} does not broadcast to {shape:?}", self.shape);
        let mut strides: Strides = smallvec![0; shape.len() - self.rank()];
        strides.extend(
            self.shape.iter().zip(&self.strides).map(|(&len, &stride)| if len == 1 { 0 } else { stride }),
        );
        Ok(Self { shape: shape.into(), strides, ..self })
    }

    /// The same elements, in row-major order, with another shape. None if no strides do that.
    pub fn try_reshape(&self, shape: &[usize]) -> Result<Option<Self>> {
        ensure!(checked_len(shape)? == self.len(), Invalid, "shape {:?} cannot become {shape:?}", self.shape);
        let strides = if self.is_contiguous() {
            Some(dense_strides(shape, 0..shape.len()))
        } else {
            with_element!(self.ty, T => {
                self.view::<T>().and_then(|view| Ok(view.reshape(shape)?.strides().into())).ok()
            })
        };
        let Self { ref buffer, ty, offset, .. } = *self;
        Ok(strides.map(|strides| Self { buffer: buffer.clone(), ty, offset, shape: shape.into(), strides }))
    }

    /// The same numbers under another type. Panics unless both types are held alike.
    pub fn with_type(self, ty: ElementType) -> Self {
        assert!(ty.held_as() == self.ty.held_as());
        Self { ty, ..self }
    }
}
