//! A [thin](super::thin) product whose many lines are adjacent along the depth: a vector holds
//! neighbouring strands of one dot product.
//!
//! A register tile folds each of its dot products to a quad. The quads are joined once they fill a vector of
//! sums, while the next lines are already on their way.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::thin::{FewLines, Sums, quarter};
use crate::base::order::matmul::{FEW, STRANDS};
use crate::base::tuning::matmul::THIN_COLUMNS;
use crate::base::{Float, with_float};
use crate::simd::{F32s, Kernel, Target};

/// The quads of one of the few lines.
const QUADS_LEN: usize = 4 * THIN_COLUMNS;
pub(super) const SPARE_LEN: usize = FEW * QUADS_LEN;

/// Adds the dot products of `few` with the rows of `many` to `sums`, from column `first` on.
/// Panics unless `many` lies in rows, which are no longer than the few lines.
#[inline]
pub(super) fn add(
    target: Target,
    few: FewLines<'_>,
    many: Matrix<'_>,
    (sums, first): (&mut Sums, usize),
    quads: &mut [f32],
) {
    let [count, depth] = many.size();
    assert!(
        many.lies_in_rows()
            && (1..=THIN_COLUMNS).contains(&count)
            && depth.next_multiple_of(STRANDS) <= few.pitch
    );
    assert!(few.count <= FEW && few.count * few.pitch <= few.elements.len() && quads.len() >= SPARE_LEN);
    with_float!(many.dtype(), T => Dots::<T> { few, many, sums, first, quads, element: PhantomData }.dispatch(target));
}

/// The arguments of [`add`], checked.
struct Dots<'a, T> {
    few: FewLines<'a>,
    many: Matrix<'a>,
    sums: &'a mut Sums,
    first: usize,
    quads: &'a mut [f32],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // A tile's sums take 16 registers, or 8 on AVX2.
        if const { S::F32_LANES == STRANDS } {
            self.multiply::<S, 1, 4, 4, 4>(simd);
        } else if const { S::IS_SCALAR } {
            self.multiply::<S, STRANDS, 1, 1, 1>(simd);
        } else {
            self.multiply::<S, 4, 2, 2, 4>(simd);
        }
    }
}

impl<T: Float> Dots<'_, T> {
    /// Takes `GROUP` of the many lines at a time: in tiles of `HEIGHT` by `WIDTH`, and then with one of the
    /// few lines at a time. At most `PARTS` registers hold the strands of a dot product.
    #[inline(always)]
    fn multiply<S: Simd, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize, const GROUP: usize>(
        &mut self,
        simd: S,
    ) {
        let (count, tiles) = (self.many.size()[0], if HEIGHT > 1 { self.few.count / HEIGHT } else { 0 });
        // The last group overlaps the one before it, or repeats its last line if there is none.
        let (start, mut offsets) = (self.many.row::<T>(0), [0; GROUP]);
        for j in 0..GROUP {
            offsets[j] = j.min(count - 1) as isize * self.many.pitch();
        }
        for group in 0..count.div_ceil(GROUP) {
            let first = (group * GROUP).min(count.saturating_sub(GROUP));
            let mut many = [start.wrapping_offset(first as isize * self.many.pitch()); GROUP];
            for j in 0..GROUP {
                many[j] = many[j].wrapping_offset(offsets[j]);
            }
            // SAFETY: these are rows of the many, the lines are among the few, and the quads have room for
            // a whole group.
            unsafe {
                for tile in 0..tiles {
                    for part in 0..GROUP / WIDTH {
                        let many = many.as_chunks().0[part];
                        self.tile::<S, PARTS, HEIGHT, WIDTH>(simd, tile * HEIGHT, many, first + part * WIDTH);
                    }
                }
                for line in tiles * HEIGHT..self.few.count {
                    self.tile::<S, PARTS, 1, GROUP>(simd, line, many, first);
                }
            }
            let done = (group + 1) * GROUP;
            if done.is_multiple_of(S::F32_LANES) || done >= count {
                self.join(simd, (done - 1) / S::F32_LANES * S::F32_LANES);
            }
        }
    }

    /// Adds the quads of a vector of columns, from `first` on, to the sums.
    #[inline(always)]
    fn join<S: Simd>(&mut self, simd: S, first: usize) {
        let lanes = S::F32_LANES;
        for line in 0..self.few.count {
            let quads = &self.quads[line * QUADS_LEN + 4 * first..][..4 * lanes];
            let [a, b] = F32s::load(simd, quads).unzip(F32s::load(simd, &quads[lanes..]));
            let [c, d] = F32s::load(simd, &quads[2 * lanes..]).unzip(F32s::load(simd, &quads[3 * lanes..]));
            let [low, high] = (a + b).unzip(c + d);
            let sums = &mut self.sums[line][self.first + first..];
            (F32s::load(simd, sums) + (low + high)).store(sums);
        }
    }

    /// Stores the quads of some dot products, from column `first` on.
    ///
    /// # Safety
    /// There are `HEIGHT` few lines from `line` on, `many` are rows of the many lines, and `first + WIDTH`
    /// is at most [`THIN_COLUMNS`].
    #[inline(always)]
    unsafe fn tile<S: Simd, const PARTS: usize, const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        simd: S,
        line: usize,
        many: [*const T; WIDTH],
        first: usize,
    ) {
        debug_assert!(line + HEIGHT <= self.few.count && first + WIDTH <= THIN_COLUMNS);
        let (depth, lanes, zero) = (self.many.size()[1], S::F32_LANES, F32s::zero(simd));
        let mut few = [self.few.elements.as_ptr(); HEIGHT];
        for i in 0..HEIGHT {
            few[i] = few[i].wrapping_add((line + i) * self.few.pitch);
        }
        let mut sums = [[[zero; WIDTH]; HEIGHT]; PARTS];
        // SAFETY: the many lines are read up to their depth, and the few up to the end of their zeros.
        unsafe {
            for step in 0..depth / STRANDS {
                for part in 0..STRANDS / lanes {
                    let (at, mut vectors) = (step * STRANDS + part * lanes, [zero; WIDTH]);
                    for j in 0..WIDTH {
                        vectors[j] = F32s::read(simd, many[j].add(at));
                    }
                    add_step(&mut sums[part], &few, at, vectors);
                }
            }
            for part in 0..STRANDS / lanes {
                let (at, mut vectors) = (depth / STRANDS * STRANDS + part * lanes, [zero; WIDTH]);
                if at < depth {
                    for j in 0..WIDTH {
                        vectors[j] = F32s::read_partial(simd, many[j].add(at), lanes.min(depth - at));
                    }
                    add_step(&mut sums[part], &few, at, vectors);
                }
            }
        }
        for i in 0..HEIGHT {
            // SAFETY: `add` has checked that each of the few lines has quads for all columns.
            let quads = unsafe {
                self.quads
                    .get_unchecked_mut((line + i) * QUADS_LEN + 4 * first..)
                    .get_unchecked_mut(..4 * WIDTH)
            };
            store_quads::<S, WIDTH>(
                quads,
                #[inline(always)]
                |j, part| sums[part % PARTS][i][j % WIDTH],
            );
        }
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

/// Folds the strands of `WIDTH` dot products twice in halves. `strands(j, part)` is a register of product `j`.
#[inline(always)]
fn store_quads<S: Simd, const WIDTH: usize>(quads: &mut [f32], strands: impl Fn(usize, usize) -> F32s<S>) {
    #[inline(always)]
    fn add<S: Simd>([low, high]: [F32s<S>; 2]) -> F32s<S> {
        low + high
    }
    for vector in 0..4 * WIDTH / S::F32_LANES {
        let j = vector * S::F32_LANES / 4;
        let folded = match const { STRANDS / S::F32_LANES } {
            1 => {
                let first = add(strands(j, 0).unzip_halves(strands(j + 1, 0)));
                add(first.unzip_quads(add(strands(j + 2, 0).unzip_halves(strands(j + 3, 0)))))
            }
            2 => add((strands(j, 0) + strands(j, 1)).unzip_quads(strands(j + 1, 0) + strands(j + 1, 1))),
            4 => (strands(j, 0) + strands(j, 2)) + (strands(j, 1) + strands(j, 3)),
            _ => quarter(
                vector % 4,
                #[inline(always)]
                |strand| strands(j, strand),
            ),
        };
        folded.store(&mut quads[vector * S::F32_LANES..]);
    }
}
