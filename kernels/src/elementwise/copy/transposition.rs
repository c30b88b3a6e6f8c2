//! Seeing a copy as matrices to transpose.
//!
//! A matrix's columns are adjacent in the source, and its rows in the destination. Where an axis is
//! short, the one that continues it on that side joins it. A pixel shuffle of NHWC images thus has a
//! column for each place in a block, though the rows of a block lie far apart in the destination.

use super::format::{LaneFormat, Side};
use super::nest::{CopyAxis, FROM, Nest, TO};
use super::transfer::Transfer;
use super::{transpose, weave};
use crate::base::tuning::elementwise::{EDGE_REGISTER_CYCLES, JOINED_BELOW, SHUFFLED_REGISTER_CYCLES};
use crate::simd::Target;

/// Matrices that are not empty, at each place of `outer`. No two axes coincide in the destination.
pub(super) struct Transposition {
    pub from: Side,
    pub to: Side,
    /// Axes that lie without gaps in the destination. All but the last make fewer than [`JOINED_BELOW`].
    pub rows: Nest,
    /// The same in the source.
    pub columns: Nest,
    pub outer: Nest,
}

impl Transposition {
    /// For a folded transfer at each place of `outer`, if its two sides are adjacent along different
    /// axes, and registers can carry its elements.
    #[inline]
    pub fn of(target: Target, transfer: &Transfer, outer: &Nest) -> Option<Self> {
        let is_transposed = transfer.to.strides[2] == 1 && transfer.from.strides[2] != 1;
        let formats = LaneFormat::shuffled(target, transfer.from.dtype, transfer.to.dtype);
        let [from, to] = formats.filter(|_| is_transposed)?;
        let (mut from, mut to) = (Side::new(transfer.from, from), Side::new(transfer.to, to));
        let (mut outer, mut rows, mut columns) = (*outer, Nest::EMPTY, Nest::EMPTY);
        outer.insert(transfer.axis(1));
        outer.insert(transfer.axis(0));
        rows.push(transfer.axis(2));
        columns.push(outer.take(FROM, 1).or_else(|| {
            let CopyAxis { len, strides } = outer.take(FROM, -1)?;
            let last = len as isize - 1;
            (from, to) = (from.at(-last), to.at(last * strides[TO]));
            Some(CopyAxis { len, strides: [1, -strides[TO]] })
        })?);

        let mut join = |group: &mut Nest, side: usize| {
            let len = Some(group.places()).filter(|&len| len < JOINED_BELOW);
            len.and_then(|len| outer.take(side, len as isize)).map(|axis| group.push(axis)).is_some()
        };
        // Both may want the same axis, so the shorter one chooses first.
        while match rows.places() <= columns.places() {
            true => join(&mut rows, TO) || join(&mut columns, FROM),
            false => join(&mut columns, FROM) || join(&mut rows, TO),
        } {}
        Some(Self { from, to, rows, columns, outer })
    }

    /// If two to four rows are interleaved on one side, that side, those rows, and the axes along them.
    #[inline]
    pub fn woven(&self) -> Option<(usize, &Nest, &Nest)> {
        let is_woven = |&(side, ways, along): &(usize, &Nest, &Nest)| {
            let count = ways.places();
            count <= 4
                && along[0].strides[side] == count as isize
                && along[0].len >= count.max(self.from.format.shortest_woven())
        };
        [(TO, &self.rows, &self.columns), (FROM, &self.columns, &self.rows)].into_iter().find(is_woven)
    }

    /// The cycles for an element.
    #[inline]
    pub fn cycles(&self, target: Target) -> f32 {
        // A square of bytes has the side of a segment on every target.
        let lanes = target.lanes().max(self.from.format.shortest_woven());
        let (registers, moved) = match self.woven() {
            Some((_, ways, along)) => (ways.places(), ways.places() * along[0].len.min(lanes)),
            None => (lanes, self.rows.places().min(lanes) * self.columns.places().min(lanes)),
        };
        let whole = moved == registers * lanes || target.capabilities().cheap_masks;
        let each = if whole { SHUFFLED_REGISTER_CYCLES } else { EDGE_REGISTER_CYCLES };
        each * registers as f32 / moved as f32
    }

    /// # Safety
    /// That of [`copy_grid`](super::copy_grid) for the transfer at every place, on the same target.
    #[inline]
    pub unsafe fn copy(&self, target: Target) {
        // SAFETY: both reach the elements of the matrices alone.
        unsafe {
            match self.woven() {
                Some((side, ways, along)) => {
                    let mut outer = self.outer;
                    along[1..].iter().for_each(|&axis| outer.insert(axis));
                    weave::copy(target, [self.from, self.to], side, ways, along[0].len, &outer);
                }
                None => transpose::copy(target, self),
            }
        }
    }
}
