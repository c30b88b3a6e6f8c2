//! Bringing queries and masks into a strip, and results out of it.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::softmax::reciprocal;
use super::{Line, registers};
use crate::base::order::attention::STRIP;
use crate::base::{DType, MAX_LANES, Rows, RowsMut};
use crate::simd::{F32s, Vector, in_register, opaque};

/// How the columns of some rows enter the lines of a strip.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    /// They replace them, after a product with this.
    Scaled(f32),
    Added,
}

/// Puts the first `len` columns of the rows from `first_row` on into lines, and zeros into those up to the next
/// multiple of a register. Lanes beyond the last row repeat it.
pub(super) struct IntoStrip<'a> {
    pub rows: &'a Rows<'a>,
    pub first_row: usize,
    pub len: usize,
    pub lines: &'a mut [Line],
    pub entry: Entry,
}

impl WithSimd for IntoStrip<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { rows, first_row, len, lines, entry }, lanes) = (self, S::F32_LANES);
        let rows = *rows;
        assert!(first_row < rows.count() && len <= rows.row_len());
        let (last_row, lines) = (rows.count() - 1, &mut lines[..len.next_multiple_of(lanes)]);
        for lane in registers::<S>() {
            for (index, lines) in lines.chunks_exact_mut(lanes).enumerate() {
                let (column, mut square) = (index * lanes, [F32s::zero(simd); MAX_LANES]);
                // Tied to the column, or the addresses of all rows are worked out ahead and spilled.
                let first = opaque((first_row + lane + column) as isize) as usize - column;
                for i in 0..lanes {
                    let from = rows.row::<f32>((first + i).min(last_row)).as_ptr();
                    // SAFETY: the row has `len` elements.
                    square[i] =
                        unsafe { F32s::read_partial(simd, from.add(column), lanes.min(len - column)) };
                }
                F32s::transpose(&mut square);
                for i in 0..lanes {
                    let entered = match entry {
                        Entry::Scaled(scale) => square[i] * scale,
                        Entry::Added => square[i] + F32s::load(simd, &lines[i][lane..]),
                    };
                    entered.store(&mut lines[i][lane..]);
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

/// Divides lines by `total`, and makes them the columns of the rows from `first_row` on. It reads them up to
/// the next multiple of a register.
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
        assert!(first_row < rows.count() && rows.dtype() == DType::F32);
        let (lanes, len) = (S::F32_LANES, rows.row_len());
        let (count, grid) = (STRIP.min(rows.count() - first_row), rows.grid());
        for register in 0..count.div_ceil(lanes) {
            let (lane, stride) = (register * lanes, grid.strides[1]);
            let factor = reciprocal(F32s::load(simd, &total[lane..]));
            for (index, lines) in lines[..len.next_multiple_of(lanes)].chunks_exact(lanes).enumerate() {
                let (column, mut square) = (index * lanes, [F32s::zero(simd); MAX_LANES]);
                for i in 0..lanes {
                    square[i] = F32s::load(simd, &lines[i][lane..]) * factor;
                }
                F32s::transpose(&mut square);
                // Backwards, as the lanes beyond the last row go to it too.
                let last = lanes.min(count - lane) - 1;
                let mut to = grid
                    .first
                    .cast::<f32>()
                    .wrapping_offset((first_row + lane + last) as isize * stride + column as isize);
                for back in 0..lanes {
                    let i = lanes - 1 - back;
                    // SAFETY: `to` lies in a row, which has `len` elements and is borrowed exclusively.
                    unsafe { square[i].write_partial(to, lanes.min(len - column)) };
                    to = in_register(if i <= last { to.wrapping_offset(-stride) } else { to }).cast_mut();
                }
            }
        }
    }
}
