//! A [thin](super::thin) product whose many lines are adjacent across the depth: a vector holds one
//! strand of neighbouring sums.
//!
//! A register tile takes one strand of several few lines, or neighbouring strands of one. The strands
//! wait in scratch meanwhile, so that the large operand is read only some rows at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::join::quarter;
use super::matrix::Matrix;
use super::thin::{FewLines, Sums};
use crate::base::order::STRANDS;
use crate::base::tuning::matmul::{THIN_COLUMNS, strand_chain};
use crate::base::{Float, MAX_LANES, parts, with_float};
use crate::gemm::best_vectors;
use crate::simd::{Capable, F32s, Kernel, Target};

/// The most lines in a tile.
const LINES: usize = 4;

pub(super) const SPARE_LEN: usize = LINES * STRANDS * (THIN_COLUMNS + MAX_LANES);

/// Adds the products of `few` with `many`, which has a row for each step, to `sums`.
/// Panics unless `many` lies in rows, and has no more of them than the few lines have elements.
#[inline]
pub(super) fn add(target: Target, few: FewLines<'_>, many: Matrix<'_>, sums: &mut Sums, spare: &mut [f32]) {
    let [depth, columns] = many.size();
    assert!(many.lies_in_rows() && columns <= THIN_COLUMNS && spare.len() >= SPARE_LEN);
    assert!(depth.next_multiple_of(STRANDS) <= few.pitch && few.count * few.pitch <= few.elements.len());
    for lines in parts(few.count, LINES) {
        let first = lines.start;
        with_float!(many.dtype(), T => Strands::<T> { few, first, many, spare, element: PhantomData }.dispatch(target));
        Join { strands: spare, sums: &mut sums[lines], columns }.dispatch(target);
    }
}

/// The arguments of [`add`], checked.
struct Strands<'a, T> {
    few: FewLines<'a>,
    /// The first of the few lines that it takes.
    first: usize,
    many: Matrix<'a>,
    /// For each line of a tile and each strand, the columns in whole vectors.
    spare: &'a mut [f32],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for Strands<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        match self.few.count - self.first {
            1 if const { best_vectors(S::CAPABILITIES) == 2 } => self.sum_strands::<S, 1, 8, true>(simd),
            1 => self.sum_strands::<S, 4, 4, true>(simd),
            _ if const { best_vectors(S::CAPABILITIES) == 2 } => self.sum_strands::<S, LINES, 2, false>(simd),
            _ => self.sum_strands::<S, LINES, 4, false>(simd),
        }
    }
}

/// Adds the joined `strands` of some lines to their `sums`.
struct Join<'a> {
    strands: &'a [f32],
    sums: &'a mut [[f32; THIN_COLUMNS]],
    columns: usize,
}

impl WithSimd for Join<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (lanes, pitch) = (S::F32_LANES, Matrix::spare_pitch(self.columns));
        for line in 0..self.sums.len() {
            for vector in 0..self.columns.div_ceil(lanes) {
                let strands = &self.strands[line * STRANDS * pitch + vector * lanes..];
                let mut quarters = [F32s::zero(simd); 4];
                for i in 0..4 {
                    quarters[i] = quarter(
                        i,
                        #[inline(always)]
                        |strand| F32s::load(simd, &strands[strand * pitch..]),
                    );
                }
                let ([a, b, c, d], sums) = (quarters, &mut self.sums[line][vector * lanes..]);
                (F32s::load(simd, sums) + ((a + b) + (c + d))).store(sums);
            }
        }
    }
}

/// Where each row of a tile starts.
struct Tile<T, const HEIGHT: usize> {
    many: [*const T; HEIGHT],
    few: [*const f32; HEIGHT],
    strands: [*mut f32; HEIGHT],
    /// The steps that it takes, and the distance between their rows.
    steps: usize,
    stride: isize,
    /// Whether the strands start here, and so are not read.
    starts: bool,
}

impl<T: Float> Strands<'_, T> {
    /// Sums all strands of a tile's lines, or of one line `ALONE`.
    #[inline(always)]
    fn sum_strands<S: Simd, const HEIGHT: usize, const VECTORS: usize, const ALONE: bool>(
        &mut self,
        simd: S,
    ) {
        let (few, line, many, lanes) = (self.few, self.first, self.many, S::F32_LANES);
        let ([depth, columns], spread) = (many.size(), if ALONE { HEIGHT } else { 1 });
        let (pitch, whole) = (Matrix::spare_pitch(columns), depth / STRANDS);
        let (chain, mut turn) = (strand_chain(many.pitch().unsigned_abs() * size_of::<T>(), spread), 0);
        while turn * STRANDS < depth {
            let steps = if turn < whole { chain.min(whole - turn) } else { 1 };
            for group in 0..STRANDS / spread {
                let mut tile = Tile {
                    many: [many.row::<T>(0); HEIGHT],
                    few: [few.elements.as_ptr(); HEIGHT],
                    strands: [self.spare.as_mut_ptr(); HEIGHT],
                    steps,
                    stride: many.pitch().wrapping_mul(STRANDS as isize),
                    starts: turn == 0,
                };
                for i in 0..HEIGHT {
                    let (offset, strand) = if ALONE { (0, group * HEIGHT + i) } else { (i, group) };
                    let (step, own) = (turn * STRANDS + strand, (line + offset).min(few.count - 1));
                    // A step beyond the depth multiplies zeros, and a line beyond the last repeats it.
                    tile.many[i] = if step < depth { many.row(step) } else { ZEROS.as_ptr().cast() };
                    tile.few[i] = tile.few[i].wrapping_add(own * few.pitch + step);
                    tile.strands[i] = tile.strands[i].wrapping_add((offset * STRANDS + strand) * pitch);
                }
                let mut at = 0;
                // SAFETY: the tile's steps lie within the few lines and their zeros, and within the depth or
                // `ZEROS`. Its columns lie within the rows, and its vectors within the strands.
                unsafe {
                    while at + VECTORS * lanes <= columns {
                        tile.add::<S, VECTORS, ALONE>(simd, at, lanes);
                        at += VECTORS * lanes;
                    }
                    while at < columns {
                        tile.add::<S, 1, ALONE>(simd, at, lanes.min(columns - at));
                        at += lanes;
                    }
                }
            }
            turn += steps;
        }
    }
}

/// A row of any type.
static ZEROS: [f32; THIN_COLUMNS] = [0.0; _];

impl<T: Float, const HEIGHT: usize> Tile<T, HEIGHT> {
    /// Adds to `VECTORS` from column `at` on. A single one has `len` columns. The rows have the same row of
    /// the many lines, unless they are strands of one line `ALONE`.
    ///
    /// # Safety
    /// The pointers have those columns, at each of the steps.
    #[inline(always)]
    unsafe fn add<S: Simd, const VECTORS: usize, const ALONE: bool>(&self, simd: S, at: usize, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        let (lanes, zero) = (S::F32_LANES, F32s::zero(simd));
        let (mut sums, mut vectors) = ([[zero; VECTORS]; HEIGHT], [zero; VECTORS]);
        // SAFETY: these are those columns and steps.
        unsafe {
            if !self.starts {
                for i in 0..HEIGHT {
                    for j in 0..VECTORS {
                        sums[i][j] = F32s::read(simd, self.strands[i].add(at + j * lanes));
                    }
                }
            }
            for step in 0..self.steps {
                for i in 0..HEIGHT {
                    let factor = F32s::splat(simd, *self.few[i].add(step * STRANDS));
                    for j in 0..VECTORS {
                        if ALONE || i == 0 {
                            let from = self.many[i].offset(step as isize * self.stride).add(at + j * lanes);
                            vectors[j] = if VECTORS == 1 {
                                F32s::read_partial(simd, from, len)
                            } else {
                                F32s::read(simd, from)
                            };
                        }
                        sums[i][j] = vectors[j].mul_add(factor, sums[i][j]);
                    }
                }
            }
            for i in 0..HEIGHT {
                for j in 0..VECTORS {
                    sums[i][j].write(self.strands[i].add(at + j * lanes));
                }
            }
        }
    }
}
