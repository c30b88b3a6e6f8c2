//! Running a kernel on operands as they lie.

use super::blocks::{Buffer, how_many};
use super::driver::{ALIGN_FROM, Holding, Job, LONGEST_SPREAD, Run};
use super::{Grid, Operator};
use crate::Target;

/// The number of elements in a plane from which it pays to lengthen a row that repeats.
const LENGTHEN_FROM: usize = 2048;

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
    let mut grids: [Grid; 4] = std::array::from_fn(|index| *inputs.get(index).unwrap_or(&output));
    if operator.then.is_some() || grids.iter().any(|grid| grid.dtype != output.dtype) {
        return false;
    }
    let lanes = target.lanes();
    let quads = lanes > 1 && merge_quads(&mut size, &mut grids);
    let [planes, rows, len] = size;
    if len > 1 && !grids.iter().all(|grid| matches!(grid.strides[2], 0 | 1)) {
        return false;
    }

    let is_held = |grid: &Grid| grid.strides[2] == 0 && len > 1;
    if is_held(&grids[0]) && operator.function.commutes() {
        grids.swap(0, 1);
    }
    let held = (0..3).map(|input| usize::from(is_held(&grids[input])) << input).sum::<usize>();
    let no_gaps = |grid: &Grid| grid.strides[1] == len as isize && !is_held(grid);
    // Spreading costs a few steps for each vector, and a row's end costs a few for each row.
    let spreads = held != 0
        && rows > 1
        && (2..LONGEST_SPREAD.min(2 * lanes * lanes)).contains(&len)
        && grids.iter().all(|grid| if is_held(grid) { grid.strides[1] == 1 } else { no_gaps(grid) });
    let holding = match (quads, spreads) {
        (true, _) => Holding::Quad,
        (_, true) => Holding::Spread,
        _ => Holding::One,
    };
    let Some(kernel) = operator.function.kernel(target, output.dtype, held, holding) else { return false };

    let ragged = len % (4 * lanes) != 0 || output.first.addr() & (lanes * output.dtype.size() - 1) != 0;
    let lengthens = holding == Holding::One
        && ragged
        && len < ALIGN_FROM
        && rows * len >= LENGTHEN_FROM
        && grids.iter().all(|grid| grid.strides[1] == 0 || no_gaps(grid));
    if rows > 1 && len < lanes && holding == Holding::One && !lengthens && no_gaps(&output) {
        return false;
    }

    for plane in 0..planes {
        let [a, b, c, y] = [0, 1, 2, 3].map(|index| grids[index].at([plane, 0, 0]).stream());
        let job = Job { holding, ..operator.job(rows, len, [a, b, c], y) };
        // SAFETY: the job is one plane of the caller's grids, and the kernel holds what they repeat.
        unsafe {
            match lengthens {
                true => run_lengthened(kernel, target, job, held, output.dtype.size()),
                false => kernel(target, &job),
            }
        }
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

/// Runs many short rows as a few long ones, after writing out each row that repeats several times.
///
/// # Safety
/// That of `kernel`, whose elements have `size` bytes and which holds the inputs in `held`. Each
/// stream has a stride of 0 or no gaps, and the rows are shorter than [`ALIGN_FROM`].
#[inline(never)]
unsafe fn run_lengthened(kernel: Run, target: Target, mut job: Job, held: usize, size: usize) {
    let (rows, len) = (job.rows, job.len);
    let copies = how_many(rows, len);
    let mut buffers = [const { Buffer::new() }; 3];
    for (index, (input, buffer)) in job.inputs.iter_mut().zip(&mut buffers).enumerate() {
        if input.stride == 0 && held >> index & 1 == 0 {
            let (first, mut filled, all) = (buffer.first(), len * size, copies * len * size);
            // SAFETY: the copies fit the buffer, and each step reads only what earlier ones wrote.
            unsafe {
                first.copy_from_nonoverlapping(input.first, filled);
                while filled < all {
                    first.add(filled).copy_from_nonoverlapping(first, filled.min(all - filled));
                    filled *= 2;
                }
            }
            input.first = first;
        }
    }
    let mut rest = Job { rows: 1, len: rows % copies * len, ..job };
    let streams = job.inputs.iter_mut().chain([&mut job.output]);
    for (stream, rest) in streams.zip(rest.inputs.iter_mut().chain([&mut rest.output])) {
        stream.stride *= copies as isize;
        rest.first = rest.first.wrapping_offset(stream.stride * (rows / copies * size) as isize);
    }
    // SAFETY: the two jobs cover the caller's, and read the same values.
    unsafe {
        kernel(target, &Job { rows: rows / copies, len: copies * len, ..job });
        kernel(target, &rest);
    }
}
