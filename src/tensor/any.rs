//! Views whose element type is a run-time value, so that operators are compiled once.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use kernlet_kernels::base::DType;

use super::Geometry;
use crate::{Item, Result};

/// A tensor to read.
pub(crate) type AnyRef<'a> = AnyView<&'a ()>;
/// A tensor to read and write.
pub(crate) type AnyMut<'a> = AnyView<&'a mut ()>;

/// A strided tensor, borrowed as `Borrow` says. It dereferences to its [`Geometry`].
#[derive(Clone, Copy)]
pub(crate) struct AnyView<Borrow> {
    first: *mut u8,
    dtype: DType,
    geometry: Geometry,
    borrow: PhantomData<Borrow>,
}

// SAFETY: a view acts as a reference of the kind `Borrow` to plain numbers.
unsafe impl<Borrow: Send> Send for AnyView<Borrow> {}
// SAFETY: a shared reference to a view gives safe code only reads of those numbers.
unsafe impl<Borrow: Sync> Sync for AnyView<Borrow> {}

impl<Borrow> AnyView<Borrow> {
    /// # Safety
    /// The elements that `geometry` reaches from `first` are aligned, initialised, within one
    /// allocation, and borrowed as `Borrow` says. In an exclusive view no two of them coincide.
    #[inline]
    pub unsafe fn new<T: Item>(first: *const T, geometry: Geometry) -> Self {
        Self { first: first.cast_mut().cast(), dtype: T::STORAGE, geometry, borrow: PhantomData }
    }

    /// The address of the element whose indices are all 0.
    #[inline]
    pub fn first(&self) -> *mut u8 {
        self.first
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Another view of the same elements.
    ///
    /// # Safety
    /// The elements that the result is used to reach are borrowed as `Other` says.
    #[inline]
    pub unsafe fn alias<Other>(&self) -> AnyView<Other> {
        AnyView { first: self.first, dtype: self.dtype, geometry: self.geometry, borrow: PhantomData }
    }

    /// A shared view of the same elements.
    #[inline]
    pub fn view(&self) -> AnyRef<'_> {
        // SAFETY: the result borrows `self`.
        unsafe { self.alias() }
    }

    pub fn narrow(self, axis: usize, range: Range<usize>) -> Result<Self> {
        let (geometry, offset) = self.geometry.narrow(axis, range)?;
        Ok(Self { first: self.first.wrapping_offset(offset * self.dtype.size() as isize), geometry, ..self })
    }

    /// `len` places of one axis, `step` apart from `start` on. Panics unless there are some, all within it.
    #[inline]
    pub fn stepped(mut self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let offset = self.geometry.keep(axis, start, len, step);
        self.first = self.first.wrapping_offset(offset * self.dtype.size() as isize);
        self
    }

    /// [`Self::narrow`] for a range that is known to be within the axis, and not empty.
    #[inline]
    pub fn part(self, axis: usize, range: Range<usize>) -> Self {
        self.stepped(axis, range.start, range.len(), 1)
    }

    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.permute(axes)?, ..self })
    }

    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.reshape(shape)?, ..self })
    }
}

impl AnyRef<'_> {
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        Ok(Self { geometry: self.geometry.broadcast_to(shape)?, ..self })
    }
}

impl AnyMut<'_> {
    /// An exclusive view of the same elements, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> AnyMut<'_> {
        // SAFETY: the result borrows `self` exclusively.
        unsafe { self.alias() }
    }
}

impl<Borrow> Deref for AnyView<Borrow> {
    type Target = Geometry;

    #[inline]
    fn deref(&self) -> &Geometry {
        &self.geometry
    }
}
