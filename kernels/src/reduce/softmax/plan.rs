//! Handing groups of lines to a kernel, through scratch if it cannot reach them.

use super::select::SoftmaxKernel::{self, Columns, Rows, StagedColumns, StagedRows};
use super::{columns, rows};
use crate::base::tuning::elementwise::{SOFTMAX_STAGED_COLUMNS, SOFTMAX_TRANSPOSED_ROWS, WIDENED_BLOCK};
use crate::base::{DType, Grid, Scratch};
use crate::elementwise::copy_grid;
use crate::simd::Target;

/// One call of softmax. A size is planes, lines, and the length of a line.
#[derive(Clone, Copy, Debug)]
pub struct SoftmaxPlan {
    kernel: SoftmaxKernel,
    /// The lines that a kernel gets at a time.
    group: usize,
    len: usize,
}

impl SoftmaxPlan {
    /// Panics if the types differ, or if `size` is empty.
    pub fn new(size @ [_, lines, len]: [usize; 3], input: Grid, output: Grid) -> Self {
        assert!(input.dtype == output.dtype && !size.contains(&0));
        let kernel = SoftmaxKernel::select(size, input, output);
        let group = match kernel {
            Rows | Columns => lines,
            StagedRows if input.strides[2] == 1 && output.strides[2] == 1 => (WIDENED_BLOCK / len).max(1),
            StagedRows => SOFTMAX_TRANSPOSED_ROWS,
            StagedColumns => SOFTMAX_STAGED_COLUMNS,
        };
        Self { kernel, group: group.min(lines), len }
    }

    /// The kernel that runs.
    pub fn kernel(&self) -> SoftmaxKernel {
        self.kernel
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.staged_len())
    }

    fn staged_len(&self) -> usize {
        if matches!(self.kernel, Rows | Columns) { 0 } else { self.group.saturating_mul(self.len) }
    }

    /// Computes some planes and lines of the call. Panics if their length is not the plan's.
    ///
    /// # Safety
    /// - The grids have the types and strides that the plan was made for.
    /// - The input is readable, and the output is writable and meets no element twice.
    /// - They share memory only by being the same grid.
    pub unsafe fn run(
        &self,
        target: Target,
        [planes, lines, len]: [usize; 3],
        input: Grid,
        output: Grid,
        mut scratch: Scratch<'_>,
    ) {
        assert_eq!(len, self.len);
        debug_assert!(input.dtype == output.dtype && (input.first != output.first || input == output));
        let buffer = scratch.take::<f32>(self.staged_len()).as_mut_ptr().cast();
        for plane in 0..planes {
            for line in (0..lines).step_by(self.group) {
                let count = self.group.min(lines - line);
                let (input, output) = (input.at([plane, line, 0]), output.at([plane, line, 0]));
                // SAFETY: these lines are within the grids, `select` has checked how they lie, and the
                // buffer holds a group of them.
                unsafe {
                    match self.kernel {
                        Rows => rows::normalize(target, count, len, input, output),
                        Columns => columns::normalize(target, count, len, input, output),
                        StagedRows => {
                            let size = [1, count, len];
                            let staged = Grid::dense(buffer, DType::F32, size);
                            copy_grid(target, size, input, staged);
                            rows::normalize(target, count, len, staged, staged);
                            copy_grid(target, size, staged, output);
                        }
                        StagedColumns => {
                            let staged =
                                Grid { first: buffer, dtype: DType::F32, strides: [0, 1, count as isize] };
                            copy_grid(target, [1, count, len], input, staged);
                            columns::normalize(target, count, len, staged, staged);
                            copy_grid(target, [1, count, len], staged, output);
                        }
                    }
                }
            }
        }
    }
}
