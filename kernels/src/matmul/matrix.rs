//! One strided matrix of any float type.

use std::marker::PhantomData;
use std::ops::Range;

use crate::base::tuning::matmul::{DISTANT_BAND, DISTANT_BYTES};
use crate::base::{DType, Element, Grid, Image, MAX_LANES, parts};
use crate::elementwise::copy_grid;
use crate::simd::Target;

/// Elements that are borrowed for reading.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    first: *mut u8,
    dtype: DType,
    size: [usize; 2],
    strides: [isize; 2],
    borrow: PhantomData<&'a ()>,
}

impl<'a> Matrix<'a> {
    /// Row `index` of an image. Panics if there is none, or if its channels are not evenly spaced.
    #[inline]
    pub fn of(image: Image<'a>, index: usize) -> Self {
        let ([_, rows, columns], strides) = (image.size(), image.strides());
        assert!(strides.quad == strides.lane.wrapping_mul(4));
        Self {
            first: image.crop(index..index + 1, 0..rows).first_byte(),
            dtype: image.dtype(),
            size: [rows, columns],
            strides: [strides.column, strides.lane],
            borrow: PhantomData,
        }
    }

    /// The first `columns` of each row of `pitch` elements in `bytes`. Panics unless they are aligned.
    #[inline]
    pub fn pitched(bytes: &'a [u8], dtype: DType, pitch: usize, columns: usize) -> Self {
        assert!(columns <= pitch && bytes.as_ptr().addr().is_multiple_of(dtype.size()));
        Self {
            first: bytes.as_ptr().cast_mut(),
            dtype,
            size: [bytes.len() / dtype.size() / pitch, columns],
            strides: [pitch as isize, 1],
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Rows and columns.
    #[inline(always)]
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The distance from a row to the next.
    #[inline(always)]
    pub fn pitch(&self) -> isize {
        self.strides[0]
    }

    /// Whether the elements of a row are adjacent.
    #[inline(always)]
    pub fn lies_in_rows(&self) -> bool {
        self.strides[1] == 1 || self.size[1] <= 1
    }

    /// The address of a row's first element. Panics unless `T` is the element type.
    #[inline(always)]
    pub fn row<T: Element>(&self, index: usize) -> *const T {
        assert!(T::DTYPE == self.dtype);
        self.first.cast::<T>().wrapping_offset(index as isize * self.strides[0])
    }

    /// The bytes from the first element to the end of the last row, if there is little else among them.
    #[inline]
    pub fn stretch(&self) -> Option<(*const u8, usize)> {
        let along = |[lines, len]: [usize; 2], [across, along]: [isize; 2]| {
            (along == 1 && (len..2 * len).contains(&(across as usize))).then(|| lines * across as usize)
        };
        let flipped = self.transposed();
        let len = along(self.size, self.strides).or(along(flipped.size, flipped.strides))?;
        Some((self.first, len * self.dtype.size()))
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { size: [self.size[1], self.size[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// Panics if it reaches outside.
    #[inline]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.size[0] && columns.end <= self.size[1]);
        let size = [rows.len(), columns.len()];
        Self { first: self.grid().at([0, rows.start, columns.start]).first, size, ..self }
    }

    #[inline(always)]
    fn grid(&self) -> Grid {
        Grid { first: self.first, dtype: self.dtype, strides: [0, self.strides[0], self.strides[1]] }
    }

    /// Copies the rows `pitch` elements apart, and leaves the rest of `to`. Panics if it is too short.
    #[inline]
    pub fn copy_to<T: Element>(&self, target: Target, to: &mut [T], pitch: usize) {
        let [rows, columns] = self.size;
        if rows == 0 || columns == 0 {
            return;
        }
        assert!(columns <= pitch && (rows - 1) * pitch + columns <= to.len());
        let to = Grid { first: to.as_mut_ptr().cast(), dtype: T::DTYPE, strides: [0, pitch as isize, 1] };
        // Distant columns are each a stream, so only a few are read at a time.
        let is_distant = self.strides[1].unsigned_abs() * self.dtype.size() >= DISTANT_BYTES && rows > 16;
        for band in parts(columns, if is_distant { DISTANT_BAND } else { columns }) {
            let place = [0, 0, band.start];
            // SAFETY: the matrix is borrowed, and the rows of `to` lie apart in an exclusive slice.
            unsafe { copy_grid(target, [1, rows, band.len()], self.grid().at(place), to.at(place)) }
        }
    }

    /// The same numbers as rows of adjacent `f32`s, copied to `spare` if there is any.
    /// Panics if that is too short, or if there is none and they lie otherwise.
    #[inline]
    pub fn in_rows_of_f32<'b>(self, target: Target, spare: &'b mut [f32]) -> Matrix<'b>
    where
        'a: 'b,
    {
        let [rows, columns] = self.size;
        if spare.is_empty() || columns == 0 {
            assert!(columns == 0 || self.dtype == DType::F32 && self.lies_in_rows());
            return Matrix { dtype: DType::F32, ..self };
        }
        let pitch = Self::spare_pitch(columns);
        self.copy_to(target, spare, pitch);
        Matrix::pitched(bytemuck::cast_slice(&spare[..rows * pitch]), DType::F32, pitch, columns)
    }

    /// The distance between the rows of such a copy: an odd number of cache lines, so that they spread
    /// over the cache's sets.
    #[inline]
    pub fn spare_pitch(columns: usize) -> usize {
        (columns.div_ceil(MAX_LANES) | 1) * MAX_LANES
    }
}
