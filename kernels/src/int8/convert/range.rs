//! The least and the greatest of some floats and 0.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::staged::{block_size, needs_buffer};
use crate::base::tuning::elementwise::STRIDED_BLOCK;
use crate::base::{Float, Grid, with_float};
use crate::elementwise::{BlockBuffer, blocks, copy_grid};
use crate::simd::{F32s, Kernel, Target, Vector};

/// The least and the greatest of 0 and the elements of `grid` that are not NaN. Panics unless they are floats.
///
/// # Safety
/// `size` is not empty, and `grid` is readable.
pub unsafe fn range(target: Target, size: [usize; 3], grid: Grid) -> [f32; 2] {
    // SAFETY: each call reaches the grid, or a block of it that has just been copied to the buffer.
    unsafe {
        if !needs_buffer(size, &grid) {
            return range_of_rows(target, size, grid);
        }
        let mut buffer = BlockBuffer::<STRIDED_BLOCK>::uninit();
        blocks(size, block_size(size, grid.dtype.size())).fold(
            [0.0; 2],
            |[least, greatest], (place, part)| {
                let dense = Grid::dense(buffer.first(), grid.dtype, part);
                copy_grid(target, part, grid.at(place), dense);
                let [low, high] = range_of_rows(target, [1, 1, part.iter().product()], dense);
                [low.min(least), high.max(greatest)]
            },
        )
    }
}

/// # Safety
/// That of [`range`], and the elements of each row are adjacent.
unsafe fn range_of_rows(target: Target, size: [usize; 3], grid: Grid) -> [f32; 2] {
    /// Declared here, so that nothing else can make one.
    struct Range<F>([usize; 3], Grid, PhantomData<F>);

    impl<F: Float> WithSimd for Range<F> {
        type Output = [f32; 2];

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> [f32; 2] {
            let (Self([planes, rows, len], grid, _), lanes) = (self, S::F32_LANES);
            let mut bounds = [[F32s::zero(simd); 2]; 4];
            for plane in 0..planes {
                for row in 0..rows {
                    let first = grid.at([plane, row, 0]).first.cast::<F>();
                    // The elements before an aligned vector come last, with those after the last four.
                    let head = (first.addr() / size_of::<F>()).wrapping_neg() % lanes;
                    let mut at = head.min(len);
                    // SAFETY: each read lies within the row.
                    unsafe {
                        while at + 4 * lanes <= len {
                            for i in 0..4 {
                                bounds[i] = including(bounds[i], F32s::read(simd, first.add(at + i * lanes)));
                            }
                            at += 4 * lanes;
                        }
                        bounds[1] = including(bounds[1], F32s::read_partial(simd, first, lanes.min(len)));
                        while at < len {
                            let rest = F32s::read_partial(simd, first.add(at), lanes.min(len - at));
                            (bounds[0], at) = (including(bounds[0], rest), at + lanes);
                        }
                    }
                }
            }
            let [mut least, mut greatest] = bounds[0];
            for [low, high] in bounds {
                (least, greatest) = (least.at_most(low), greatest.at_least(high));
            }
            [
                least
                    .fold(
                        #[inline(always)]
                        |a, b| a.at_most(b),
                    )
                    .first_lane(),
                greatest
                    .fold(
                        #[inline(always)]
                        |a, b| a.at_least(b),
                    )
                    .first_lane(),
            ]
        }
    }
    with_float!(grid.dtype, F => Range::<F>(size, grid, PhantomData).dispatch(target))
}

/// Comparisons pass over NaN on every target, which a minimum does not.
#[inline(always)]
fn including<S: Simd>([least, greatest]: [F32s<S>; 2], x: F32s<S>) -> [F32s<S>; 2] {
    [F32s::select(x.less(least), x, least), F32s::select(greatest.less(x), x, greatest)]
}
