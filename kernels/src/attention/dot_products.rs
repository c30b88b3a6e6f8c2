//! The scores of a few queries.
//!
//! A dot product is summed in the 16 lanes of a line, which are [joined](crate::matmul::join) as in a thin
//! matrix product: first to a *quad*, and then to the score.
//!
//! A tile takes one key from each quarter of the block. Memory is then read in four *streams*, each in
//! order, which the CPU can fetch ahead by itself.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Line;
use super::cache_rows::{prefetch_distance, reads_tails};
use super::few_queries::SCORE_PITCH;
use crate::base::order::attention::{FEW_QUERIES_BLOCK, STRIP};
use crate::base::tuning::attention::KEYS_AHEAD;
use crate::base::{CACHE_LINE, Float, Grid, with_float};
use crate::matmul::join::{join_quads, store_quads};
use crate::simd::{Capable, F32s, Kernel, Target, opaque, prefetch_far};

/// The most queries in a register tile.
const TALLEST: usize = 4;

const STREAMS: usize = 4;

/// The numbers in the quads of one query.
const QUADS_PITCH: usize = 4 * FEW_QUERIES_BLOCK;

/// The number of keys in each stream, and the first of each. The last ones may overlap.
#[inline(always)]
fn streams(keys: usize) -> (usize, [usize; STREAMS]) {
    let len = keys.div_ceil(STREAMS);
    (len, [0, len.min(keys - len), (2 * len).min(keys - len), keys - len])
}

/// Sets the scores of `rows` queries, each padded to whole lines, for `count` keys. Those of a query start
/// [`SCORE_PITCH`] lines after the last one's, and fill whole lines. `spare` is working memory. Panics if a
/// slice is too short, or if the keys are none or more than a block.
///
/// # Safety
/// `keys` is readable for `count` rows of `width` floats, as [`readable`](super::cache_rows::readable) gives them.
#[inline(always)]
pub(super) unsafe fn dot_products(
    target: Target,
    size @ [rows, count, width]: [usize; 3],
    queries: &[Line],
    keys: &Grid,
    spare: &mut [Line],
    scores: &mut [Line],
) {
    debug_assert!(keys.strides[2] == 1);
    assert!(rows * width.div_ceil(STRIP) <= queries.len() && (1..=FEW_QUERIES_BLOCK).contains(&count));
    let quads = &mut spare.as_flattened_mut()[..TALLEST * QUADS_PITCH];
    let ahead = prefetch_distance(size, keys, KEYS_AHEAD);
    with_float!(keys.dtype, T => DotProducts::<T> { size, queries, keys, ahead, quads, scores, element: PhantomData }.dispatch(target));
}

/// The arguments of [`dot_products`], which alone makes one.
struct DotProducts<'a, T> {
    size: [usize; 3],
    queries: &'a [Line],
    keys: &'a Grid,
    /// The distance from a read to what is prefetched with it, or 0.
    ahead: isize,
    quads: &'a mut [f32],
    scores: &'a mut [Line],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for DotProducts<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target is given f32");
        } else {
            let mut row = 0;
            while row < self.size[0] {
                // SAFETY: each arm has that many queries left.
                row += unsafe {
                    match self.size[0] - row {
                        _ if const { S::IS_SCALAR } => self.all_keys::<S, 1, 4>(simd, row),
                        1 => self.all_keys::<S, 1, 4>(simd, row),
                        2 | 3 => self.all_keys::<S, 2, 4>(simd, row),
                        _ if const { S::CAPABILITIES.registers < 32 } => {
                            self.all_keys::<S, TALLEST, 2>(simd, row)
                        }
                        _ => self.all_keys::<S, TALLEST, 4>(simd, row),
                    }
                };
            }
        }
    }
}

impl<T: Float> DotProducts<'_, T> {
    /// Takes tiles of `KEYS`, and returns their height.
    ///
    /// # Safety
    /// `HEIGHT` queries from `row` on exist.
    #[inline(always)]
    unsafe fn all_keys<S: Simd, const HEIGHT: usize, const KEYS: usize>(
        &mut self,
        simd: S,
        row: usize,
    ) -> usize {
        debug_assert!(row + HEIGHT <= self.size[0]);
        let (count, stride) = (self.size[1], self.keys.strides[1]);
        let (len, starts) = streams(count);
        for first in 0..STREAMS / KEYS {
            let mut keys = [self.keys.first.cast::<T>().cast_const(); KEYS];
            for j in 0..KEYS {
                keys[j] = keys[j].wrapping_offset(starts[first * KEYS + j] as isize * stride);
            }
            for place in 0..len {
                // SAFETY: each stream has a key at this place, and `dot_products` has made room for the quads.
                unsafe {
                    let lines = self.tile::<S, HEIGHT, KEYS>(simd, row, &keys, place as isize * stride);
                    let quads = self.quads.as_mut_ptr().add(4 * (STREAMS * place + first * KEYS));
                    for i in 0..HEIGHT {
                        store_quads::<S, KEYS>(
                            std::slice::from_raw_parts_mut(quads.add(i * QUADS_PITCH), 4 * KEYS),
                            #[inline(always)]
                            |j, part| F32s::load(simd, &lines[i][j % KEYS][part * S::F32_LANES % STRIP..]),
                        );
                    }
                }
            }
        }
        let scores = &mut self.scores[row * SCORE_PITCH..];
        AddQuads { quads: self.quads, scores, queries: HEIGHT, keys: count }.call(simd);
        HEIGHT
    }

    /// The lines of the dot products with the keys that lie `offset` after `keys`.
    ///
    /// # Safety
    /// Those keys exist, and so do `HEIGHT` queries from `row` on.
    #[inline(always)]
    unsafe fn tile<S: Simd, const HEIGHT: usize, const KEYS: usize>(
        &self,
        simd: S,
        row: usize,
        keys: &[*const T; KEYS],
        offset: isize,
    ) -> [[Line; KEYS]; HEIGHT] {
        debug_assert!(row + HEIGHT <= self.size[0]);
        let (width, ahead) = (self.size[2], self.ahead);
        let (pitch, mut lines) = (width.next_multiple_of(STRIP), [[[0.0; STRIP]; KEYS]; HEIGHT]);
        for register in 0..STRIP / S::F32_LANES {
            let (mut sums, mut at) = ([[F32s::zero(simd); KEYS]; HEIGHT], register * S::F32_LANES);
            let mut elements = [F32s::zero(simd); KEYS];
            // SAFETY: keys are read below `width`, and queries below their padded width.
            unsafe {
                let queries = self.queries.as_ptr().cast::<f32>().add(row * pitch);
                while at + S::F32_LANES <= width {
                    let place = opaque(offset + at as isize);
                    for j in 0..KEYS {
                        elements[j] = F32s::read(simd, keys[j].offset(place));
                    }
                    let fetches = const { HEIGHT > 1 || !T::IS_F32 } || ahead != 0;
                    if fetches && register == 0 && (at * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        let later = opaque(place.wrapping_add(ahead));
                        for j in 0..KEYS {
                            prefetch_far(keys[j].wrapping_offset(later));
                        }
                    }
                    add_products(&mut sums, &elements, queries.add(at), pitch);
                    at = opaque((at + STRIP) as isize) as usize;
                }
                if const { !S::IS_SCALAR && reads_tails(S::CAPABILITIES, T::DTYPE) } && at < width {
                    for j in 0..KEYS {
                        elements[j] = F32s::read_partial(simd, keys[j].offset(offset).add(at), width - at);
                    }
                    add_products(&mut sums, &elements, queries.add(at), pitch);
                }
            }
            for i in 0..HEIGHT {
                for j in 0..KEYS {
                    sums[i][j].store(&mut lines[i][j][register * S::F32_LANES..]);
                }
            }
        }
        lines
    }
}

/// # Safety
/// `queries` is readable for `HEIGHT` vectors that lie `pitch` apart.
#[inline(always)]
unsafe fn add_products<S: Simd, const HEIGHT: usize, const KEYS: usize>(
    sums: &mut [[F32s<S>; KEYS]; HEIGHT],
    keys: &[F32s<S>; KEYS],
    queries: *const f32,
    pitch: usize,
) {
    debug_assert!(pitch >= S::F32_LANES);
    for i in 0..HEIGHT {
        // SAFETY: this is one of those vectors.
        let query = unsafe { F32s::read(keys[0].simd, queries.add(i * pitch)) };
        for j in 0..KEYS {
            sums[i][j] = query.mul_add(keys[j], sums[i][j]);
        }
    }
}

/// Adds the upper half of a line to the lower, until one register is left.
#[inline(always)]
pub(super) fn halve<S: Simd>(simd: S, line: &Line) -> F32s<S> {
    let (mut registers, mut count) = ([F32s::zero(simd); STRIP], STRIP / S::F32_LANES);
    for i in 0..count {
        registers[i] = F32s::load(simd, &line[i * S::F32_LANES..]);
    }
    while count > 1 {
        count /= 2;
        for i in 0..count {
            registers[i] = registers[i] + registers[i + count];
        }
    }
    registers[0]
}

/// Turns the quads of some queries into scores. Those after the last key get any numbers.
struct AddQuads<'a> {
    quads: &'a [f32],
    scores: &'a mut [Line],
    queries: usize,
    keys: usize,
}

impl WithSimd for AddQuads<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (lanes, (len, starts)) = (S::F32_LANES, streams(self.keys));
        for query in 0..self.queries {
            let scores = &mut self.scores[query * SCORE_PITCH..][..SCORE_PITCH].as_flattened_mut();
            // Backwards, as the last register of a stream may reach into the next stream.
            for register in (0..len.div_ceil(lanes)).rev() {
                let quads = &self.quads[query * QUADS_PITCH + 4 * STREAMS * register * lanes..]
                    [..4 * STREAMS * lanes];
                let mut woven = [F32s::zero(simd); STREAMS];
                for i in 0..STREAMS {
                    woven[i] = join_quads(simd, &quads[4 * i * lanes..]);
                }
                let streams = F32s::unweave(woven);
                for i in 0..STREAMS {
                    streams[i].store(&mut scores[starts[i] + register * lanes..]);
                }
            }
        }
    }
}
