//! The choice of a kernel, and of the axis whose lines it takes together.

use super::axes::Axis;
use super::call::{NormCall, OUTPUT};
use crate::base::tuning::norm::{FEWEST_COLUMNS, SHORTEST_ROW};
use crate::base::{Grid, MAX_LANES};
use crate::simd::Target;

/// How lines lie while they are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormKernel {
    /// Each is a run of adjacent elements.
    Rows,
    /// They lie side by side, one to a lane.
    Columns,
    /// They are rows, and the input or the output passes through scratch.
    StagedRows,
    /// They are columns, and the input or the output passes through scratch.
    StagedColumns,
}

impl NormKernel {
    /// The kernels that `target` can select.
    pub fn on(_: Target) -> impl Iterator<Item = Self> {
        [Self::Rows, Self::Columns, Self::StagedRows, Self::StagedColumns].into_iter()
    }

    #[inline]
    pub(super) fn new(lie: Lie, staged: bool) -> Self {
        match (lie, staged) {
            (Lie::Rows, false) => Self::Rows,
            (Lie::Columns, false) => Self::Columns,
            (Lie::Rows, true) => Self::StagedRows,
            (Lie::Columns, true) => Self::StagedColumns,
        }
    }
}

/// Whether the elements of a line are adjacent, or the lines are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lie {
    Rows,
    Columns,
}

impl Lie {
    /// Puts the adjacent one of a pair for lines and for their elements last.
    #[inline(always)]
    pub fn order<T>(self, [lines, elements]: [T; 2]) -> [T; 2] {
        if self == Self::Rows { [lines, elements] } else { [elements, lines] }
    }

    /// The distances between runs and within them, for a grid of lines.
    #[inline(always)]
    pub fn strides(self, lines: Grid) -> [isize; 2] {
        self.order([lines.strides[1], lines.strides[2]])
    }
}

/// Chooses the axis of the lines that a tile holds, takes it out of `call.across`, and tells how they lie.
#[inline]
pub(super) fn select(call: &mut NormCall) -> (Axis, Lie) {
    let (source, len) = (call.source(), call.along.elements());
    let is_row = call.along.last().is_some_and(|axis| axis.strides[source] == 1 && axis.len >= SHORTEST_ROW);
    let has_columns = |axis: &Axis| {
        let adjacent = axis.strides[source] == 1 || axis.strides[OUTPUT] == 1 && !is_row;
        adjacent && axis.len >= FEWEST_COLUMNS
    };
    let lie_of = |lines: &Axis| match has_columns(lines) || len < SHORTEST_ROW && lines.len >= MAX_LANES {
        true => Lie::Columns,
        false => Lie::Rows,
    };
    if let Some((channels, _)) = call.channels {
        return (channels, lie_of(&channels));
    }
    // The innermost axis that fills a vector, or else the longest.
    let longest = || (0..call.across.len()).max_by_key(|&index| call.across[index].len.min(MAX_LANES));
    match call.across.iter().rposition(has_columns).or_else(longest) {
        Some(index) => {
            let lie = lie_of(&call.across[index]);
            (call.across.remove(index), lie)
        }
        None => (Axis::UNIT, Lie::Rows),
    }
}
