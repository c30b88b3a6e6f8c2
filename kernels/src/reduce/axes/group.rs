//! Lines that a kernel can read where they lie.

use crate::base::{DType, Grid};

/// Planes of lines, which lie as rows or as columns. Their results are dense, plane after plane.
#[derive(Clone, Copy)]
pub(super) struct Group {
    size: [usize; 3],
    grid: Grid,
    in_rows: bool,
}

impl Group {
    /// Panics if `size` is empty, or if the elements are not adjacent as `in_rows` says: along each
    /// line, or else from line to line.
    ///
    /// # Safety
    /// The grid is readable for `size` while the result is used.
    #[inline]
    pub unsafe fn new(size @ [planes, lines, len]: [usize; 3], grid: Grid, in_rows: bool) -> Self {
        assert!(planes > 0 && lines > 0 && len > 0 && grid.strides[if in_rows { 2 } else { 1 }] == 1);
        Self { size, grid, in_rows }
    }

    /// The same lines, in one plane if they are evenly spaced.
    #[inline]
    pub fn flattened(self) -> Self {
        let ([planes, lines, len], [plane, line, _]) = (self.size, self.grid.strides);
        let is_even = plane == line.wrapping_mul(lines as isize);
        if is_even { Self { size: [1, planes * lines, len], ..self } } else { self }
    }

    /// The planes, the lines of each, and their length.
    #[inline(always)]
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    #[inline(always)]
    pub fn lines(&self) -> usize {
        self.size[0] * self.size[1]
    }

    #[inline(always)]
    pub fn in_rows(&self) -> bool {
        self.in_rows
    }

    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.grid.dtype
    }

    /// The distance between the lines of a plane.
    #[inline(always)]
    pub fn pitch(&self) -> isize {
        self.grid.strides[1]
    }

    /// The distance between the elements of a line.
    #[inline(always)]
    pub fn step(&self) -> isize {
        self.grid.strides[2]
    }

    /// The address of a line's first element, if that is a `T`.
    #[inline(always)]
    pub fn start<T>(&self, plane: usize, line: usize) -> *const T {
        let offset = plane as isize * self.grid.strides[0] + line as isize * self.grid.strides[1];
        self.grid.first.cast::<T>().wrapping_offset(offset)
    }
}
