//! The tiles that transpose bytes: 16 registers, with a square of 16 by 16 in each of their segments.
#![allow(clippy::needless_range_loop, reason = "the index serves two arrays")]

use pulp::Simd;

use super::format::Side;
use super::transpose::Tile;
use crate::simd::{Bytes, Capable, SEGMENT, opaque, unrolled};

/// Whole squares below each other, so that a column is one store.
pub(super) struct TallBytes;

impl Tile for TallBytes {
    const BYTES: isize = 1;

    #[inline(always)]
    fn size<S: Simd>() -> [usize; 2] {
        [Bytes::<S>::LEN, SEGMENT]
    }

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        let mut tile = [Bytes::splat(simd, 0); SEGMENT];
        // SAFETY: each row is one segment long, and each column one register.
        unsafe {
            unrolled!(I < 16, {
                tile[I] = Bytes::read_segments(simd, |square| from.first.offset(rows[square * SEGMENT + I]));
            });
            let tile = Bytes::transpose_within_segments(tile);
            unrolled!(I < 16, {
                tile[I].write(to.first.offset(columns[I]));
            });
        }
    }
}

/// Whole squares side by side, for a matrix of few rows.
pub(super) struct WideBytes;

impl Tile for WideBytes {
    const BYTES: isize = 1;

    #[inline(always)]
    fn size<S: Simd>() -> [usize; 2] {
        [SEGMENT, Bytes::<S>::LEN]
    }

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        let mut tile = [Bytes::splat(simd, 0); SEGMENT];
        // SAFETY: each row is one register long, and each column one segment.
        unsafe {
            unrolled!(I < 16, {
                tile[I] = Bytes::read(simd, from.first.offset(rows[I]));
            });
            let tile = Bytes::transpose_within_segments(tile);
            unrolled!(I < 16, {
                tile[I].write_segments(|square| to.first.offset(columns[square * SEGMENT + I]));
            });
        }
    }
}

/// One square that may be cut off, but is not empty.
pub(super) struct FewBytes;

impl Tile for FewBytes {
    const BYTES: isize = 1;
    const IS_WHOLE: bool = false;

    #[inline(always)]
    fn size<S: Simd>() -> [usize; 2] {
        [SEGMENT; 2]
    }

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        let mut tile = [Bytes::splat(simd, 0); SEGMENT];
        // SAFETY: each row has a byte for each column, and each column one for each row.
        unsafe {
            if const { S::CAPABILITIES.cheap_masks } {
                unrolled!(I < 16, {
                    if I < rows.len() {
                        tile[I] = Bytes::read_within_segment(simd, from.first.offset(rows[I]), columns.len());
                    }
                });
                let tile = Bytes::transpose_within_segments(tile);
                unrolled!(I < 16, {
                    if I < columns.len() {
                        tile[I].write_within_segment(to.first.offset(columns[I]), rows.len());
                    }
                });
                return;
            }
            // Partial moves are long code without masks, so these loops must not unroll.
            for i in 0..opaque(rows.len() as isize) as usize {
                tile[i] = Bytes::read_within_segment(simd, from.first.offset(rows[i]), columns.len());
            }
            let tile = Bytes::transpose_within_segments(tile);
            for i in 0..opaque(columns.len() as isize) as usize {
                tile[i].write_within_segment(to.first.offset(columns[i]), rows.len());
            }
        }
    }
}
