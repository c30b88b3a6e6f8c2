//! Converting at any strides: a side that does not lie in useful rows passes through a buffer, block by block.

use super::{INPUT, OUTPUT, Operands, rows};
use crate::base::tuning::elementwise::STRIDED_BLOCK;
use crate::base::tuning::int8_convert::SHORT_QUANTIZED_ROW;
use crate::base::{CACHE_LINE, Grid};
use crate::elementwise::{BlockBuffer, blocks, copy_grid};
use crate::simd::Target;

/// # Safety
/// That of [`convert`](super::convert).
pub(super) unsafe fn convert(target: Target, size @ [planes, rows, len]: [usize; 3], operands: &Operands) {
    let staged = [OUTPUT, INPUT].map(|side| needs_buffer(size, &operands[side]));
    if staged.contains(&true) {
        // SAFETY: the same operands.
        return unsafe { convert_in_blocks(target, size, operands, staged) };
    }
    for plane in 0..planes {
        // SAFETY: this is one of the planes, and both sides lie in rows.
        unsafe { rows::convert(target, [rows, len], &operands.map(|grid| grid.at([plane, 0, 0]))) }
    }
}

/// Whether the elements of a row are apart, or are few and the rows apart.
#[inline]
pub(super) fn needs_buffer([_, rows, len]: [usize; 3], grid: &Grid) -> bool {
    len > 1 && grid.strides[2] != 1
        || len < SHORT_QUANTIZED_ROW && rows > 1 && grid.strides[1] != len as isize
}

/// The part of a plane that fits a buffer, in elements of `bytes`. It is long both ways, as a transposition needs.
#[inline]
pub(super) fn block_size([_, rows, len]: [usize; 3], bytes: usize) -> [usize; 3] {
    let capacity = STRIDED_BLOCK * size_of::<f32>() / bytes;
    let within = |count: usize, most: usize| match most {
        _ if count <= most => count,
        ..CACHE_LINE => most,
        _ => most / CACHE_LINE * CACHE_LINE,
    };
    let len = within(len, capacity / rows.min(CACHE_LINE));
    [1, within(rows, capacity / len), len]
}

/// # Safety
/// That of [`convert`]. A side that is not `staged` lies in rows.
#[inline(never)]
unsafe fn convert_in_blocks(target: Target, size: [usize; 3], operands: &Operands, staged: [bool; 2]) {
    let bytes = |side: usize| if staged[side] { operands[side].dtype.size() } else { 1 };
    let mut buffers = [const { BlockBuffer::<STRIDED_BLOCK>::uninit() }; 2];
    for (place, part) in blocks(size, block_size(size, bytes(INPUT).max(bytes(OUTPUT)))) {
        let given = operands.map(|grid| grid.at(place));
        let mut in_rows = given;
        for side in [OUTPUT, INPUT].into_iter().filter(|&side| staged[side]) {
            in_rows[side] = Grid::dense(buffers[side].first(), given[side].dtype, part);
        }
        // SAFETY: each call reaches one block of the operands, or a buffer, which is written before it is read.
        unsafe {
            if staged[INPUT] {
                copy_grid(target, part, given[INPUT], in_rows[INPUT]);
            }
            rows::convert(target, [part[1], part[2]], &in_rows);
            if staged[OUTPUT] {
                copy_grid(target, part, in_rows[OUTPUT], given[OUTPUT]);
            }
        }
    }
}
