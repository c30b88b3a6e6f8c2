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
use crate::base::{Float, Grid, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, prefetch};

/// The most queries in a register tile.
const TALLEST: usize = 4;

/// The lanes of the dot products of some queries with 16 keys.
#[repr(C, align(64))]
struct Strands([[Line; STRIP]; TALLEST]);

/// Sets the scores of `rows` queries, each padded to whole lines, for `count` keys. Those of a query start
/// [`SCORE_PITCH`] lines after the last one's, and fill whole lines. Panics if a slice is too short.
///
/// # Safety
/// `keys` is readable for `count` rows of `width` adjacent floats, which on the scalar target are `f32`s.
pub(super) unsafe fn dot_products(
    target: Target,
    size @ [rows, count, width]: [usize; 3],
    queries: &[Line],
    keys: Grid,
    scores: &mut [Line],
) {
    debug_assert!(keys.strides[2] == 1 && count > 0);
    assert!(rows * width.div_ceil(STRIP) <= queries.len());
    with_float!(keys.dtype, T => DotProducts::<T> { size, queries, keys, scores, element: PhantomData }.dispatch(target));
}

/// The arguments of [`dot_products`], which alone makes one.
struct DotProducts<'a, T> {
    size: [usize; 3],
    queries: &'a [Line],
    keys: Grid,
    scores: &'a mut [Line],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for DotProducts<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target is given f32");
        } else {
            let [rows, count, _] = self.size;
            let mut strands = std::mem::MaybeUninit::<Strands>::uninit();
            let strands = strands.as_mut_ptr().cast::<[Line; STRIP]>();
            for first_key in (0..count).step_by(STRIP) {
                let mut row = 0;
                while row < rows {
                    // SAFETY: the queries and the first key exist, and `fill` writes the strands that are read.
                    unsafe {
                        let height = match rows - row {
                            _ if const { S::IS_SCALAR } => {
                                self.fill::<S, 1, 4>(simd, row, first_key, strands)
                            }
                            1 => self.fill::<S, 1, 4>(simd, row, first_key, strands),
                            2 | 3 => self.fill::<S, 2, 4>(simd, row, first_key, strands),
                            _ if const { S::CAPABILITIES.registers < 32 } => {
                                self.fill::<S, TALLEST, 2>(simd, row, first_key, strands)
                            }
                            _ => self.fill::<S, TALLEST, 4>(simd, row, first_key, strands),
                        };
                        for i in 0..height {
                            let line = &mut self.scores[(row + i) * SCORE_PITCH + first_key / STRIP];
                            join(simd, &*strands.add(i), line);
                        }
                        row += height;
                    }
                }
            }
        }
    }
}

impl<T: Float> DotProducts<'_, T> {
    /// Writes the strands of `HEIGHT` queries, in tiles of `KEYS`, and returns that height. Keys beyond the
    /// last repeat it.
    ///
    /// # Safety
    /// Those queries and `first_key` exist, and `strands` is writable for each query.
    #[inline(always)]
    unsafe fn fill<S: Simd, const HEIGHT: usize, const KEYS: usize>(
        &self,
        simd: S,
        row: usize,
        first_key: usize,
        strands: *mut [Line; STRIP],
    ) -> usize {
        let [rows, count, width] = self.size;
        debug_assert!(row + HEIGHT <= rows && first_key < count);
        let (pitch, stride) = (width.next_multiple_of(STRIP), self.keys.strides[1]);
        let queries = self.queries.as_ptr().cast::<f32>().wrapping_add(row * pitch);
        let ahead = stride.wrapping_mul(KEYS_AHEAD);
        for tile in (0..STRIP).step_by(KEYS) {
            let mut keys = [self.keys.first.cast::<T>().cast_const(); KEYS];
            for j in 0..KEYS {
                keys[j] = keys[j].wrapping_offset((first_key + tile + j).min(count - 1) as isize * stride);
            }
            for lane in (0..STRIP).step_by(S::F32_LANES) {
                let (mut sums, mut at) = ([[F32s::zero(simd); KEYS]; HEIGHT], lane);
                let mut elements = [F32s::zero(simd); KEYS];
                // SAFETY: keys are read below `width`, and queries below their padded width.
                unsafe {
                    while at + S::F32_LANES <= width {
                        for j in 0..KEYS {
                            elements[j] = F32s::read(simd, keys[j].add(at));
                            prefetch(keys[j].add(at).wrapping_offset(ahead));
                        }
                        add_products(&mut sums, &elements, queries.add(at), pitch);
                        at += STRIP;
                    }
                    if const { !S::IS_SCALAR } && at < width {
                        for j in 0..KEYS {
                            elements[j] = F32s::read_partial(simd, keys[j].add(at), width - at);
                        }
                        add_products(&mut sums, &elements, queries.add(at), pitch);
                    }
                    for i in 0..HEIGHT {
                        for j in 0..KEYS {
                            sums[i][j].write(strands.add(i).cast::<f32>().add((tile + j) * STRIP + lane));
                        }
                    }
                }
            }
        }
        HEIGHT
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

/// Sets each of `sums` to the sum of a line.
#[inline(always)]
fn join<S: Simd>(simd: S, lines: &[Line; STRIP], sums: &mut Line) {
    let quads = S::F32_LANES / 4;
    for (lines, sums) in lines.chunks_exact(S::F32_LANES).zip(sums.chunks_exact_mut(S::F32_LANES)) {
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
