//! A [thin](super::thin) product whose many lines are adjacent along the depth: a vector holds
//! neighbouring strands of one dot product.
//!
//! A register tile folds each of its dot products to a quad. The quads of a block of lines are then joined,
//! while the next lines are already on their way.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::join::{join_quads, store_quads};
use super::matrix::Matrix;
use super::thin::{FewLines, Sums};
use crate::base::order::STRANDS;
use crate::base::{Float, MAX_LANES, with_float};
use crate::simd::{F32s, Kernel, Target, opaque};

/// The many lines whose quads are joined together.
const BLOCK: usize = MAX_LANES;

/// Adds the dot products of `few` with the rows of `many` to `sums`, from column `first` on.
/// Panics unless `many` lies in rows, which are no longer than the few lines.
#[inline]
pub(super) fn add(target: Target, few: FewLines<'_>, many: Matrix<'_>, sums: &mut Sums, first: usize) {
    let [count, depth] = many.size();
    assert!(many.lies_in_rows() && count > 0 && depth.next_multiple_of(STRANDS) <= few.pitch);
    assert!(few.count * few.pitch <= few.elements.len());
    with_float!(many.dtype(), T => Dots::<T> { few, many, sums, first, element: PhantomData }.dispatch(target));
}

/// The arguments of [`add`], checked.
struct Dots<'a, T> {
    few: FewLines<'a>,
    many: Matrix<'a>,
    sums: &'a mut Sums,
    first: usize,
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (lines, count) = (self.few.count, self.many.size()[0]);
        // A single line is worth a loop of its own, as short dot products leave no time to spare.
        let blocks_at_once = if lines == 1 { count.div_ceil(BLOCK) } else { 1 };
        for part in 0..count.div_ceil(BLOCK * blocks_at_once) {
            let (blocks, mut line) = (part * blocks_at_once..(part + 1) * blocks_at_once, 0);
            while line < lines {
                // A tile's sums take 16 registers, or 8 on AVX2.
                line += if const { S::IS_SCALAR } {
                    self.multiply::<S, STRANDS, 1, 1>(simd, line, blocks.clone())
                } else if const { S::F32_LANES == STRANDS } {
                    match lines - line {
                        3.. => self.multiply::<S, 1, 4, 4>(simd, line, blocks.clone()),
                        _ => self.multiply::<S, 1, 1, 4>(simd, line, blocks.clone()),
                    }
                } else {
                    match lines - line {
                        2.. => self.multiply::<S, 4, 2, 2>(simd, line, blocks.clone()),
                        _ => self.multiply::<S, 4, 1, 4>(simd, line, blocks.clone()),
                    }
                };
            }
        }
    }
}

impl<T: Float> Dots<'_, T> {
    /// Multiplies some `blocks` of the many lines with `HEIGHT` of the few from `line` on, and returns that
    /// height. Lines beyond the last repeat it. At most `PARTS` registers hold the strands of a dot product.
    #[inline(always)]
    fn multiply<S: Simd, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        line: usize,
        blocks: std::ops::Range<usize>,
    ) -> usize {
        let (FewLines { elements, count: lines, pitch }, lanes) = (self.few, S::F32_LANES);
        let ([count, depth], stride) = (self.many.size(), self.many.pitch());
        let mut few = [elements.as_ptr(); HEIGHT];
        for i in 0..HEIGHT {
            few[i] = few[i].wrapping_add((line + i).min(lines - 1) * pitch);
        }
        let (start, mut quads) = (self.many.row::<T>(0), [[0.0; 4 * BLOCK]; HEIGHT]);
        for block in blocks {
            for tile in 0..BLOCK.min(count - block * BLOCK).div_ceil(WIDTH) {
                let (first, mut many) = (block * BLOCK + tile * WIDTH, [start; WIDTH]);
                for j in 0..WIDTH {
                    many[j] = start.wrapping_offset((first + j).min(count - 1) as isize * stride);
                }
                // SAFETY: these are rows of the many lines, and `add` has checked the length of the few.
                let sums = unsafe { accumulate::<S, T, PARTS, HEIGHT, WIDTH>(simd, few, many, depth) };
                for i in 0..HEIGHT {
                    store_quads::<S, WIDTH>(
                        &mut quads[i][4 * WIDTH * tile..][..4 * WIDTH],
                        #[inline(always)]
                        |j, part| sums[part % PARTS][i][j % WIDTH],
                    );
                }
            }
            for i in 0..HEIGHT.min(lines - line) {
                let sums = &mut self.sums[line + i][self.first + block * BLOCK..][..BLOCK];
                for vector in 0..BLOCK / lanes {
                    let (quads, sums) = (&quads[i][4 * lanes * vector..], &mut sums[lanes * vector..]);
                    (F32s::load(simd, sums) + join_quads(simd, quads)).store(sums);
                }
            }
        }
        HEIGHT
    }
}

/// The strands of each of `few` with each of `many`.
///
/// # Safety
/// Each of `many` has `depth` elements, and each of `few` as many in whole strands.
#[inline(always)]
unsafe fn accumulate<S: Simd, T: Float, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    few: [*const f32; HEIGHT],
    many: [*const T; WIDTH],
    depth: usize,
) -> [[[F32s<S>; WIDTH]; HEIGHT]; PARTS] {
    let (lanes, zero, whole) = (S::F32_LANES, F32s::zero(simd), depth / STRANDS * STRANDS);
    let (mut sums, mut step) = ([[[zero; WIDTH]; HEIGHT]; PARTS], 0);
    // SAFETY: the many lines are read up to their depth, and the few up to the end of their last strands.
    unsafe {
        while step < whole {
            for part in 0..STRANDS / lanes {
                let (at, mut vectors) = (step + part * lanes, [zero; WIDTH]);
                for j in 0..WIDTH {
                    vectors[j] = F32s::read(simd, many[j].add(at));
                }
                add_step(&mut sums[part], &few, at, vectors);
            }
            // Unrolling would cost a short line more than it saves.
            step = opaque((step + STRANDS) as isize) as usize;
        }
        for part in 0..STRANDS / lanes {
            let (at, mut vectors) = (whole + part * lanes, [zero; WIDTH]);
            if at < depth {
                for j in 0..WIDTH {
                    vectors[j] = F32s::read_partial(simd, many[j].add(at), lanes.min(depth - at));
                }
                add_step(&mut sums[part], &few, at, vectors);
            }
        }
    }
    sums
}

/// # Safety
/// Each of `few` has a vector at `at`.
#[inline(always)]
unsafe fn add_step<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    sums: &mut [[F32s<S>; WIDTH]; HEIGHT],
    few: &[*const f32; HEIGHT],
    at: usize,
    many: [F32s<S>; WIDTH],
) {
    for i in 0..HEIGHT {
        // SAFETY: this is that vector.
        let factor = unsafe { F32s::read(many[0].simd, few[i].add(at)) };
        for j in 0..WIDTH {
            sums[i][j] = many[j].mul_add(factor, sums[i][j]);
        }
    }
}
