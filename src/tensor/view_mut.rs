//! The view that operators write.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::{AnyMut, Geometry, Shape, TensorRef};
use crate::error::Named;
use crate::{Item, Result};

/// A tensor to write. It borrows its elements exclusively, but not the gaps between them.
///
/// Operators take anything that converts to one: a [`&mut Tensor`](crate::Tensor), a
/// `&mut TensorMut`, or a mutable slice, `Vec` or array. An operator that writes to a channel range
/// of a larger tensor concatenates for free.
///
/// A call consumes the view or the `&mut` that it is given. To use a `y` of either kind again,
/// pass `y.view_mut()`, and to read it, `y.view()`.
///
/// ```
/// use kernlet::{Context, TensorMut, ops};
///
/// let (mut cx, mut data) = (Context::new(), [0.0f32; 4]);
/// let (mut left, right) = TensorMut::new(&mut data, &[2, 2])?.split_at_mut(1, 1)?;
/// ops::fill(&mut cx, 9.0, left.view_mut())?;
/// ops::sqrt(&mut cx, left.view(), right)?;
/// assert_eq!(data, [9.0, 3.0, 9.0, 3.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
pub struct TensorMut<'a, T = f32> {
    any: AnyMut<'a>,
    element: PhantomData<&'a mut [T]>,
}

impl<'a, T: Item> TensorMut<'a, T> {
    /// Views `data` in row-major order.
    ///
    /// # Errors
    /// If `shape` is beyond the limits of [`Shape::new`], or does not hold exactly `data`.
    #[inline]
    pub fn new(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        let geometry = Geometry::covering(data.len(), shape).named("TensorMut::new")?;
        // SAFETY: the geometry covers `data`, each element once.
        Ok(unsafe { Self::from_geometry(data.as_mut_ptr(), geometry) })
    }

    /// Views `data` with strides, as [`TensorRef::with_strides`] does.
    ///
    /// # Errors
    /// Those of [`TensorRef::with_strides`], and if the axes overlap: each stride must step over all
    /// that the shorter ones reach, as in any slice or permutation of a contiguous tensor.
    pub fn with_strides(data: &'a mut [T], shape: &[usize], strides: &[isize]) -> Result<Self> {
        let geometry = Geometry::strided(shape, strides).and_then(Geometry::require_disjoint);
        let geometry = geometry.named("TensorMut::with_strides")?;
        let first = geometry.first_within(data.len()).named("TensorMut::with_strides")?;
        // SAFETY: from `first`, the geometry stays within `data` and meets no element twice.
        Ok(unsafe { Self::from_geometry(data.as_mut_ptr().add(first), geometry) })
    }

    /// Views memory whose element with all indices 0 is at `first`.
    ///
    /// # Errors
    /// If `shape` is beyond the limits, `strides` has another length, or the axes overlap.
    ///
    /// # Safety
    /// The elements that `shape` and `strides` reach are aligned, initialised and within one
    /// allocation, and nothing else reads or writes them during `'a`. The gaps are never touched.
    pub unsafe fn from_raw_parts(first: *mut T, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let geometry = Geometry::strided(shape, strides).and_then(Geometry::require_disjoint);
        // SAFETY: the geometry reaches exactly the elements of `shape` and `strides`, which are valid
        // and exclusive during `'a`, and `require_disjoint` has found that none is met twice.
        Ok(unsafe { Self::from_geometry(first, geometry.named("TensorMut::from_raw_parts")?) })
    }

    /// # Safety
    /// That of [`AnyMut::new`].
    #[inline]
    pub(super) unsafe fn from_geometry(first: *mut T, geometry: Geometry) -> Self {
        // SAFETY: the geometry's elements are valid, distinct and exclusive for `'a`, the lifetime of the result.
        Self { any: unsafe { AnyMut::new(first, geometry) }, element: PhantomData }
    }

    #[inline]
    pub(crate) fn any(self) -> AnyMut<'a> {
        self.any
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.any.shape()
    }

    /// The distance in elements along each axis. It means nothing on an axis shorter than 2.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        self.any.strides()
    }

    /// The address of the element whose indices are all 0.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.any.first().cast()
    }

    /// The elements, if they lie in row-major order without gaps.
    #[inline]
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.any.is_contiguous().then(|| match self.any.shape().elements() {
            0 => &mut [][..],
            // SAFETY: the view borrows exactly these elements, and the result borrows the view.
            len => unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), len) },
        })
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> TensorRef<'_, T> {
        // SAFETY: the result borrows `self`.
        unsafe { TensorRef::from_geometry(self.any.first().cast(), *self.any) }
    }

    /// Lends the elements for writing, which keeps `self` for later.
    #[inline]
    pub fn view_mut(&mut self) -> TensorMut<'_, T> {
        TensorMut { any: self.any.reborrow(), element: PhantomData }
    }

    /// A range of one axis.
    ///
    /// # Errors
    /// If there is no such axis, or the range is not within it.
    pub fn narrow(self, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(Self { any: self.any.narrow(axis, range).named("TensorMut::narrow")?, ..self })
    }

    /// The parts of one axis before `at` and from `at` on. One can be read while the other is written.
    ///
    /// # Errors
    /// If there is no such axis, or `at` is beyond its end.
    pub fn split_at_mut(self, axis: usize, at: usize) -> Result<(Self, Self)> {
        let part = |range| {
            // SAFETY: `self` is consumed, and the two ranges share no element.
            let whole: AnyMut<'a> = unsafe { self.any.alias() };
            Ok(Self { any: whole.narrow(axis, range)?, element: PhantomData })
        };
        let parts = self.any.len_of(axis).and_then(|len| Ok((part(0..at)?, part(at..len)?)));
        parts.named("TensorMut::split_at_mut")
    }

    /// Reorders the axes: axis `i` of the result is axis `axes[i]`.
    ///
    /// # Errors
    /// If `axes` does not name each axis once.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        Ok(Self { any: self.any.permute(axes).named("TensorMut::permute")?, ..self })
    }

    /// The same elements in the same order, under another shape.
    ///
    /// # Errors
    /// If the sizes differ, or if the new shape merges axes that are not evenly spaced.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { any: self.any.reshape(shape).named("TensorMut::reshape")?, ..self })
    }
}

impl<'a, T: Item> From<&'a mut [T]> for TensorMut<'a, T> {
    #[inline]
    fn from(data: &'a mut [T]) -> Self {
        let geometry = Geometry::contiguous(Shape::of_checked(&[data.len()]));
        // SAFETY: the geometry covers `data`, each element once.
        unsafe { Self::from_geometry(data.as_mut_ptr(), geometry) }
    }
}

impl<'a, T: Item, const LEN: usize> From<&'a mut [T; LEN]> for TensorMut<'a, T> {
    #[inline]
    fn from(data: &'a mut [T; LEN]) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Item> From<&'a mut Vec<T>> for TensorMut<'a, T> {
    #[inline]
    fn from(data: &'a mut Vec<T>) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Item> From<&'a mut TensorMut<'_, T>> for TensorMut<'a, T> {
    #[inline]
    fn from(view: &'a mut TensorMut<'_, T>) -> Self {
        view.view_mut()
    }
}

impl<'a, T: Item> From<&'a TensorMut<'_, T>> for TensorRef<'a, T> {
    #[inline]
    fn from(view: &'a TensorMut<'_, T>) -> Self {
        view.view()
    }
}

impl<'a, T: Item> From<TensorMut<'a, T>> for TensorRef<'a, T> {
    #[inline]
    fn from(view: TensorMut<'a, T>) -> Self {
        // SAFETY: `view` is consumed.
        unsafe { Self::from_geometry(view.any.first().cast(), *view.any) }
    }
}

impl<T: Item> fmt::Debug for TensorMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().debug_as("TensorMut", f)
    }
}
