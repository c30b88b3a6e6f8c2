//! Copying or converting rows of adjacent elements.
//!
//! A row's last vector overlaps the one before it, and a short row is two integers that overlap. Stores that miss the cache wait for each other, so the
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
    let bytes = len * to.dtype.size();
    // Only whole vectors do without alignment.
    let in_pairs = !target.is_scalar() && len.is_multiple_of(2) && len / 2 >= target.lanes();
    // SAFETY: each arm moves the bytes of each row.
    unsafe {
        match LaneFormat::of(from.dtype, to.dtype) {
            _ if from.dtype == to.dtype && (4..=32).contains(&bytes) => match bytes {
                ..=8 => in_two_pieces::<4>(size, from, to),
                9..=16 => in_two_pieces::<8>(size, from, to),
                _ => in_two_pieces::<16>(size, from, to),
            },
            #[cfg(feature = "int8")]
            Some([LaneFormat::Bits8, _]) if (2..=64).contains(&len) => match len {
                ..4 => in_two_pieces::<2>(size, from, to),
                _ => in_two_pieces::<32>(size, from, to),
            },
            #[cfg(feature = "int8")]
            Some([LaneFormat::Bits8, _]) if rows > 1 && len.is_multiple_of(4) && !target.is_scalar() => {
                through_lanes::<f32, f32>(target, [planes, rows, len / 4], from, to)
            }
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
                for_each_row([planes, rows], bytes, from, to, |from, to, _| {
                    to.copy_from_nonoverlapping(from, bytes)
                });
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
            for_each_row(
                [planes, rows],
                len * size_of::<B>(),
                from,
                to,
                #[inline(always)]
                // SAFETY: this is a row of the grids that `through_lanes` got.
                |from, to, fetched| unsafe {
                    copy_row::<S, A, B>(simd, from.cast(), to.cast(), len, fetched.cast())
                },
            );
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

/// # Safety
/// That of [`copy`], within one type, for rows of `PIECE` bytes up to twice that.
#[inline(never)]
unsafe fn in_two_pieces<const PIECE: usize>([planes, rows, len]: [usize; 3], from: Grid, to: Grid) {
    let bytes = len * to.dtype.size();
    debug_assert!(from.dtype == to.dtype && (PIECE..=2 * PIECE).contains(&bytes));
    for_each_row([planes, rows], bytes, from, to, |from, to, fetched| {
        prefetch(fetched);
        for at in [0, bytes - PIECE] {
            // SAFETY: the piece lies within the row.
            unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), PIECE) }
        }
    });
}

/// Gives `visit` each row of the source, that of the destination, which has `bytes`, and the place to fetch.
#[inline(always)]
fn for_each_row(
    [planes, rows]: [usize; 2],
    bytes: usize,
    from: Grid,
    to: Grid,
    visit: impl Fn(*const u8, *mut u8, *const u8),
) {
    let pitch = |grid: Grid, axis: usize| grid.strides[axis].wrapping_mul(grid.dtype.size() as isize);
    let (from_pitch, to_pitch) = ([pitch(from, 0), pitch(from, 1)], [pitch(to, 0), pitch(to, 1)]);
    // Where planes share the source's cache lines, a pass is short enough for the next to find them.
    let in_passes = planes > 1 && rows > RUNS_PER_PASS && from_pitch[0].unsigned_abs() < CACHE_LINE;
    let touched = to_pitch[1].unsigned_abs().min(CACHE_LINE).max(bytes);
    let ahead = match FETCHED_AHEAD_BYTES >> touched.ilog2() {
        0 => FETCHED_AHEAD_BYTES as isize,
        _ if in_passes => to_pitch[0],
        rows_ahead if planes * rows > 2 * rows_ahead => to_pitch[1].wrapping_mul(rows_ahead as isize),
        _ => 0,
    };
    let mut done = 0;
    while done < rows {
        let count = if in_passes { RUNS_PER_PASS.min(rows - done) } else { rows };
        for plane in 0..planes as isize {
            let mut source =
                from.first.wrapping_offset(plane * from_pitch[0] + done as isize * from_pitch[1]);
            let mut sink = to.first.wrapping_offset(plane * to_pitch[0] + done as isize * to_pitch[1]);
            for _ in 0..count {
                visit(source, sink, sink.wrapping_offset(ahead));
                (source, sink) = (source.wrapping_offset(from_pitch[1]), sink.wrapping_offset(to_pitch[1]));
            }
        }
        done += count;
    }
}
