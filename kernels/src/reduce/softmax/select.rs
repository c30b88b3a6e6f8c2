//! The choice of a softmax kernel.

use crate::base::tuning::elementwise::{SOFTMAX_FEW_COLUMNS, SOFTMAX_MANY_LINES, SOFTMAX_SHORT_LINE};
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
    pub(super) fn select([_, lines, len]: [usize; 3], input: Grid, output: Grid) -> Self {
        let adjacent = |axis: usize| input.strides[axis] == 1 && output.strides[axis] == 1;
        let (short, is_f32) = (len <= SOFTMAX_SHORT_LINE, output.dtype == DType::F32);
        let narrow = output.strides[2].unsigned_abs() <= SOFTMAX_FEW_COLUMNS;
        if adjacent(1) && (short || !narrow) {
            if is_f32 { Self::Columns } else { Self::StagedColumns }
        } else if adjacent(2) && (!short || lines < SOFTMAX_MANY_LINES) {
            if is_f32 { Self::Rows } else { Self::StagedRows }
        } else if short {
            Self::StagedColumns
        } else {
            Self::StagedRows
        }
    }
}
