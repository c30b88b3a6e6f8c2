//! A [thin](super::thin) product whose many lines are adjacent along the depth: a vector holds
//! neighbouring strands of one dot product.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::thin::{FewLines, Sums};
use crate::base::order::matmul::{FEW, STRANDS};
use crate::base::{Float, MAX_LANES, parts, with_float};
use crate::simd::{F32s, Kernel, Target, prefetch};

/// Adds the dot products of `few` with the rows of `many` to `sums`, from column `first` on.
/// Panics unless `many` lies in rows, which are no longer than the few lines.
#[inline]
pub(super) fn add(target: Target, few: FewLines<'_>, many: Matrix<'_>, sums: &mut Sums, first: usize) {
    assert!(many.lies_in_rows() && many.size()[1].next_multiple_of(STRANDS) <= few.pitch);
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

/// For each of the few lines and some of the many, what one register can keep of the strands.
type Partial<S> = [[F32s<S>; BLOCK]; FEW];

/// The many lines whose strands are joined together.
const BLOCK: usize = MAX_LANES;

impl<T: Float> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let mut partial: Partial<S> = [[F32s::zero(simd); BLOCK]; FEW];
        for block in parts(self.many.size()[0], BLOCK) {
            // A tile has 16 registers of sums, or 8 on AVX2.
            if const { S::F32_LANES == STRANDS } {
                self.tiles::<S, 1, 4, 4>(simd, &block, &mut partial);
            } else {
                self.tiles::<S, STRANDS, 2, 2>(simd, &block, &mut partial);
            }
            for (partial, sums) in partial.iter().zip(self.sums.iter_mut()).take(self.few.count) {
                for at in (0..block.len()).step_by(S::F32_LANES) {
                    let sums = &mut sums[self.first + block.start + at..];
                    (F32s::load(simd, sums) + join(&partial[at..])).store(sums);
                }
            }
        }
    }
}

impl<T: Float> Dots<'_, T> {
    /// Covers a block with tiles of `HEIGHT` by `WIDTH`, and the lines that are left with tiles of 1 by 4.
    #[inline(always)]
    fn tiles<S: Simd, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        simd: S,
        block: &std::ops::Range<usize>,
        partial: &mut Partial<S>,
    ) {
        let whole = if S::IS_SCALAR { 0 } else { self.few.count / HEIGHT * HEIGHT };
        for at in (0..block.len()).step_by(4) {
            if const { !S::IS_SCALAR } {
                for line in (0..whole).step_by(HEIGHT) {
                    for at in (at..at + 4).step_by(WIDTH) {
                        let tile = self.tile::<S, PARTS, HEIGHT, WIDTH>(simd, line, block.start + at);
                        for i in 0..HEIGHT {
                            partial[line + i][at..at + WIDTH].copy_from_slice(&tile[i]);
                        }
                    }
                }
            }
            for line in whole..self.few.count {
                if const { S::IS_SCALAR } {
                    for at in at..at + 4 {
                        partial[line][at] = self.tile::<S, PARTS, 1, 1>(simd, line, block.start + at)[0][0];
                    }
                } else {
                    let [tile] = self.tile::<S, PARTS, 1, 4>(simd, line, block.start + at);
                    partial[line][at..at + 4].copy_from_slice(&tile);
                }
            }
        }
    }

    /// The strands of some dot products, each folded in halves into one register. At most `PARTS`
    /// registers hold the strands of one. Lines beyond the last of the many repeat it.
    #[inline(always)]
    fn tile<S: Simd, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        simd: S,
        line: usize,
        first: usize,
    ) -> [[F32s<S>; WIDTH]; HEIGHT] {
        let ([count, depth], lanes, zero) = (self.many.size(), S::F32_LANES, F32s::zero(simd));
        assert!(line + HEIGHT <= self.few.count);
        let few: [_; HEIGHT] =
            std::array::from_fn(|i| self.few.elements[(line + i) * self.few.pitch..].as_ptr());
        let many: [_; WIDTH] = std::array::from_fn(|j| self.many.row::<T>((first + j).min(count - 1)));
        let ahead = self.many.pitch().wrapping_mul(if depth < 256 { 16 } else { 4 });
        let (mut sums, whole) = ([[[zero; WIDTH]; HEIGHT]; PARTS], depth / STRANDS * STRANDS);
        // SAFETY: the many lines are read up to their depth, and the few up to the end of their zeros.
        unsafe {
            for step in (0..whole).step_by(STRANDS) {
                for j in 0..WIDTH {
                    prefetch(many[j].wrapping_add(step).wrapping_offset(ahead));
                }
                for part in 0..STRANDS / lanes {
                    let (at, mut vectors) = (step + part * lanes, [zero; WIDTH]);
                    for j in 0..WIDTH {
                        vectors[j] = F32s::read(simd, many[j].add(at));
                    }
                    add_step(&mut sums[part], &few, at, vectors);
                }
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
        let mut folded = sums[0];
        for i in 0..HEIGHT {
            for j in 0..WIDTH {
                let part = |index: usize| sums[index % PARTS][i][j];
                folded[i][j] = match STRANDS / lanes {
                    1 => part(0),
                    2 => part(0) + part(1),
                    4 => (part(0) + part(2)) + (part(1) + part(3)),
                    _ => join_strands(part),
                };
            }
        }
        folded
    }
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

/// Joins sixteen strands that each have a register of their own.
#[inline(always)]
pub(super) fn join_strands<S: Simd>(strand: impl Fn(usize) -> F32s<S>) -> F32s<S> {
    let mut quarters = [strand(0); 4];
    for i in 0..4 {
        quarters[i] = (strand(i) + strand(i + 8)) + (strand(i + 4) + strand(i + 12));
    }
    (quarters[0] + quarters[1]) + (quarters[2] + quarters[3])
}

/// Joins the strands in each of a register's worth of registers. Lane `i` is the sum of register `i`.
#[inline(always)]
fn join<S: Simd>(registers: &[F32s<S>]) -> F32s<S> {
    let mut joined = [registers[0]; MAX_LANES];
    joined[..S::F32_LANES].copy_from_slice(&registers[..S::F32_LANES]);
    // Each round halves both the registers and the lanes that a sum has in one.
    for width in [16, 8, 4, 2] {
        if width <= S::F32_LANES {
            for i in 0..width / 2 {
                let (a, b) = (joined[2 * i], joined[2 * i + 1]);
                let [low, high] = match width {
                    16 => a.unzip_halves(b),
                    8 => a.unzip_quads(b),
                    _ => a.unzip(b),
                };
                joined[i] = low + high;
            }
        }
    }
    joined[0]
}
