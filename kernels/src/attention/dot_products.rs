//! The scores of a few queries.
//!
//! A dot product is summed in the 16 lanes of a line, whose upper half is then added to the lower again
//! and again. The last steps take a register's worth of keys together, and leave one in each lane.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Line;
use super::few_queries::SCORE_PITCH;
use crate::base::order::attention::STRIP;
use crate::base::tuning::attention::KEYS_AHEAD;
use crate::base::{CACHE_LINE, Float, Grid, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, in_register, opaque, prefetch_far};

/// The most queries in a register tile.
const TALLEST: usize = 4;

/// The lines of strands for each of them: a line of keys, and what a tile writes beyond it.
const STRANDS_PITCH: usize = STRIP + 4;

/// Sets the scores of `rows` queries, each padded to whole lines, for `count` keys. Those of a query start
/// [`SCORE_PITCH`] lines after the last one's, and fill whole lines. `strands` is working memory. Panics if a slice is too short.
///
/// # Safety
/// `keys` is readable for `count` rows of `width` adjacent floats, which on the scalar target are `f32`s.
pub(super) unsafe fn dot_products(
    target: Target,
    size @ [rows, count, width]: [usize; 3],
    queries: &[Line],
    keys: Grid,
    strands: &mut [Line],
    scores: &mut [Line],
) {
    debug_assert!(keys.strides[2] == 1 && count > 0);
    assert!(rows * width.div_ceil(STRIP) <= queries.len() && TALLEST * STRANDS_PITCH <= strands.len());
    with_float!(keys.dtype, T => DotProducts::<T> { size, queries, keys, strands, scores, element: PhantomData }.dispatch(target));
}

/// The arguments of [`dot_products`], which alone makes one.
struct DotProducts<'a, T> {
    size: [usize; 3],
    queries: &'a [Line],
    keys: Grid,
    strands: &'a mut [Line],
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
        let mut key = self.keys.first.cast::<T>().cast_const();
        for line in 0..count.div_ceil(STRIP) {
            let (keys, mut place) = (STRIP.min(count - line * STRIP), 0);
            while place < keys {
                // The last few keys each fill a tile with themselves.
                let (taken, step) = if keys - place >= KEYS { (KEYS, stride) } else { (1, 0) };
                // SAFETY: the tile reads `taken` of the keys that are left.
                unsafe { self.tile::<S, HEIGHT, KEYS>(simd, row, key, step, place) };
                (key, place) = (in_register(key.wrapping_offset(taken as isize * stride)), place + taken);
            }
            Join {
                strands: self.strands,
                scores: &mut self.scores[row * SCORE_PITCH + line..],
                queries: HEIGHT,
            }
            .call(simd);
        }
        HEIGHT
    }

    /// Writes the strands of `KEYS` keys that lie `step` apart, from `place` on.
    ///
    /// # Safety
    /// Those keys exist, and so do `HEIGHT` queries from `row` on. `place` is within a line.
    #[inline(always)]
    unsafe fn tile<S: Simd, const HEIGHT: usize, const KEYS: usize>(
        &mut self,
        simd: S,
        row: usize,
        key: *const T,
        step: isize,
        place: usize,
    ) {
        debug_assert!(place + KEYS <= STRANDS_PITCH && HEIGHT <= TALLEST);
        let (width, ahead) = (self.size[2], self.keys.strides[1].wrapping_mul(KEYS_AHEAD));
        let pitch = width.next_multiple_of(STRIP);
        for register in 0..STRIP / S::F32_LANES {
            let (mut sums, mut at) = ([[F32s::zero(simd); KEYS]; HEIGHT], register * S::F32_LANES);
            let mut elements = [F32s::zero(simd); KEYS];
            // SAFETY: keys are read below `width`, queries below their padded width, and `dot_products` has
            // checked the strands.
            unsafe {
                let queries = self.queries.as_ptr().cast::<f32>().add(row * pitch);
                while at + S::F32_LANES <= width {
                    let first = in_register(key.add(at));
                    for j in 0..KEYS {
                        elements[j] = F32s::read(simd, first.offset(j as isize * step));
                    }
                    if register == 0 && (at * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        let later = in_register(first.wrapping_offset(ahead));
                        for j in 0..KEYS {
                            prefetch_far(later.wrapping_offset(j as isize * step));
                        }
                    }
                    add_products(&mut sums, &elements, queries.add(at), pitch);
                    at = opaque((at + STRIP) as isize) as usize;
                }
                if const { !S::IS_SCALAR } && at < width {
                    for j in 0..KEYS {
                        elements[j] =
                            F32s::read_partial(simd, key.add(at).offset(j as isize * step), width - at);
                    }
                    add_products(&mut sums, &elements, queries.add(at), pitch);
                }
                let strands = self.strands.as_mut_ptr().add(place).cast::<f32>().add(register * S::F32_LANES);
                for i in 0..HEIGHT {
                    for j in 0..KEYS {
                        sums[i][j].write(strands.add((i * STRANDS_PITCH + j) * STRIP));
                    }
                }
            }
        }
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

/// Turns the strands of some queries into a line of scores for each.
struct Join<'a> {
    strands: &'a [Line],
    scores: &'a mut [Line],
    queries: usize,
}

impl WithSimd for Join<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for query in 0..self.queries {
            join(
                simd,
                &self.strands[query * STRANDS_PITCH..][..STRIP],
                &mut self.scores[query * SCORE_PITCH],
            );
        }
    }
}

/// Sets each of `sums` to the sum of a line.
#[inline(always)]
fn join<S: Simd>(simd: S, lines: &[Line], sums: &mut Line) {
    let quads = S::F32_LANES / 4;
    for register in 0..STRIP / S::F32_LANES {
        let (lines, sums) = (&lines[register * S::F32_LANES..], &mut sums[register * S::F32_LANES..]);
        if const { S::IS_SCALAR } {
            halve(simd, &lines[0]).store(sums);
            continue;
        }
        // Quad `q` of register `i` becomes what is left of line `4q + i`.
        let mut registers = [F32s::zero(simd); 4];
        for i in 0..4 {
            let mut halved = [F32s::zero(simd); 4];
            for quad in 0..quads {
                halved[quad] = halve(simd, &lines[4 * quad + i]);
            }
            let [a, b, c, d] = F32s::transpose_quads(halved);
            registers[i] = match quads {
                1 => a,
                2 => a + b,
                _ => (a + c) + (b + d),
            };
        }
        let [a, b, c, d] = F32s::transpose_within_quads(registers);
        ((a + c) + (b + d)).store(sums);
    }
}
