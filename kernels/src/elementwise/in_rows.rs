//! Operands that lie in rows, or are constant along them, which a kernel takes where they are.

use super::batch::{Holding, LONGEST_STRETCH, RowBatch, Stream};
use super::blocks::BlockBuffer;
use super::cutter::BatchCutter;
use super::functions::Function;
use super::operator::{Operator, kernel_for};
use crate::base::tuning::elementwise::{
    CHEAP_CYCLES, GATHERED_BLOCK, LONG_ROW, MANY_ROWS, SMALL_PLANE_VECTORS,
};
use crate::base::{Grid, MAX_LANES};
use crate::simd::Target;

/// Runs `operator` unless an operand needs a buffer, or the rows are too short. Tells whether it did.
///
/// # Safety
/// That of [`Operator::run`], for a size that is not empty.
pub(super) unsafe fn try_run(
    operator: &Operator,
    target: Target,
    [mut planes, mut rows, mut len]: [usize; 3],
    inputs: &[Grid],
    output: &Grid,
) -> bool {
    debug_assert!(planes > 0 && rows > 0 && len > 0);
    let input = |index: usize| inputs.get(index).unwrap_or(output);
    let mut grids = [input(0), input(1), input(2), output];
    let (lanes, dtype) = (target.lanes(), output.dtype);
    if !grids.iter().all(|grid| grid.dtype == dtype && (len == 1 || matches!(grid.strides[2], 0 | 1))) {
        return false;
    }

    // In NCHW4 each plane is one row, along which a per-channel operand repeats four elements.
    let quads = len == 4
        && rows > 1
        && !target.is_scalar()
        && grids.iter().all(|grid| matches!(grid.strides, [_, 0 | 4, 1]));
    if quads {
        (planes, rows, len) = (1, planes, 4 * rows);
    }
    let row_stride = |grid: &Grid| grid.strides[usize::from(!quads)];
    let is_held = |grid: &Grid| grid.strides[1 + usize::from(!quads)] == 0 && len > 1;
    let no_gaps = |grid: &Grid| row_stride(grid) == len as isize && !is_held(grid);
    if is_held(grids[0]) && operator.function.commutes() {
        grids.swap(0, 1);
    }
    let held = (0..3).map(|input| usize::from(is_held(grids[input])) << input).sum::<usize>();

    let spread = Holding::Spread { stretch: len as u32 };
    let spreads = held != 0
        && !quads
        && rows > 1
        && pays_to_spread(operator, len, lanes)
        && kernel_for(operator.function, target, dtype, held, spread).is_some()
        && grids.iter().all(|grid| if is_held(grid) { row_stride(grid) == 1 } else { no_gaps(grid) });
    let holding = match (quads, spreads) {
        (true, _) => Holding::Quad,
        (_, true) => spread,
        _ => Holding::One,
    };
    let Some(cutter) = operator.cutter(target, dtype, held, holding) else { return false };

    let ragged = holding == Holding::One && len < LONG_ROW && (len < 2 * lanes || len & (lanes - 1) != 0);
    let lengthens =
        ragged && rows >= MANY_ROWS && grids.iter().all(|grid| row_stride(grid) == 0 || no_gaps(grid));
    // Many short rows or small planes run faster as one row, unless every operand needs a buffer for it.
    let short_rows = ragged && !lengthens && len < lanes && planes * rows >= MANY_ROWS;
    let small_planes = !quads && rows * len < SMALL_PLANE_VECTORS * lanes && planes >= MANY_ROWS;
    let is_dense = |grid: &Grid| grid.is_dense([planes, rows, len]);
    let wastes_lanes = || {
        let copies = operator.function == Function::Identity;
        let costly = operator.function.entry().cycles > CHEAP_CYCLES;
        2 * len <= lanes && (copies || costly || inputs.iter().all(is_dense))
    };
    if short_rows && (no_gaps(output) || wastes_lanes()) || small_planes && is_dense(output) {
        return false;
    }

    for plane in 0..planes {
        let stream = |grid: &Grid| Stream { first: grid.at([plane, 0, 0]).first, stride: row_stride(grid) };
        let inputs = [stream(grids[0]), stream(grids[1]), stream(grids[2])];
        let batch = RowBatch { holding, ..operator.batch(rows, len, inputs, stream(output)) };
        // SAFETY: the batch is one plane of the caller's grids, and the kernel holds what they repeat.
        unsafe {
            match (spreads, lengthens) {
                (true, _) => cutter.run_grouped(&batch, lanes),
                (_, true) => run_lengthened(&cutter, batch),
                _ => cutter.run(&batch),
            }
        }
    }
    true
}

/// Spreading costs a few steps for each vector, which a cheap formula hides behind its
/// memory traffic. The end of a row costs a few for each row.
#[inline]
fn pays_to_spread(operator: &Operator, len: usize, lanes: usize) -> bool {
    let hidden = operator.function.entry().cycles <= CHEAP_CYCLES;
    let vectors = if hidden { 2 * lanes } else { lanes / 2 };
    len < LONGEST_STRETCH.min(vectors * lanes) && len & (4 * lanes - 1) != 0
}

/// Runs many short rows as a few long ones, after writing out each row that repeats several times.
///
/// # Safety
/// That of [`BatchCutter::run`]. Each stream has a stride of 0 or no gaps, and the rows are shorter than
/// [`LONG_ROW`].
#[inline(never)]
unsafe fn run_lengthened(cutter: &BatchCutter, mut batch: RowBatch) {
    debug_assert!(batch.len < LONG_ROW);
    debug_assert!(batch.inputs.iter().all(|input| input.stride == 0 || input.stride == batch.len as isize));
    // Enough rows for whole vectors, unless they would overflow the buffer.
    let mut copies = MAX_LANES >> batch.len.trailing_zeros().min(MAX_LANES.ilog2());
    while copies * batch.len < LONG_ROW {
        copies *= 2;
    }
    while copies * batch.len > GATHERED_BLOCK {
        copies /= 2;
    }
    let row_bytes = batch.len * cutter.element_bytes;
    let mut buffers = [const { BlockBuffer::<GATHERED_BLOCK>::uninit() }; 3];
    for (index, (input, buffer)) in batch.inputs.iter_mut().zip(&mut buffers).enumerate() {
        if input.stride == 0 && cutter.held >> index & 1 == 0 {
            let first = buffer.first();
            // SAFETY: the copies, a power of two, fit the buffer. Each step reads what earlier ones wrote.
            unsafe {
                first.copy_from_nonoverlapping(input.first, row_bytes);
                for doubling in 0..copies.ilog2() {
                    first.add(row_bytes << doubling).copy_from_nonoverlapping(first, row_bytes << doubling);
                }
            }
            input.first = first;
        }
    }
    // SAFETY: each input that moves has no gaps, or has become a buffer of that many rows.
    unsafe { cutter.run_grouped(&batch, copies) }
}
