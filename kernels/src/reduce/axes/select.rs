//! The choice of how lines lie while they are reduced, and of how many go together.

use super::places::LONGEST_PIECE;
use super::{Line, Statistic, folds};
use crate::base::order::reduce::{BLOCK, SHORT_LINE};
use crate::base::tuning::reduce::{
    FEW_COLUMNS, FEW_COSTLY_COLUMNS, GROUPED_LINES, LONGEST_COLUMN, SHORT_COSTLY_LINE, SHORT_STRIDED_LINE,
    STAGED_COLUMNS, STAGED_ELEMENTS, UNORDERED_PIECE,
};
use crate::base::{DType, Grid, MAX_LANES};
use crate::simd::Target;

/// How lines lie while they are reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceKernel {
    /// Each is a run of adjacent elements.
    Rows,
    /// They are side by side, one to a lane.
    Columns,
    /// They are copied into rows of `f32` in scratch.
    StagedRows,
    /// They are copied into columns of `f32` in scratch.
    StagedColumns,
}

impl ReduceKernel {
    /// Those that some call selects on `target`.
    pub fn on(_target: Target) -> impl Iterator<Item = Self> {
        [Self::Rows, Self::Columns, Self::StagedRows, Self::StagedColumns].into_iter()
    }

    #[inline]
    pub(super) fn is_staged(self) -> bool {
        matches!(self, Self::StagedRows | Self::StagedColumns)
    }

    #[inline]
    pub(super) fn in_rows(self) -> bool {
        matches!(self, Self::Rows | Self::StagedRows)
    }

    /// For the lines that start at the `size` places of `input`. Also gives the axis of that grid along
    /// which the kernel takes them.
    #[inline]
    pub(super) fn select(
        target: Target,
        statistic: Statistic,
        line: &Line,
        size: [usize; 3],
        input: Grid,
    ) -> (Self, usize) {
        let [reads_rows, reads_columns] = folds::reads(target, statistic, line, input.dtype);
        let rows =
            if reads_rows && line.is_even() && line.step() == 1 { Self::Rows } else { Self::StagedRows };
        let columns = if reads_columns && line.is_even() { Self::Columns } else { Self::StagedColumns };
        let [has_rows, has_columns] = folds::reads(target, statistic, line, DType::F32);

        let is_costly = matches!(statistic, Statistic::LogSumExp | Statistic::Place { .. });
        let few = if columns == Self::Columns && !is_costly { FEW_COLUMNS } else { FEW_COSTLY_COLUMNS };
        let is_short = line.elements()
            <= match line.step() {
                1 if is_costly => SHORT_COSTLY_LINE,
                1 if line.is_even() => SHORT_LINE,
                _ => SHORT_STRIDED_LINE,
            };
        let is_longest = |axis: usize| size[axis] >= size[0].max(size[1]);
        let along = if size[2] >= MAX_LANES || is_longest(2) { 2 } else { usize::from(is_longest(1)) };
        match (0..3).rfind(|&axis| input.strides[axis] == 1 && size[axis] > 1) {
            adjacent if !has_columns => (rows, adjacent.unwrap_or(along)),
            Some(axis) if size[axis] > few => (columns, axis),
            _ if is_short && size[along] >= MAX_LANES => (Self::StagedColumns, along),
            Some(axis) if is_short || !has_rows => (columns, axis),
            None if !has_rows => (Self::StagedColumns, along),
            adjacent => (rows, adjacent.unwrap_or(along)),
        }
    }

    /// The most planes, lines and elements of a line that go to the kernel together. A line is cut only
    /// at a power of two of blocks, if its order matters.
    #[inline]
    pub(super) fn group(
        self,
        target: Target,
        statistic: Statistic,
        line: &Line,
        [planes, lines]: [usize; 2],
        input: Grid,
    ) -> [usize; 3] {
        let len = line.elements().max(1);
        let is_buffered = self.is_staged() || statistic == Statistic::LogSumExp;
        let is_ordered = !matches!(statistic, Statistic::Max | Statistic::Min | Statistic::Place { .. });
        // Lines that share cache lines are copied together.
        let abreast = if line.step() == 1 && line.run() >= len.min(BLOCK) { 1 } else { lines.min(MAX_LANES) };
        let piece = len.min(match (self.in_rows(), is_buffered) {
            (true, true) => BLOCK.max(1 << (STAGED_ELEMENTS / abreast).ilog2()),
            (true, false) => LONGEST_PIECE,
            (false, true) if !is_ordered => UNORDERED_PIECE,
            (false, false) if matches!(statistic, Statistic::Max | Statistic::Min) => LONGEST_COLUMN,
            (false, false) if lines <= 8 * target.lanes() && !(is_ordered && line.is_innermost()) => {
                LONGEST_COLUMN
            }
            (false, _) => BLOCK,
        });
        let fitting = match (self.in_rows(), is_buffered) {
            (_, false) => GROUPED_LINES,
            (true, true) => (STAGED_ELEMENTS / piece).max(abreast),
            (false, true) => (STAGED_ELEMENTS / piece).next_multiple_of(STAGED_COLUMNS),
        };
        // A few planes that lie between the lines are copied with them.
        let is_woven = self == Self::StagedColumns && planes <= FEW_COSTLY_COLUMNS && input.strides[0] == 1;
        if is_woven {
            [planes, lines.min((fitting / planes).next_multiple_of(MAX_LANES)), piece]
        } else if planes * lines <= fitting {
            [planes, lines, piece]
        } else {
            [(fitting / lines).clamp(1, planes), lines.min(fitting), piece]
        }
    }
}
