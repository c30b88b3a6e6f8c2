//! Where the elements of an operand lie.

use super::DType;

/// Planes of rows of elements. The operands of one call share their size, which is passed beside them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The address of the first element.
    pub first: *mut u8,
    /// The type of the elements.
    pub dtype: DType,
    /// The distances in elements between planes, between rows and within a row. Zero broadcasts.
    pub strides: [isize; 3],
}

impl Grid {
    /// Elements of `size` without gaps.
    #[inline]
    pub(crate) fn dense(first: *mut u8, dtype: DType, [_, rows, len]: [usize; 3]) -> Self {
        Self { first, dtype, strides: [(rows * len) as isize, len as isize, 1] }
    }

    /// The grid that starts at the element `place`.
    #[inline]
    pub(crate) fn at(self, place: [usize; 3]) -> Self {
        let offset: isize = (0..3).map(|axis| place[axis] as isize * self.strides[axis]).sum();
        Self { first: self.first.wrapping_offset(offset * self.dtype.size() as isize), ..self }
    }

    /// Whether the elements of `size` lie in order without gaps.
    #[inline]
    pub(crate) fn is_dense(&self, size: [usize; 3]) -> bool {
        let dense = Self::dense(self.first, self.dtype, size);
        (0..3).all(|axis| size[axis] == 1 || self.strides[axis] == dense.strides[axis])
    }
}
