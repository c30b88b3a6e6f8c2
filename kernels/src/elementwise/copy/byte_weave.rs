//! Interleaving two, three or four rows of bytes into one, and the inverse.
//!
//! A segment of each row makes as many woven segments, and each of those picks its bytes from all the rows.
//! The last segments of a row overlap those before them, and so stay whole.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::Simd;

use super::format::Side;
use super::nest::{FROM, Nest, TO};
use crate::simd::{Bytes, NO_BYTE, SEGMENT};

/// # Safety
/// That of [`weave::copy`](super::weave::copy), for bytes in rows of a segment or more that lie at `rows`.
#[inline(always)]
pub(super) unsafe fn copy_places<S: Simd, const WAYS: usize, const WOVEN: usize>(
    simd: S,
    sides: [Side; 2],
    rows: &[isize],
    len: usize,
    outer: &Nest,
) {
    debug_assert!(len >= SEGMENT && rows.len() == WAYS);
    let picks = const { &picks::<WAYS>(WOVEN == TO) };
    outer.for_each(
        #[inline(always)]
        |place| {
            let first = |side: usize| sides[side].first.wrapping_offset(place[side]);
            let (woven, planar) = (first(WOVEN), first(FROM + TO - WOVEN));
            let mut at = 0;
            while at < len {
                let is_whole = at + Bytes::<S>::LEN <= len;
                let start = |segment: usize| (at + segment * SEGMENT).min(len - SEGMENT);
                let in_row =
                    |way: usize, segment| planar.wrapping_offset(rows[way]).wrapping_add(start(segment));
                let in_woven =
                    |part: usize, segment| woven.wrapping_add(WAYS * start(segment) + part * SEGMENT);
                let mut block = [Bytes::splat(simd, 0); WAYS];
                // SAFETY: each segment lies within the `len` elements of each row.
                unsafe {
                    for i in 0..WAYS {
                        block[i] = match is_whole {
                            _ if WOVEN == FROM => Bytes::read_segments(simd, |segment| in_woven(i, segment)),
                            true => Bytes::read(simd, in_row(i, 0)),
                            false => Bytes::read_segments(simd, |segment| in_row(i, segment)),
                        };
                    }
                    for i in 0..WAYS {
                        let picked = Bytes::pick_within_segments(block, &picks[i]);
                        match is_whole {
                            _ if WOVEN == TO => picked.write_segments(|segment| in_woven(i, segment)),
                            true => picked.write(in_row(i, 0)),
                            false => picked.write_segments(|segment| in_row(i, segment)),
                        }
                    }
                }
                at += Bytes::<S>::LEN;
            }
        },
    );
}

/// For each segment that is written, the bytes that it takes from each that is read.
const fn picks<const WAYS: usize>(weaves: bool) -> [[[u8; SEGMENT]; WAYS]; WAYS] {
    let (mut picks, mut woven) = ([[[NO_BYTE; SEGMENT]; WAYS]; WAYS], 0);
    while woven < WAYS * SEGMENT {
        let (part, byte, way, place) = (woven / SEGMENT, woven % SEGMENT, woven % WAYS, woven / WAYS);
        if weaves {
            picks[part][way][byte] = place as u8;
        } else {
            picks[way][part][place] = byte as u8;
        }
        woven += 1;
    }
    picks
}
