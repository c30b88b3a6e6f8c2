//! Folding lines that lie side by side, one to a lane, in strips of up to eight registers.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::folds::Fold;
use super::group::Group;
use crate::base::Float;
use crate::base::order::reduce::BLOCK;
use crate::reduce::ordered::{Terms, fold_block_by_strands, fold_in_turn};
use crate::reduce::reduction::Reduction;
use crate::simd::{F32s, Kernel, Pair, Target, Vector};

/// Panics unless the lines are columns of `T`, no longer than a block, with a total each.
pub(super) fn fold_columns<F: Fold, T: Float>(target: Target, group: &Group, totals: &mut [f32]) {
    FoldColumns::<F, T>(group, totals, PhantomData).dispatch(target);
}

struct FoldColumns<'a, F, T>(&'a Group, &'a mut [f32], PhantomData<(F, T)>);

impl<F: Fold, T: Float> WithSimd for FoldColumns<'_, F, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (group, totals) = (*self.0, self.1);
        let ([planes, lines, len], lanes) = (group.size(), S::F32_LANES);
        assert!(
            !group.in_rows() && group.dtype() == T::DTYPE && totals.len() == group.lines() && len <= BLOCK
        );
        for plane in 0..planes {
            let mut line = 0;
            while line < lines {
                let (place, left) = ([plane, line], lines - line);
                // SAFETY: each strip starts at a line of the group, and ends with its plane or sooner.
                line += unsafe {
                    let to = totals.as_mut_ptr().add(plane * lines + line);
                    if const { !S::IS_SCALAR } && left >= 8 * lanes {
                        fold_strip::<Pair<Pair<Pair<F32s<S>>>>, F, T>(simd, &group, place, to)
                    } else if const { !S::IS_SCALAR } && left >= 2 * lanes {
                        fold_strip::<Pair<F32s<S>>, F, T>(simd, &group, place, to)
                    } else {
                        fold_strip::<F32s<S>, F, T>(simd, &group, place, to)
                    }
                };
            }
        }
    }
}

/// Folds the lines of one `V`, and returns their number. A single register may hold fewer.
///
/// # Safety
/// - The group has columns of `T` from that place on: one, or a whole `V` if that is several registers.
/// - `to` is writable for the totals of the rest of the plane.
#[inline(always)]
unsafe fn fold_strip<V: Vector, F: Fold, T: Float>(
    simd: V::Simd,
    group: &Group,
    [plane, line]: [usize; 2],
    to: *mut f32,
) -> usize {
    let [_, lines, len] = group.size();
    let (first, width) = (group.start::<T>(plane, line), V::LANES.min(lines - line));
    debug_assert!(width == V::LANES || Strip::<V, F, T>::IS_PARTIAL && width > 0);
    let strip = Strip::<V, F, T> { simd, first, step: group.step(), len, width, fold: PhantomData };
    let totals = match const { F::ORDERED } {
        true => fold_block_by_strands::<F, _>(strip, 0),
        false => fold_in_turn::<F, _>(strip),
    };
    // SAFETY: that many totals are left in the plane.
    unsafe {
        if const { Strip::<V, F, T>::IS_PARTIAL } {
            totals.first_register().write_partial(to, width);
            width
        } else {
            totals.write(to);
            V::LANES
        }
    }
}

/// The terms of `width` columns. Only [`fold_strip`] makes one.
struct Strip<V: Vector, F, T> {
    simd: V::Simd,
    first: *const T,
    step: isize,
    len: usize,
    width: usize,
    fold: PhantomData<F>,
}

impl<V: Vector, F, T> Strip<V, F, T> {
    const IS_PARTIAL: bool = V::LANES == V::Simd::F32_LANES;
}

impl<V: Vector, F, T> Copy for Strip<V, F, T> {}

impl<V: Vector, F, T> Clone for Strip<V, F, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Vector, F: Fold, T: Float> Terms for Strip<V, F, T> {
    type Vector = V;
    const STRANDS: usize = 1;

    #[inline(always)]
    fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, _: f32) -> V {
        debug_assert!(at < self.len);
        // SAFETY: the columns have an element at `at`.
        F::term(unsafe {
            let from = self.first.offset(at as isize * self.step);
            if const { Self::IS_PARTIAL } {
                V::repeat(F32s::read_partial(self.simd, from, self.width))
            } else {
                V::read(self.simd, from)
            }
        })
    }

    #[inline(always)]
    fn splat(self, value: f32) -> V {
        V::repeat(F32s::splat(self.simd, value))
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(strands: V) -> V {
        strands
    }
}
