//! The choice of a softmax kernel.

use crate::base::tuning::elementwise::{
    SOFTMAX_FEW_STEPS, SOFTMAX_MANY_COLUMNS, SOFTMAX_MANY_LINES, SOFTMAX_SHORT_COPIED_LINE,
    SOFTMAX_SHORT_LINE,
};
use crate::base::{DType, Grid};
use crate::simd::Target;

/// How lines lie while they are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoftmaxKernel {
    /// Each is a run of adjacent `f32`s.
    Rows,
    /// They are `f32`s side by side, one to a lane.
    Columns,
    /// They are copied into rows in scratch, and back.
    StagedRows,
    /// They are copied into columns in scratch, and back.
    StagedColumns,
}

impl SoftmaxKernel {
    /// Those that some call selects on `target`.
    pub fn on(_target: Target) -> impl Iterator<Item = Self> {
        [Self::Rows, Self::Columns, Self::StagedRows, Self::StagedColumns].into_iter()
    }

    /// For planes of `lines` lines of `len` elements.
    pub(super) fn select([planes, lines, len]: [usize; 3], input: Grid, output: Grid) -> Self {
        let adjacent = |axis: usize| input.strides[axis] == 1 && output.strides[axis] == 1;
        let is_f32 = output.dtype == DType::F32;
        // The longer a line, the less it gains as a column.
        let many = planes * lines >= SOFTMAX_MANY_LINES.max(len / 3);
        let short = if adjacent(2) { SOFTMAX_SHORT_LINE } else { SOFTMAX_SHORT_COPIED_LINE };
        if adjacent(1) && (lines >= SOFTMAX_MANY_COLUMNS || planes * len <= SOFTMAX_FEW_STEPS) {
            if is_f32 { Self::Columns } else { Self::StagedColumns }
        } else if len <= short && many {
            Self::StagedColumns
        } else if adjacent(2) && is_f32 {
            Self::Rows
        } else {
            Self::StagedRows
        }
    }
}
