//! Operands that lie in no rows that a kernel takes, and so pass through buffers, block by block.
//!
//! A buffer gathers a strided input, expands a broadcast one, or collects a strided output. It is
//! filled again only when its source changes, so a scalar or a short repeating row is expanded once.

use super::batch::Holding;
use super::blocks::{BlockBuffer, block_size, blocks};
use super::copy::copy_grid;
use super::functions::Function;
use super::in_rows;
use super::operator::Operator;
use crate::base::Grid;
use crate::base::tuning::elementwise::{GATHERED_BLOCK, SHORT_ROW_VECTORS, STRIDED_BLOCK};
use crate::simd::Target;

/// Panics if the operator has no kernel for the output's type.
///
/// # Safety
/// That of [`Operator::run`], for operands of one type and a size that is not empty.
#[inline(never)]
pub(super) unsafe fn run(
    operator: &Operator,
    target: Target,
    size: [usize; 3],
    inputs: &[Grid],
    output: Grid,
) {
    let dtype = output.dtype;
    debug_assert!(!size.contains(&0) && inputs.iter().all(|input| input.dtype == dtype));
    let cutter = operator.cutter(target, dtype, 0, Holding::One).expect("a type without a kernel is widened");
    let operator = Operator { streams: false, ..*operator };

    // Small blocks spare the cache, but a strided copy is planned anew for each.
    let repeats =
        |input: &Grid| input.is_dense(size) || (0..3).any(|axis| size[axis] > 1 && input.strides[axis] == 0);
    let only_expands = output.is_dense(size) && inputs.iter().all(repeats);
    let block = block_size(size, if only_expands { GATHERED_BLOCK } else { STRIDED_BLOCK }, inputs, &output);
    // Short rows run as one, which only operands without gaps can do where they lie.
    let short = block[2] < SHORT_ROW_VECTORS * target.lanes() && output.is_dense(block);
    let flat = short || block[0] > 1 || block[2] < target.lanes();
    let mut memory = [const { BlockBuffer::<STRIDED_BLOCK>::uninit() }; 4];
    let (mut buffers, in_one_run) = ([None; 4], if flat { block } else { [1, 1, block[2]] });
    for (index, memory) in memory.iter_mut().enumerate() {
        let grid = if index == 3 { Some(&output) } else { inputs.get(index) };
        buffers[index] = grid.filter(|grid| !grid.is_dense(in_one_run)).map(|_| memory.first());
    }

    // The first element and the size of the block that each input's buffer holds.
    let mut contents = [None; 3];
    for (place, part) in blocks(size, block) {
        let result = buffers[3].map_or(output.at(place), |buffer| Grid::dense(buffer, dtype, part));
        let mut operands = [result; 3];
        // SAFETY: each call reaches one block of the grids, or a buffer, which fits a block.
        unsafe {
            for (index, input) in inputs.iter().enumerate() {
                let source = input.at(place);
                operands[index] = buffers[index].map_or(source, |buffer| Grid::dense(buffer, dtype, part));
                let wanted = (source.first, part);
                if buffers[index].is_some() && contents[index].replace(wanted) != Some(wanted) {
                    copy(target, part, source, operands[index]);
                }
            }
            // Unless it runs as one row, a block has one plane.
            let [rows, len] = if flat { [1, part.iter().product()] } else { [part[1], part[2]] };
            cutter.run(&operator.batch(rows, len, operands.map(Grid::stream), result.stream()));
            if buffers[3].is_some() {
                copy(target, part, result, output.at(place));
            }
        }
    }
}

/// [`copy_grid`], unless the driver can do it, which expands short rows faster.
///
/// # Safety
/// That of [`copy_grid`].
unsafe fn copy(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0) && from.first != to.first);
    // SAFETY: both ask no more than `copy_grid` does.
    unsafe {
        if !in_rows::try_run(&Operator::new(Function::Identity), target, size, &[from], &to) {
            copy_grid(target, size, from, to);
        }
    }
}
