//! Equally long runs of elements, a fixed distance apart.

use std::marker::PhantomData;

use super::{DType, Element, Grid};

/// Rows to read.
pub type Rows<'a> = RowsView<&'a ()>;
/// Rows to read and write.
pub type RowsMut<'a> = RowsView<&'a mut ()>;

/// `count` rows of `row_len` adjacent elements each.
#[derive(Clone, Copy, Debug)]
pub struct RowsView<Borrow> {
    first: *mut u8,
    dtype: DType,
    count: usize,
    row_len: usize,
    stride: isize,
    borrow: PhantomData<Borrow>,
}

// SAFETY: a view acts as a reference of the kind `Borrow` to plain numbers.
unsafe impl<Borrow: Send> Send for RowsView<Borrow> {}
// SAFETY: as above.
unsafe impl<Borrow: Sync> Sync for RowsView<Borrow> {}

impl<Borrow> RowsView<Borrow> {
    /// Views rows whose starts are `stride` elements apart.
    ///
    /// # Safety
    /// The elements are aligned, initialised, of type `dtype`, and borrowed as `Borrow` says. In an
    /// exclusive view no two of them coincide.
    #[inline(always)]
    pub unsafe fn from_raw_parts(
        first: *mut u8,
        dtype: DType,
        count: usize,
        row_len: usize,
        stride: isize,
    ) -> Self {
        Self { first, dtype, count, row_len, stride, borrow: PhantomData }
    }

    /// The type of the elements.
    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of rows.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of elements in a row.
    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.row_len
    }

    /// One row. Panics if there is no such row, or if `T` is not the element type.
    #[inline(always)]
    pub fn row<T: Element>(&self, index: usize) -> &[T] {
        // SAFETY: a row of the view, borrowed for no longer than `self`.
        unsafe { &*self.raw_row(index) }
    }

    #[inline(always)]
    fn raw_row<T: Element>(&self, index: usize) -> *mut [T] {
        assert!(T::DTYPE == self.dtype && index < self.count);
        let start = self.first.cast::<T>().wrapping_offset(index as isize * self.stride);
        std::ptr::slice_from_raw_parts_mut(start, self.row_len)
    }
}

impl RowsMut<'_> {
    /// The rows as the one plane of a grid.
    #[inline(always)]
    pub(crate) fn grid(&mut self) -> Grid {
        Grid { first: self.first, dtype: self.dtype, strides: [0, self.stride, 1] }
    }

    /// One row. Panics if there is no such row, or if `T` is not the element type.
    #[inline(always)]
    pub fn row_mut<T: Element>(&mut self, index: usize) -> &mut [T] {
        // SAFETY: a row of the view, borrowed exclusively for no longer than `self`.
        unsafe { &mut *self.raw_row(index) }
    }
}
