//! Half types that have no kernel for a function: widen a block, run it in `f32`, and round once.
//!
//! A costly formula hardly notices the two extra passes over the first-level cache, and is then
//! compiled once for all three types. A broadcast input stays one, so only its own elements are widened.

use super::blocks::{BlockBuffer, block_size, blocks};
use super::copy::copy_grid;
use super::operator::Operator;
use super::{gathered, in_rows};
use crate::base::tuning::elementwise::WIDENED_BLOCK;
use crate::base::{DType, Grid};
use crate::simd::Target;

/// # Safety
/// That of [`Operator::run`], for a size that is not empty.
#[inline(never)]
pub(super) unsafe fn run(
    operator: &Operator,
    target: Target,
    size: [usize; 3],
    inputs: &[Grid],
    output: Grid,
) {
    debug_assert!(!size.contains(&0) && (1..=3).contains(&inputs.len()));
    let operator = Operator { streams: false, ..*operator };
    let block = block_size(size, WIDENED_BLOCK, inputs, &output);
    let own_size = |grid: &Grid, size: [usize; 3]| {
        let len = |axis: usize| if grid.strides[axis] == 0 { 1 } else { size[axis] };
        [len(0), len(1), len(2)]
    };
    let mut memory = [const { BlockBuffer::<WIDENED_BLOCK>::uninit() }; 3];
    let mut spare = BlockBuffer::<WIDENED_BLOCK>::uninit();
    let buffers = memory.each_mut().map(BlockBuffer::first);
    // The results replace an input that every block reads anew, which spares the cache a buffer.
    let replaced = inputs.iter().position(|input| input.strides == output.strides);
    let results = replaced.map_or_else(|| spare.first(), |index| buffers[index]);

    // The first element and the size of the block that each input's buffer holds.
    let mut contents = [None; 3];
    for (place, part) in blocks(size, block) {
        let result = Grid::dense(results, DType::F32, part);
        let mut operands = [result; 3];
        // SAFETY: each call reaches one block of the grids, or a buffer, which fits a block. The input
        // that the results replace keeps their grid.
        unsafe {
            for (index, input) in inputs.iter().enumerate() {
                let (source, own) = (input.at(place), own_size(input, part));
                let wide = Grid::dense(buffers[index], DType::F32, own);
                if contents[index].replace((source.first, own)) != Some((source.first, own)) {
                    copy_grid(target, own, source, wide);
                }
                if replaced != Some(index) {
                    let stride = |axis: usize| if own[axis] < part[axis] { 0 } else { wide.strides[axis] };
                    operands[index] = Grid { strides: [stride(0), stride(1), stride(2)], ..wide };
                }
            }
            let operands = &operands[..inputs.len()];
            if !in_rows::try_run(&operator, target, part, operands, &result) {
                gathered::run(&operator, target, part, operands, result);
            }
            copy_grid(target, part, result, output.at(place));
        }
    }
}
