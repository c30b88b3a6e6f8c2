//! Copying one element at a time, at any strides, and filling.

use super::runs;
use crate::base::{Grid, ImageMut};
use crate::simd::Target;

/// Sets every element of `image` to zero.
pub fn clear_image(mut image: ImageMut<'_>) {
    image.for_each_rows(|mut rows| {
        let (grid, bytes) = (rows.grid(), rows.row_len() * rows.dtype().size());
        for row in 0..rows.count() {
            // SAFETY: this is one of the rows, which are borrowed exclusively.
            unsafe { grid.at([0, row, 0]).first.write_bytes(0, bytes) }
        }
    });
}

/// # Safety
/// That of [`copy_grid`](super::copy_grid).
pub(super) unsafe fn copy(target: Target, size @ [planes, rows, len]: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0));
    for plane in 0..planes {
        let (from, to) = (from.at([plane, 0, 0]), to.at([plane, 0, 0]));
        let as_runs = |grid: Grid| Grid { strides: [grid.strides[1], grid.strides[2], 1], ..grid };
        // SAFETY: each arm reaches this plane alone, as runs of one element or as integers of its size.
        unsafe {
            match from.dtype.size() {
                _ if from.dtype != to.dtype => runs::copy(target, [rows, len, 1], as_runs(from), as_runs(to)),
                1 => move_plane::<u8>(rows, len, from, to),
                2 => move_plane::<u16>(rows, len, from, to),
                4 => move_plane::<u32>(rows, len, from, to),
                other => unreachable!("no element has {other} bytes"),
            }
        }
    }
}

/// # Safety
/// That of [`copy`], for one plane of elements that have the size of `Bits`.
unsafe fn move_plane<Bits: Copy>(rows: usize, len: usize, from: Grid, to: Grid) {
    debug_assert!(from.dtype.size() == size_of::<Bits>() && to.dtype == from.dtype);
    let ([_, from_row, from_step], [_, to_row, to_step]) = (from.strides, to.strides);
    for row in 0..rows as isize {
        // SAFETY: every offset is that of an element of the plane.
        unsafe {
            let from = from.first.cast::<Bits>().offset(row * from_row);
            let to = to.first.cast::<Bits>().offset(row * to_row);
            if (from_step, to_step) == (0, 1) {
                std::slice::from_raw_parts_mut(to, len).fill(from.read());
            } else {
                (0..len as isize)
                    .for_each(|at| to.offset(at * to_step).write(from.offset(at * from_step).read()));
            }
        }
    }
}
