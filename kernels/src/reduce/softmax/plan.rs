//! Handing groups of lines to a kernel, through scratch if it cannot reach them.

use super::select::SoftmaxKernel::{self, Columns, Rows, StagedColumns, StagedRows};
use super::{SoftmaxForm, columns, rows};
use crate::base::tuning::elementwise::{
    SOFTMAX_MANY_COLUMNS, SOFTMAX_STAGED_COLUMNS, SOFTMAX_TRANSPOSED_ROWS, WIDENED_BLOCK,
};
use crate::base::{DType, Grid, MAX_LANES, Scratch};
use crate::elementwise::copy_grid;
use crate::simd::Target;

/// One call of softmax. A size is planes, lines, and the length of a line.
#[derive(Clone, Copy, Debug)]
pub struct SoftmaxPlan {
    form: SoftmaxForm,
    kernel: SoftmaxKernel,
    /// The planes, and the lines of each, that a kernel gets at a time.
    group: [usize; 2],
    /// Whether staged columns have their planes side by side. A small plane is then one row to transpose.
    planes_adjacent: bool,
    len: usize,
}

impl SoftmaxPlan {
    /// Panics if the types differ, or if `size` is empty.
    pub fn new(
        form: SoftmaxForm,
        size @ [planes, lines, len]: [usize; 3],
        input: Grid,
        output: Grid,
    ) -> Self {
        assert!(input.dtype == output.dtype && !size.contains(&0));
        let kernel = SoftmaxKernel::select(size, input, output);
        let fitting = WIDENED_BLOCK / len;
        let together = match kernel {
            Rows | Columns => lines,
            StagedRows if input.strides[2] == 1 && output.strides[2] == 1 => fitting.max(1),
            StagedRows => fitting.max(1).next_multiple_of(SOFTMAX_TRANSPOSED_ROWS),
            StagedColumns => fitting.max(1).next_multiple_of(SOFTMAX_STAGED_COLUMNS),
        };
        let planes_adjacent = kernel == StagedColumns && lines < SOFTMAX_MANY_COLUMNS && planes >= MAX_LANES;
        let together_planes = match kernel {
            StagedRows => fitting / lines,
            _ if planes_adjacent => (together / lines).next_multiple_of(MAX_LANES),
            _ => together / lines,
        };
        Self {
            form,
            kernel,
            group: [together_planes.clamp(1, planes), together.min(lines)],
            planes_adjacent,
            len,
        }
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
        let lines = match self.kernel {
            Rows | Columns => 0,
            StagedRows => self.group[0] * self.group[1],
            StagedColumns => column_pitch(self.group[0] * self.group[1]),
        };
        lines.saturating_mul(self.len)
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
        for plane in (0..planes).step_by(self.group[0]) {
            for line in (0..lines).step_by(self.group[1]) {
                let size = [self.group[0].min(planes - plane), self.group[1].min(lines - line), len];
                let (input, output) = (input.at([plane, line, 0]), output.at([plane, line, 0]));
                let count = size[0] * size[1];
                // SAFETY: these lines are within the grids, `select` has checked how they lie, and the
                // buffer holds a group of them. A group has one plane unless it is staged.
                unsafe {
                    match self.kernel {
                        Rows => rows::normalize(target, self.form, count, len, input, output),
                        Columns => columns::normalize(target, self.form, count, len, input, output),
                        StagedRows => {
                            let staged = Grid::dense(buffer, DType::F32, size);
                            copy_grid(target, size, input, staged);
                            rows::normalize(target, self.form, count, len, staged, staged);
                            copy_grid(target, size, staged, output);
                        }
                        StagedColumns => {
                            let [plane, line] =
                                if self.planes_adjacent { [1, size[0]] } else { [size[1], 1] };
                            let strides = [plane, line, column_pitch(count)].map(|stride| stride as isize);
                            let staged = Grid { first: buffer, dtype: DType::F32, strides };
                            copy_grid(target, size, input, staged);
                            let lines = Grid { strides: [0, 1, strides[2]], ..staged };
                            columns::normalize(target, self.form, count, len, lines, lines);
                            copy_grid(target, size, staged, output);
                        }
                    }
                }
            }
        }
    }
}

/// Staged columns start each of their rows on a cache line.
fn column_pitch(lines: usize) -> usize {
    lines.next_multiple_of(MAX_LANES)
}
