//! Copying or converting rows of adjacent elements.
//!
//! A row's last vector overlaps the one before it. Stores that miss the cache wait for each other, so the
//! destination is fetched ahead.

use std::marker::PhantomData;

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use super::format::LaneFormat::{self, Bf16, Bits16, Bits32, F16};
use super::format::{Stored, UpperHalf};
use crate::base::tuning::elementwise::{FETCHED_AHEAD_BYTES, MEMCPY_FROM, RUNS_PER_PASS};
use crate::base::{CACHE_LINE, Float, Grid};
use crate::simd::{F32s, Kernel, Target, prefetch};

/// # Safety
/// That of [`copy_grid`](super::copy_grid), and the elements of each row are adjacent.
pub(super) unsafe fn copy(target: Target, [planes, rows, len]: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(from.strides[2] == 1 && to.strides[2] == 1);
    let adjacent = from.strides[1] == len as isize && to.strides[1] == len as isize;
    let size @ [_, rows, len] = if adjacent { [planes, 1, rows * len] } else { [planes, rows, len] };
    // Only whole vectors do without alignment.
    let in_pairs = !target.is_scalar() && len.is_multiple_of(2) && len / 2 >= target.lanes();
    // SAFETY: each arm moves the bytes of each row.
    unsafe {
        match LaneFormat::of(from.dtype, to.dtype) {
            Some([Bits32, Bits32]) => through_lanes::<f32, f32>(target, size, from, to),
            Some([Bits16, _]) if in_pairs => {
                through_lanes::<f32, f32>(target, [planes, rows, len / 2], from, to)
            }
            Some([Bits16, _]) if len < MEMCPY_FROM => {
                through_lanes::<bf16, UpperHalf>(target, size, from, to)
            }
            Some([Bits32, F16]) => through_lanes::<f32, f16>(target, size, from, to),
            Some([Bits32, Bf16]) => through_lanes::<f32, bf16>(target, size, from, to),
            Some([F16, Bits32]) => through_lanes::<f16, f32>(target, size, from, to),
            Some([Bf16, Bits32]) => through_lanes::<bf16, f32>(target, size, from, to),
            Some([F16, Bf16]) => through_lanes::<f16, bf16>(target, size, from, to),
            Some([Bf16, F16]) => through_lanes::<bf16, f16>(target, size, from, to),
            _ => {
                assert_eq!(from.dtype, to.dtype);
                for plane in 0..planes {
                    for row in 0..rows {
                        let (source, sink) = (from.at([plane, row, 0]), to.at([plane, row, 0]));
                        sink.first.copy_from_nonoverlapping(source.first, len * from.dtype.size());
                    }
                }
            }
        }
    }
}

/// # Safety
/// That of [`copy`], for rows of `A` and of `B`. Unless they fill a vector, they are aligned.
#[inline(always)]
unsafe fn through_lanes<A: Float, B: Stored>(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    /// Declared here, so that nothing else can make one.
    struct CopyRuns<A, B>([usize; 3], Grid, Grid, PhantomData<(A, B)>);

    impl<A: Float, B: Stored> WithSimd for CopyRuns<A, B> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self([planes, rows, len], from, to, _) = self;
            let pitch = |grid: Grid, axis: usize| grid.strides[axis].wrapping_mul(grid.dtype.size() as isize);
            let (from_pitch, to_pitch) = ([pitch(from, 0), pitch(from, 1)], [pitch(to, 0), pitch(to, 1)]);
            let rows_ahead = FETCHED_AHEAD_BYTES >> (len * size_of::<B>()).max(CACHE_LINE).ilog2();
            // Where planes share the source's cache lines, a pass is short enough for the next to find them.
            let shares_lines = planes > 1 && from_pitch[0].unsigned_abs() < 2 * CACHE_LINE;
            let pass = if shares_lines { RUNS_PER_PASS } else { rows };
            let mut start = 0;
            while start < rows {
                for plane in 0..planes as isize {
                    let from = from.first.wrapping_offset(plane * from_pitch[0]);
                    let to = to.first.wrapping_offset(plane * to_pitch[0]);
                    let sink = |row: usize| to.wrapping_offset(row as isize * to_pitch[1]);
                    for row in start..rows.min(start + pass) {
                        let fetched = match rows_ahead {
                            0 => sink(row).wrapping_add(FETCHED_AHEAD_BYTES),
                            _ => sink((row + rows_ahead).min(rows - 1)),
                        };
                        let source = from.wrapping_offset(row as isize * from_pitch[1]);
                        // SAFETY: this is a row of the grids that `through_lanes` got.
                        unsafe {
                            copy_row::<S, A, B>(simd, source.cast(), sink(row).cast(), len, fetched.cast())
                        }
                    }
                }
                start += pass;
            }
        }
    }
    CopyRuns::<A, B>(size, from, to, PhantomData).dispatch(target);
}

/// Also fetches a row of that length at `fetched`.
///
/// # Safety
/// `len` is not zero, and so many elements are readable at `from` and writable at `to`, which do not overlap.
#[inline(always)]
unsafe fn copy_row<S: Simd, A: Float, B: Stored>(
    simd: S,
    from: *const A,
    to: *mut B,
    len: usize,
    fetched: *const B,
) {
    // SAFETY: every access is below `len`.
    unsafe {
        if const { S::IS_SCALAR } {
            return (0..len).for_each(|at| B::write(F32s::read(simd, from.add(at)), to.add(at)));
        }
        prefetch(fetched.wrapping_add(len - 1));
        let Some(last) = len.checked_sub(S::F32_LANES) else {
            return B::write_partial(F32s::read_partial(simd, from, len), to, len);
        };
        let mut at = 0;
        while at < last {
            prefetch(fetched.wrapping_add(at));
            B::write(F32s::read(simd, from.add(at)), to.add(at));
            at += S::F32_LANES;
        }
        B::write(F32s::read(simd, from.add(last)), to.add(last));
    }
}
