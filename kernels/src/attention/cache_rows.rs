//! How the kernel for few queries reads keys and values.

use super::staging::{from_row, stage};
use crate::base::order::attention::FEW_QUERIES_BLOCK;
use crate::base::{DType, Grid};
use crate::simd::{Capabilities, Target};

/// Whether the kernels read a last, partial vector of `dtype`. Elsewhere that takes much code.
pub(super) const fn reads_tails(capabilities: Capabilities, dtype: DType) -> bool {
    capabilities.cheap_masks || matches!(dtype, DType::F32)
}

/// Some rows of keys or values, with adjacent elements that fill whole vectors unless [`reads_tails`].
/// The scalar target gets `f32`s.
///
/// # Safety
/// The grid is readable for `rows` of `width` from `first` on.
#[inline(always)]
pub(super) unsafe fn readable(
    target: Target,
    grid: &Grid,
    first: usize,
    [rows, width]: [usize; 2],
    staged: &mut [f32],
) -> Grid {
    debug_assert!(rows <= FEW_QUERIES_BLOCK);
    let grid = from_row(grid, first);
    let is_whole = !target.is_scalar() && width.is_multiple_of(target.lanes());
    if grid.strides[2] == 1 && (is_whole || reads_tails(target.capabilities(), grid.dtype)) {
        return grid;
    }
    // SAFETY: the grid starts at the first of those rows.
    unsafe { stage(target, grid, [1, rows, width], staged) }
}

/// The elements from a key or a value to the one that lies `ahead`, or 0 if prefetching would be slower: one
/// query keeps memory busy with its own reads of `f32`s, if they have no gaps.
#[inline(always)]
pub(super) fn prefetch_distance([queries, _, width]: [usize; 3], grid: &Grid, ahead: isize) -> isize {
    let is_busy = queries == 1 && grid.dtype == DType::F32 && grid.strides[1] == width as isize;
    if is_busy { 0 } else { grid.strides[1].wrapping_mul(ahead) }
}
