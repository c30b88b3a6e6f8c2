//! Where a view's elements lie: the arithmetic and the checks, without any pointer.

use std::ops::Range;

use super::{MAX_RANK, Shape};
use crate::Result;
use crate::error::ensure;

/// A shape, and the signed distance in elements along each axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    shape: Shape,
    strides: [isize; MAX_RANK],
    contiguous: bool,
}

impl Geometry {
    /// Row-major order without gaps.
    #[inline]
    pub fn contiguous(shape: Shape) -> Self {
        let (mut strides, mut stride) = ([0; MAX_RANK], 1);
        for axis in (0..MAX_RANK).rev() {
            if let Some(&len) = shape.get(axis) {
                strides[axis] = stride as isize;
                stride *= len.max(1);
            }
        }
        Self { shape, strides, contiguous: true }
    }

    /// Row-major order over exactly `len` elements.
    #[inline]
    pub fn covering(len: usize, shape: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        let elements = shape.elements();
        ensure!(elements == len, Shape, "shape {shape:?} has {elements} elements, but the data has {len}");
        Ok(Self::contiguous(shape))
    }

    /// Any strides whose span fits the address space.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        ensure!(strides.len() == shape.len(), Shape, "strides {strides:?} do not match shape {shape:?}");
        let geometry = Self::of_checked(shape, strides);
        ensure!(
            geometry.span() <= isize::MAX as usize / 4,
            TooLarge,
            "strides {strides:?} over shape {shape:?} reach beyond the address space"
        );
        Ok(geometry)
    }

    /// A stride that is never taken can be any number, so it is replaced with a harmless one.
    fn of_checked(shape: Shape, strides: &[isize]) -> Self {
        let mut geometry = Self::contiguous(shape);
        for (axis, &stride) in strides.iter().enumerate() {
            if shape[axis] > 1 && shape.elements() > 0 {
                geometry.contiguous &= stride == geometry.strides[axis];
                geometry.strides[axis] = stride;
            }
        }
        geometry
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.shape.len()]
    }

    /// Whether the elements lie in row-major order without gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// The length and stride of each axis that has more than one element.
    fn steps(&self) -> impl Iterator<Item = (usize, isize)> {
        let moves = |&(len, _): &(usize, isize)| len > 1 && self.shape.elements() > 0;
        self.shape.iter().copied().zip(self.strides).filter(moves)
    }

    /// The number of elements from the lowest address to the highest, inclusive.
    fn span(&self) -> usize {
        let reach = self.steps().map(|(len, stride)| (len - 1).saturating_mul(stride.unsigned_abs()));
        reach.fold(self.shape.elements().min(1), usize::saturating_add)
    }

    /// The index of the first element in data of `len` that starts at the lowest address.
    pub fn first_within(&self, len: usize) -> Result<usize> {
        let (shape, strides, span) = (self.shape, self.strides(), self.span());
        ensure!(
            span <= len,
            Shape,
            "shape {shape:?} with strides {strides:?} spans {span} elements, but the data has {len}"
        );
        Ok(self.steps().map(|(len, stride)| (len - 1) * stride.min(0).unsigned_abs()).sum())
    }

    /// Requires that each axis steps over all that the shorter strides reach. That keeps elements
    /// apart, and holds for every slice and permutation of a contiguous tensor.
    pub fn require_disjoint(self) -> Result<Self> {
        for (axis, (_, stride)) in self.steps().enumerate() {
            let inner =
                self.steps().enumerate().filter(|&(other, (_, s))| other != axis && s.abs() <= stride.abs());
            let reach: usize = inner.map(|(_, (len, stride))| (len - 1) * stride.unsigned_abs()).sum();
            ensure!(
                reach < stride.unsigned_abs(),
                Shape,
                "strides {:?} make the axes of the writable shape {:?} overlap",
                self.strides(),
                self.shape
            );
        }
        Ok(self)
    }

    /// The length of `axis`.
    pub fn len_of(&self, axis: usize) -> Result<usize> {
        ensure!(axis < self.shape.len(), Shape, "shape {:?} has no axis {axis}", self.shape);
        Ok(self.shape[axis])
    }

    /// A range of one axis, and the offset of its first element.
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Result<(Self, isize)> {
        let len = self.len_of(axis)?;
        ensure!(
            range.start <= range.end && range.end <= len,
            Shape,
            "range {range:?} is not within axis {axis} of shape {:?}",
            self.shape
        );
        let mut dims = [0; MAX_RANK];
        let dims = &mut dims[..self.shape.len()];
        dims.copy_from_slice(&self.shape);
        dims[axis] = range.len();
        let part = Self::of_checked(Shape::of_checked(dims), self.strides());
        let offset = if part.shape.elements() == 0 { 0 } else { range.start as isize * self.strides[axis] };
        Ok((part, offset))
    }

    /// Keeps `len` places of one axis, `step` apart from `start` on, and returns the offset of the first.
    /// Panics unless there are some, all within the axis.
    #[inline]
    pub fn keep(&mut self, axis: usize, start: usize, len: usize, step: isize) -> isize {
        let (whole, stride) = (self.shape[axis], self.strides[axis]);
        let last = (len as isize - 1).checked_mul(step).and_then(|reach| start.checked_add_signed(reach));
        assert!((1..=whole).contains(&len) && step != 0 && last.is_some_and(|last| start.max(last) < whole));
        let step = if len == 1 { 1 } else { step };
        self.contiguous &= step == 1 && (len == whole || self.shape[..axis].iter().all(|&outer| outer == 1));
        self.strides[axis] = stride * step;
        self.shape.shorten(axis, len);
        start as isize * stride
    }

    /// Axis `i` of the result is axis `axes[i]` of `self`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        ensure!(
            axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
            Shape,
            "axes {axes:?} do not name each axis of shape {:?} once",
            self.shape
        );
        let (mut dims, mut strides) = ([0; MAX_RANK], [0; MAX_RANK]);
        for (to, &from) in axes.iter().enumerate() {
            (dims[to], strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(Self::of_checked(Shape::of_checked(&dims[..rank]), &strides[..rank]))
    }

    /// The same elements in the same order, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let (old, shape) = (self.shape, Shape::new(shape)?);
        ensure!(old.elements() == shape.elements(), Shape, "shapes {old:?} and {shape:?} differ in size");
        if self.contiguous {
            return Ok(Self::contiguous(shape));
        }
        // From the innermost axis on, new axes use up an evenly spaced run of the old ones.
        let mut old_axes = old.iter().zip(self.strides()).rev().filter(|&(&len, _)| len > 1);
        let (mut left, mut step) = (1, 0);
        let mut strides = [0; MAX_RANK];
        for (axis, &len) in shape.iter().enumerate().rev() {
            while left % len != 0
                && let Some((&old_len, &stride)) = old_axes.next()
            {
                step = if left == 1 { stride } else { step };
                ensure!(
                    stride == step * left as isize,
                    Shape,
                    "shape {old:?} with strides {:?} cannot be viewed as {shape:?} without a copy",
                    self.strides()
                );
                left *= old_len;
            }
            strides[axis] = step;
            (left, step) = (left / len, step * len as isize);
        }
        Ok(Self::of_checked(shape, &strides[..shape.len()]))
    }

    /// The offset of the element at `index`, if there is one.
    pub fn offset_of(&self, index: &[usize]) -> Option<isize> {
        let inside =
            index.len() == self.shape.len() && index.iter().zip(self.shape.iter()).all(|(i, len)| i < len);
        inside.then(|| index.iter().zip(self.strides).map(|(&i, stride)| i as isize * stride).sum())
    }

    /// The offset of the element that comes at `position` in row-major order.
    pub fn offset_of_nth(&self, mut position: usize) -> isize {
        let mut offset = 0;
        for (&len, &stride) in self.shape.iter().zip(self.strides()).rev() {
            offset += (position % len) as isize * stride;
            position /= len;
        }
        offset
    }
}
