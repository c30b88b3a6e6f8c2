//! The product of a matrix of any strides with strips, which gives both the scores and the sums.
//!
//! A register tile is a few rows of the matrix, whose elements are broadcast, by up to four vectors.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::Line;
use super::softmax::Running;
use super::upcoming::Upcoming;
use crate::base::order::attention::STRIP;
use crate::base::{DType, Grid};
use crate::gemm::best_vectors;
use crate::simd::{Capable, F32s, Kernel, Target, opaque, prefetch_far};

/// The lines of some strips, and the distance in lines from one strip to the next.
pub(super) type Strips<Lines> = (Lines, usize);

/// What becomes of the numbers that a product's output holds.
#[derive(Clone, Copy)]
pub(super) enum Before<'a> {
    Dropped,
    Kept,
    /// They are multiplied by the factors of their strips, and kept.
    Scaled(&'a [Running]),
}

/// Sets line `i` of each of `strips` in `output` to `Σ matrix[i][k] * line k` of that strip in `input`.
/// Panics if a slice is too short, or if there are not 1 to 4 strips.
///
/// # Safety
/// The first plane of `matrix` is readable for `rows` by `depth` `f32`s.
#[inline]
pub(super) unsafe fn multiply(
    target: Target,
    [strips, rows, depth]: [usize; 3],
    matrix: Grid,
    (input, input_pitch): Strips<&[Line]>,
    (output, output_pitch): Strips<&mut [Line]>,
    before: Before<'_>,
    upcoming: &mut Upcoming,
) {
    debug_assert!(matrix.dtype == DType::F32);
    assert!((1..=4).contains(&strips));
    assert!((strips - 1) * input_pitch + depth <= input.len());
    assert!((strips - 1) * output_pitch + rows <= output.len());
    static ONES: Line = [1.0; STRIP];
    let factors = match before {
        Before::Dropped => None,
        Before::Kept => Some(Columns { first: ONES.as_ptr().cast_mut(), pitch: 0 }),
        Before::Scaled(running) => {
            let first =
                running[..strips].as_ptr().cast::<u8>().wrapping_add(std::mem::offset_of!(Running, factor));
            Some(Columns { first: first.cast_mut().cast(), pitch: size_of::<Running>() / size_of::<f32>() })
        }
    };
    let input = Columns { first: input.as_ptr().cast_mut().cast(), pitch: input_pitch * STRIP };
    let output = Columns { first: output.as_mut_ptr().cast(), pitch: output_pitch * STRIP };
    Product { strips, rows, depth, matrix, input, output, factors, upcoming }.dispatch(target);
}

/// Strips, as columns that are counted across them all.
#[derive(Clone, Copy)]
struct Columns {
    first: *mut f32,
    /// The numbers from one strip to the next.
    pitch: usize,
}

impl Columns {
    /// The columns from `column` on. A tile that starts within a strip ends there too.
    #[inline(always)]
    fn from(self, column: usize) -> Self {
        Self { first: self.first.wrapping_add(column / STRIP * self.pitch + column % STRIP), ..self }
    }

    /// Where a vector of a line lies.
    #[inline(always)]
    fn at<S: Simd>(self, line: usize, vector: usize) -> *mut f32 {
        self.from(vector * S::F32_LANES).first.wrapping_add(line * STRIP)
    }
}

/// The arguments of [`multiply`], which alone makes one.
struct Product<'a> {
    strips: usize,
    rows: usize,
    depth: usize,
    matrix: Grid,
    input: Columns,
    output: Columns,
    factors: Option<Columns>,
    upcoming: &'a mut Upcoming,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // SAFETY: the vectors of each call are within the strips.
        unsafe {
            if const { S::F32_LANES == STRIP } {
                match self.strips {
                    1 => {
                        for tile in 0..self.rows.div_ceil(8) {
                            self.tile::<S, 8, 1>(simd, 8 * tile, 0);
                        }
                    }
                    2 => self.all_rows::<S, 2>(simd, 0),
                    3 => self.all_rows::<S, 3>(simd, 0),
                    _ => self.all_rows::<S, 4>(simd, 0),
                }
            } else if const { best_vectors(S::CAPABILITIES) == 2 } {
                for part in 0..self.strips * STRIP / (2 * S::F32_LANES) {
                    self.all_rows::<S, 2>(simd, part * 2 * S::F32_LANES);
                }
            } else {
                for part in 0..self.strips * STRIP / (4 * S::F32_LANES) {
                    self.all_rows::<S, 4>(simd, part * 4 * S::F32_LANES);
                }
            }
        }
    }
}

impl Product<'_> {
    /// Tiles of six rows and of four add up to any even number but 2.
    ///
    /// # Safety
    /// That of [`Self::tile`].
    #[inline(always)]
    unsafe fn all_rows<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
        let mut row = 0;
        while row < self.rows {
            // SAFETY: the row exists.
            unsafe {
                if matches!(self.rows - row, 1..=4 | 7 | 8) {
                    self.tile::<S, 4, VECTORS>(simd, row, column);
                    row += 4;
                } else {
                    self.tile::<S, 6, VECTORS>(simd, row, column);
                    row += 6;
                }
            }
        }
    }

    /// Rows beyond the last repeat it, and are not stored.
    ///
    /// # Safety
    /// `row` exists, and so do `VECTORS` from `column` on, which fill whole strips or lie within one.
    #[inline(always)]
    unsafe fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) {
        debug_assert!(row < self.rows && column + VECTORS * S::F32_LANES <= self.strips * STRIP);
        let ([_, row_stride, step], height) = (self.matrix.strides, self.rows - row);
        let mut rows = [self.matrix.first.cast::<f32>().cast_const(); HEIGHT];
        for i in 0..HEIGHT {
            rows[i] = rows[i].wrapping_offset((row + i.min(height - 1)) as isize * row_stride);
        }
        let (input, output) = (self.input.from(column), self.output.from(column));
        let mut sums = [[F32s::zero(simd); VECTORS]; HEIGHT];
        // SAFETY: `multiply` has checked the lines of the strips, and its caller vouches for the matrix.
        unsafe {
            let (mut offset, (mut later, pace)) =
                (0, self.upcoming.take(self.depth).unwrap_or((input.first.cast(), 0)));
            for k in 0..self.depth {
                let mut line = [F32s::zero(simd); VECTORS];
                for j in 0..VECTORS {
                    line[j] = F32s::read(simd, input.at::<S>(k, j));
                }
                for i in 0..HEIGHT {
                    let element = F32s::splat(simd, rows[i].offset(offset).read());
                    for j in 0..VECTORS {
                        sums[i][j] = line[j].mul_add(element, sums[i][j]).pinned();
                    }
                }
                prefetch_far(later);
                (offset, later) = (opaque(offset + step), later.wrapping_offset(pace));
            }
            if let Some(factors) = self.factors {
                for j in 0..VECTORS {
                    let factor = F32s::read(simd, factors.from(column).at::<S>(0, j));
                    for i in 0..HEIGHT {
                        let before = F32s::read(simd, output.at::<S>(row + i.min(height - 1), j));
                        sums[i][j] = before.mul_add(factor, sums[i][j]);
                    }
                }
            }
            for i in 0..HEIGHT {
                if i < height {
                    for j in 0..VECTORS {
                        sums[i][j].write(output.at::<S>(row + i, j));
                    }
                }
            }
        }
    }
}
