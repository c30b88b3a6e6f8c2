//! Running a kernel on operands as they lie.

use super::driver::{Job, Run, Stream};
use super::{Grid, Operator};
use crate::Target;

/// The number of elements from which it pays to start the stores on a vector boundary.
pub(super) const ALIGN_FROM: usize = 512;
/// Rows shorter than this many vectors run faster as one, even if an input must be expanded for it.
pub(super) const SHORT_ROW: usize = 16;

/// Runs `operator` unless an operand needs a buffer, or the rows are too short. Tells whether it did.
///
/// # Safety
/// That of [`Operator::run`], on an available target and a size that is not empty.
pub(super) unsafe fn try_run(
    operator: &Operator,
    target: Target,
    mut size: [usize; 3],
    inputs: &[Grid],
    output: Grid,
) -> bool {
    if operator.then.is_some() || inputs.iter().any(|input| input.dtype != output.dtype) {
        return false;
    }
    let mut grids = [output; 4];
    grids[..inputs.len()].copy_from_slice(inputs);
    let quads = target != Target::Scalar && merge_quads(&mut size, &mut grids);
    let [planes, rows, len] = size;

    let is_held = |grid: &Grid| grid.strides[2] == 0 && len > 1;
    if is_held(&grids[0]) && operator.function.commutes() {
        grids.swap(0, 1);
    }
    let held = (0..3).map(|input| usize::from(is_held(&grids[input])) << input).sum::<usize>();
    let Some(Some(kernels)) = operator.function.entry().forms.get(held) else { return false };
    if len > 1 && !grids.iter().all(|grid| matches!(grid.strides[2], 0 | 1)) {
        return false;
    }
    let no_gaps = |grid: &Grid| grid.is_dense([1, rows, len]);
    let joined =
        held != 0 && len >= target.lanes() && grids.iter().all(|grid| is_held(grid) || no_gaps(grid));
    if rows > 1 && !joined && no_gaps(&grids[3]) && len < SHORT_ROW * target.lanes() {
        return false;
    }

    for plane in 0..planes {
        let [a, b, c, y] = grids.map(|grid| grid.at([plane, 0, 0]).stream());
        let job = Job { quads, joined, ..operator.job(rows, len, [a, b, c], y) };
        // SAFETY: the job is one plane of the caller's grids, and the kernel holds what they repeat.
        unsafe { run_aligned(kernels[output.dtype as usize], target, output.dtype.size(), &job) };
    }
    true
}

/// Turns each plane into one row, if its rows are four long and each operand either has no gaps or
/// repeats its first row, as a per-channel operand of NCHW4 does. Those that repeat get a stride of 0.
fn merge_quads(size: &mut [usize; 3], grids: &mut [Grid; 4]) -> bool {
    let [planes, rows, len] = *size;
    let merges = len == 4 && rows > 1 && grids.iter().all(|grid| matches!(grid.strides, [_, 0 | 4, 1]));
    if merges {
        *size = [1, planes, 4 * rows];
        for Grid { strides, .. } in grids {
            *strides = [0, strides[0], strides[1] / 4];
        }
    }
    merges
}

/// Runs a long job in two parts, so that the second stores whole vectors within cache lines.
///
/// # Safety
/// That of `kernel`, whose elements have `size` bytes.
#[inline]
unsafe fn run_aligned(kernel: Run, target: Target, size: usize, job: &Job) {
    let run = |job: &Job| {
        let skip = (job.output.first.addr() / size).wrapping_neg() & (target.lanes() - 1);
        let skip = if job.quads && !skip.is_multiple_of(4) { 0 } else { skip };
        // SAFETY: the two parts make up the job, whose rows hold at least a vector.
        unsafe {
            if skip > 0 {
                kernel(target, &Job { rows: 1, len: skip, joined: false, ..*job });
            }
            kernel(target, &Job { skip, ..*job });
        }
    };
    if job.joined && job.rows * job.len >= ALIGN_FROM {
        run(job);
    } else if job.len >= ALIGN_FROM {
        for row in 0..job.rows as isize {
            let at = |Stream { first, stride }| Stream {
                first: first.wrapping_offset(row * stride * size as isize),
                stride,
            };
            run(&Job { rows: 1, inputs: job.inputs.map(at), output: at(job.output), ..*job });
        }
    } else {
        // SAFETY: the caller's promise.
        unsafe { kernel(target, job) }
    }
}
