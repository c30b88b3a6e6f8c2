//! The view that operators read.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use super::{AnyRef, Geometry, Shape};
use crate::error::{Named, ensure};
use crate::{Item, Result};

/// A tensor to read: a pointer, a shape of up to six axes, and signed strides in elements.
///
/// Operators take anything that converts to one: a [`&Tensor`](crate::Tensor), or a slice, `Vec`
/// or array, which have one axis. Any strides give the right result, and dense rows are fast.
///
/// ```
/// use kernlet::TensorRef;
///
/// let matrix = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
/// assert_eq!(matrix.narrow(1, 1..3)?.to_vec()?, [2.0, 3.0, 5.0, 6.0]);
/// assert_eq!(matrix.permute(&[1, 0])?.get(&[2, 0]), Some(3.0));
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct TensorRef<'a, T = f32> {
    any: AnyRef<'a>,
    element: PhantomData<&'a [T]>,
}

impl<'a, T: Item> TensorRef<'a, T> {
    /// Views `data` in row-major order.
    ///
    /// # Errors
    /// If `shape` is beyond the limits of [`Shape::new`], or does not hold exactly `data`.
    #[inline]
    pub fn new(data: &'a [T], shape: &[usize]) -> Result<Self> {
        let geometry = Geometry::covering(data.len(), shape).named("TensorRef::new")?;
        // SAFETY: the geometry covers `data`.
        Ok(unsafe { Self::from_geometry(data.as_ptr(), geometry) })
    }

    /// Views one value as a tensor with no axes, which broadcasts to any shape.
    #[inline]
    pub fn scalar(value: &'a T) -> Self {
        // SAFETY: no axes make one element.
        unsafe { Self::from_geometry(value, Geometry::contiguous(Shape::of_checked(&[]))) }
    }

    /// Views `data` with any strides, zero and negative ones too. `data[0]` is the element with the
    /// lowest address, so a negative stride starts at the far end of its axis.
    ///
    /// # Errors
    /// If `shape` is beyond the limits, `strides` has another length, or `data` is too short.
    pub fn with_strides(data: &'a [T], shape: &[usize], strides: &[isize]) -> Result<Self> {
        let geometry = Geometry::strided(shape, strides).named("TensorRef::with_strides")?;
        let first = geometry.first_within(data.len()).named("TensorRef::with_strides")?;
        // SAFETY: from `first`, the geometry stays within `data`.
        Ok(unsafe { Self::from_geometry(data.as_ptr().add(first), geometry) })
    }

    /// Views memory whose element with all indices 0 is at `first`.
    ///
    /// # Errors
    /// If `shape` is beyond the limits, or `strides` has another length.
    ///
    /// # Safety
    /// The elements that `shape` and `strides` reach are aligned, initialised and within one
    /// allocation, and nothing writes them during `'a`. The gaps between them are never touched.
    pub unsafe fn from_raw_parts(first: *const T, shape: &[usize], strides: &[isize]) -> Result<Self> {
        let geometry = Geometry::strided(shape, strides).named("TensorRef::from_raw_parts")?;
        // SAFETY: the geometry reaches exactly the elements of `shape` and `strides`, which are valid
        // and unwritten during `'a`.
        Ok(unsafe { Self::from_geometry(first, geometry) })
    }

    /// # Safety
    /// That of [`AnyRef::new`].
    #[inline]
    pub(super) unsafe fn from_geometry(first: *const T, geometry: Geometry) -> Self {
        // SAFETY: the geometry's elements are valid and shared for `'a`, the lifetime of the result.
        Self { any: unsafe { AnyRef::new(first, geometry) }, element: PhantomData }
    }

    #[inline]
    pub(crate) fn any(self) -> AnyRef<'a> {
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
    pub fn as_ptr(&self) -> *const T {
        self.any.first().cast()
    }

    /// The elements, if they lie in row-major order without gaps.
    #[inline]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        self.any.is_contiguous().then(|| match self.any.shape().elements() {
            0 => &[][..],
            // SAFETY: the view borrows exactly these elements.
            len => unsafe { std::slice::from_raw_parts(self.as_ptr(), len) },
        })
    }

    /// The element at `index`, if there is one.
    pub fn get(&self, index: &[usize]) -> Option<T> {
        // SAFETY: the offset is that of an element.
        self.any.offset_of(index).map(|offset| unsafe { self.as_ptr().offset(offset).read() })
    }

    /// The elements in row-major order, one by one. [`ops::convert`](crate::ops::convert) copies faster.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        let view = *self;
        (0..view.any.shape().elements()).map(move |position| {
            let offset =
                if view.any.is_contiguous() { position as isize } else { view.any.offset_of_nth(position) };
            // SAFETY: the offset is that of an element.
            unsafe { view.as_ptr().offset(offset).read() }
        })
    }

    /// A copy of the elements in row-major order.
    ///
    /// # Errors
    /// If the memory cannot be had. With strides of zero, a view can be far larger than its data.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (mut copy, len) = (Vec::new(), self.any.shape().elements());
        let reserved = copy.try_reserve_exact(len).is_ok();
        ensure!(reserved, Resources, "TensorRef::to_vec: cannot allocate {} bytes", len * size_of::<T>());
        match self.as_slice() {
            Some(elements) => copy.extend_from_slice(elements),
            None => copy.extend(self.iter()),
        }
        Ok(copy)
    }

    /// A range of one axis.
    ///
    /// # Errors
    /// If there is no such axis, or the range is not within it.
    pub fn narrow(self, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(Self { any: self.any.narrow(axis, range).named("TensorRef::narrow")?, ..self })
    }

    /// Reorders the axes: axis `i` of the result is axis `axes[i]`.
    ///
    /// # Errors
    /// If `axes` does not name each axis once.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        Ok(Self { any: self.any.permute(axes).named("TensorRef::permute")?, ..self })
    }

    /// The same elements in the same order, under another shape.
    ///
    /// # Errors
    /// If the sizes differ, or if the new shape merges axes that are not evenly spaced.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { any: self.any.reshape(shape).named("TensorRef::reshape")?, ..self })
    }

    /// Repeats the elements without a copy, as NumPy's `broadcast_to` does.
    ///
    /// ```
    /// let row = kernlet::TensorRef::from(&[1.0f32, 2.0]);
    /// assert_eq!(row.broadcast_to(&[2, 2])?.to_vec()?, [1.0, 2.0, 1.0, 2.0]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` is beyond the limits or has fewer axes, or an axis differs and is not of length 1 here.
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { any: self.any.broadcast_to(shape).named("TensorRef::broadcast_to")?, ..self })
    }
}

impl<'a, T: Item> From<&'a [T]> for TensorRef<'a, T> {
    #[inline]
    fn from(data: &'a [T]) -> Self {
        // SAFETY: the geometry covers `data`.
        unsafe { Self::from_geometry(data.as_ptr(), Geometry::contiguous(Shape::of_checked(&[data.len()]))) }
    }
}

impl<'a, T: Item, const LEN: usize> From<&'a [T; LEN]> for TensorRef<'a, T> {
    #[inline]
    fn from(data: &'a [T; LEN]) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Item> From<&'a Vec<T>> for TensorRef<'a, T> {
    #[inline]
    fn from(data: &'a Vec<T>) -> Self {
        data.as_slice().into()
    }
}

impl<'a, T: Item> From<&TensorRef<'a, T>> for TensorRef<'a, T> {
    #[inline]
    fn from(view: &TensorRef<'a, T>) -> Self {
        *view
    }
}

impl<T: Item> TensorRef<'_, T> {
    /// Prints the view under the name of the type that holds it.
    pub(super) fn debug_as(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("shape", &self.shape())
            .field("strides", &self.strides())
            .field("first", &self.iter().take(8).collect::<Vec<_>>())
            .finish()
    }
}

impl<T: Item> fmt::Debug for TensorRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_as("TensorRef", f)
    }
}
