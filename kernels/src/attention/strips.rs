//! Bringing queries and masks into a strip, and results out of it.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::softmax::reciprocal;
use super::{Line, registers};
use crate::base::order::attention::STRIP;
use crate::base::{DType, MAX_LANES, Rows, RowsMut};
use crate::simd::{F32s, Vector};

/// How the columns of some rows enter the lines of a strip.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    /// They replace them, after a product with this.
    Scaled(f32),
    Added,
}

/// Puts a column of the rows from `first_row` on into each line. Lanes beyond the last row repeat it.
pub(super) struct IntoStrip<'a> {
    pub rows: Rows<'a>,
    pub first_row: usize,
    pub lines: &'a mut [Line],
    pub entry: Entry,
}

impl WithSimd for IntoStrip<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { rows, first_row, lines, entry } = self;
        assert!(first_row < rows.count() && lines.len() <= rows.row_len());
        let (lanes, len) = (S::F32_LANES, lines.len());
        for lane in registers::<S>() {
            let mut starts = [std::ptr::null(); MAX_LANES];
            for i in 0..lanes {
                starts[i] = rows.row::<f32>((first_row + lane + i).min(rows.count() - 1)).as_ptr();
            }
            let mut column = 0;
            while column < len {
                let (count, mut square) = (lanes.min(len - column), [F32s::zero(simd); MAX_LANES]);
                // SAFETY: a row has an element for each line, and `count` lines are left.
                unsafe {
                    let first = lines.as_mut_ptr().add(column).cast::<f32>().add(lane);
                    for i in 0..lanes {
                        square[i] = F32s::read_partial(simd, starts[i].add(column), count);
                    }
                    F32s::transpose(&mut square);
                    // Backwards, as the columns beyond the last, which are zero, go to its line too.
                    for back in 0..lanes {
                        let (i, place) =
                            (lanes - 1 - back, first.add((lanes - 1 - back).min(count - 1) * STRIP));
                        match entry {
                            Entry::Scaled(scale) => (square[i] * scale).write(place),
                            Entry::Added => (square[i] + F32s::read(simd, place)).write(place),
                        }
                    }
                }
                column += lanes;
            }
        }
    }
}

/// Adds a number to each line.
pub(super) struct AddToEveryLane<'a> {
    pub lines: &'a mut [Line],
    pub addends: &'a [f32],
}

impl WithSimd for AddToEveryLane<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for key in 0..self.lines.len() {
            for register in self.lines[key].chunks_exact_mut(S::F32_LANES) {
                (F32s::load(simd, register) + self.addends[key]).store(register);
            }
        }
    }
}

/// Adds -inf, which unlike a store keeps a NaN, to each lane of the lines from that lane's count on.
pub(super) struct HideLaterKeys<'a> {
    pub lines: &'a mut [Line],
    pub counts: &'a Line,
}

impl WithSimd for HideLaterKeys<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (zero, hidden) = (F32s::zero(simd), F32s::splat(simd, f32::NEG_INFINITY));
        for lane in registers::<S>() {
            let (counts, mut key) = (F32s::load(simd, &self.counts[lane..]), zero);
            for line in self.lines.iter_mut() {
                let addend = F32s::select(key.less(counts), zero, hidden);
                (F32s::load(simd, &line[lane..]) + addend).store(&mut line[lane..]);
                key = key + 1.0;
            }
        }
    }
}

/// Divides each line by `total`, and makes it a column of the rows from `first_row` on.
pub(super) struct OutOfStrip<'a, 'b> {
    pub lines: &'a [Line],
    pub total: &'a Line,
    pub rows: &'a mut RowsMut<'b>,
    pub first_row: usize,
}

impl WithSimd for OutOfStrip<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { lines, total, rows, first_row } = self;
        assert!(first_row < rows.count() && lines.len() == rows.row_len() && rows.dtype() == DType::F32);
        let (lanes, len) = (S::F32_LANES, lines.len());
        let (count, grid) = (STRIP.min(rows.count() - first_row), rows.grid());
        for register in 0..count.div_ceil(lanes) {
            let mut starts = [grid.first.cast::<f32>(); MAX_LANES];
            for i in 0..lanes {
                let row = first_row + (register * lanes + i).min(count - 1);
                starts[i] = starts[i].wrapping_offset(row as isize * grid.strides[1]);
            }
            let (factor, mut column) = (reciprocal(F32s::load(simd, &total[register * lanes..])), 0);
            while column < len {
                let (count, mut square) = (lanes.min(len - column), [F32s::zero(simd); MAX_LANES]);
                // SAFETY: `count` lines are left, and each has an element in the rows, which are borrowed
                // exclusively.
                unsafe {
                    let first = lines.as_ptr().add(column).cast::<f32>().add(register * lanes);
                    for i in 0..lanes {
                        square[i] = F32s::read(simd, first.add(i.min(count - 1) * STRIP)) * factor;
                    }
                    F32s::transpose(&mut square);
                    // Backwards, as the lanes beyond the last row go to it too.
                    for back in 0..lanes {
                        square[lanes - 1 - back].write_partial(starts[lanes - 1 - back].add(column), count);
                    }
                }
                column += lanes;
            }
        }
    }
}
