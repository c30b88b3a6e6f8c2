//! Seeing any grid as rows of adjacent `f32`s, through scratch where it lies otherwise.

use crate::base::{DType, Grid, Rows, RowsMut};
use crate::elementwise::copy_grid;
use crate::simd::{Target, vectorised};

/// The grid that starts at a row of its first plane.
#[inline(always)]
pub(super) fn from_row(grid: &Grid, row: usize) -> Grid {
    let offset = row as isize * grid.strides[1] * grid.dtype.size() as isize;
    Grid { first: grid.first.wrapping_offset(offset), ..*grid }
}

/// The distance between rows, if the grid holds rows of adjacent `f32`s that are evenly spaced.
fn pitch(grid: Grid, [planes, rows, len]: [usize; 3]) -> Option<isize> {
    let [plane, row, element] = grid.strides;
    match () {
        _ if grid.dtype != DType::F32 || (element != 1 && len > 1) => None,
        _ if rows == 1 => Some(plane),
        _ => (planes == 1 || row.checked_mul(rows as isize) == Some(plane)).then_some(row),
    }
}

/// Copies a grid to the start of `buffer`, without gaps. Booleans become 0 for true and -inf for false.
/// Panics if the buffer is too short.
///
/// # Safety
/// The grid is readable.
#[inline(never)]
pub(super) unsafe fn stage(target: Target, grid: Grid, size: [usize; 3], buffer: &mut [f32]) -> Grid {
    let buffer = &mut buffer[..size.iter().product()];
    // SAFETY: the buffer has the grid's size, and is borrowed exclusively.
    unsafe {
        match grid.dtype {
            _ if buffer.is_empty() => {}
            DType::Bool => stage_booleans(target, grid, size, buffer),
            _ => copy_grid(target, size, grid, Grid::dense(buffer.as_mut_ptr().cast(), DType::F32, size)),
        }
    }
    Grid::dense(buffer.as_mut_ptr().cast(), DType::F32, size)
}

/// # Safety
/// The grid is readable, and `buffer` has its size, which is not empty.
unsafe fn stage_booleans(target: Target, grid: Grid, size @ [_, rows, len]: [usize; 3], buffer: &mut [f32]) {
    debug_assert!(grid.dtype == DType::Bool && buffer.len() == size.iter().product());
    let addend = |seen: u8| if seen == 0 { f32::NEG_INFINITY } else { 0.0 };
    vectorised(
        target,
        #[inline(always)]
        || {
            for (plane, addends) in buffer.chunks_exact_mut(rows * len).enumerate() {
                for (row, addends) in addends.chunks_exact_mut(len).enumerate() {
                    let first = grid.at([plane, row, 0]).first;
                    for (at, slot) in addends.iter_mut().enumerate() {
                        // SAFETY: this is an element of the grid.
                        *slot = addend(unsafe { first.offset(at as isize * grid.strides[2]).read() });
                    }
                }
            }
        },
    );
}

/// The rows of all planes of a grid, in `buffer` unless they can be read where they lie.
///
/// # Safety
/// The grid is readable while the result lives.
pub(super) unsafe fn read_rows(target: Target, grid: Grid, size: [usize; 3], buffer: &mut [f32]) -> Rows<'_> {
    let [planes, rows, len] = size;
    let repeats = |axis: usize| size[axis] == 1 || grid.strides[axis] == 0;
    // SAFETY: the rows are the grid's own, or their copies in the buffer, which stays borrowed.
    unsafe {
        let (first, pitch) = match pitch(grid, size) {
            Some(pitch) if len > 0 => (grid.first, pitch),
            _ if repeats(0) && repeats(1) => (stage(target, grid, [1, 1, len], buffer).first, 0),
            _ => (stage(target, grid, size, buffer).first, len as isize),
        };
        Rows::from_raw_parts(first, DType::F32, planes * rows, len, pitch)
    }
}

/// Lets `write` fill the rows of all planes of a grid, in `buffer` unless they can be written where they lie.
///
/// # Safety
/// The grid is not empty, is writable, and meets no element twice.
pub(super) unsafe fn write_rows(
    target: Target,
    grid: Grid,
    size @ [planes, rows, len]: [usize; 3],
    buffer: &mut [f32],
    write: &dyn Fn(RowsMut<'_>),
) {
    debug_assert!(!size.contains(&0));
    let staged = Grid::dense(buffer[..planes * rows * len].as_mut_ptr().cast(), DType::F32, size);
    let (first, pitch) = pitch(grid, size).map_or((staged.first, len as isize), |pitch| (grid.first, pitch));
    // SAFETY: the rows are the grid's own, or lie in the part of the buffer that has its size.
    unsafe {
        write(RowsMut::from_raw_parts(first, DType::F32, planes * rows, len, pitch));
        if first == staged.first {
            copy_grid(target, size, staged, grid);
        }
    }
}
