//! Bringing queries and masks into a strip, and results out of it.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::Line;
use super::weights::reciprocal;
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
        for lane in (0..STRIP).step_by(S::F32_LANES) {
            let mut starts = [std::ptr::null(); MAX_LANES];
            for i in 0..S::F32_LANES {
                starts[i] = rows.row::<f32>((first_row + lane + i).min(rows.count() - 1)).as_ptr();
            }
            for (index, lines) in lines.chunks_mut(S::F32_LANES).enumerate() {
                let mut square = [F32s::zero(simd); MAX_LANES];
                for i in 0..S::F32_LANES {
                    // SAFETY: a row has an element for each line.
                    square[i] =
                        unsafe { F32s::read_partial(simd, starts[i].add(index * S::F32_LANES), lines.len()) };
                }
                F32s::transpose(&mut square);
                for i in 0..S::F32_LANES {
                    let Some(line) = lines.get_mut(i) else { break };
                    let entered = match entry {
                        Entry::Scaled(scale) => square[i] * scale,
                        Entry::Added => square[i] + F32s::load(simd, &line[lane..]),
                    };
                    entered.store(&mut line[lane..]);
                }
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
        for (line, &addend) in self.lines.iter_mut().zip(self.addends) {
            for register in line.chunks_exact_mut(S::F32_LANES) {
                (F32s::load(simd, register) + addend).store(register);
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
        for lane in (0..STRIP).step_by(S::F32_LANES) {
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
        let (count, grid) = (STRIP.min(rows.count() - first_row), rows.grid());
        for lane in (0..count).step_by(S::F32_LANES) {
            let factor = reciprocal(F32s::load(simd, &total[lane..]));
            for (index, lines) in lines.chunks(S::F32_LANES).enumerate() {
                let mut square = [F32s::zero(simd); MAX_LANES];
                for i in 0..S::F32_LANES {
                    let Some(line) = lines.get(i) else { break };
                    square[i] = F32s::load(simd, &line[lane..]) * factor;
                }
                F32s::transpose(&mut square);
                let mut to = grid.at([0, first_row + lane, index * S::F32_LANES]).first.cast::<f32>();
                for i in 0..S::F32_LANES {
                    if lane + i < count {
                        // SAFETY: the row exists, is borrowed exclusively, and has an element for each line.
                        unsafe { square[i].write_partial(to, lines.len()) };
                        to = to.wrapping_offset(grid.strides[1]);
                    }
                }
            }
        }
    }
}
