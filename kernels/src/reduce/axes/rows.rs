//! Folding lines whose elements are adjacent.
//!
//! Rows of up to a block go four at a time, and share the branches and the shuffles at their ends.
//! Where any order will do, a longer row goes as its four quarters.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::folds::Fold;
use super::group::Group;
use crate::base::Float;
use crate::base::order::reduce::BLOCK;
use crate::reduce::ordered::{Terms, fold, fold_block_in_order, fold_in_turn};
use crate::reduce::reduction::Reduction;
use crate::simd::{F32s, Kernel, Pair, Target, Vector};

type Four<S> = Pair<Pair<F32s<S>>>;

/// Panics unless the lines are rows of `T`, with a total each.
pub(super) fn fold_rows<F: Fold, T: Float>(target: Target, group: &Group, totals: &mut [f32]) {
    FoldRows::<F, T>(group, totals, PhantomData).dispatch(target);
}

struct FoldRows<'a, F, T>(&'a Group, &'a mut [f32], PhantomData<(F, T)>);

impl<F: Fold, T: Float> WithSimd for FoldRows<'_, F, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (group, totals) = (*self.0, self.1);
        assert!(group.in_rows() && group.dtype() == T::DTYPE && totals.len() == group.lines());
        let [planes, lines, len] = group.size();
        for plane in 0..planes {
            let totals = &mut totals[plane * lines..][..lines];
            if const { !S::IS_SCALAR } && len <= BLOCK && lines >= 4 {
                for line in (0..lines).step_by(4) {
                    // The last four overlap those before them.
                    let line = line.min(lines - 4);
                    let start = |row: usize| group.start::<T>(plane, line + row);
                    // SAFETY: these are four rows of the group, and their totals.
                    unsafe {
                        let starts = [start(0), start(1), start(2), start(3)];
                        let rows = Rows::<Four<S>, F, T>::new(simd, starts, len);
                        fold_four(rows).write_narrow(totals.as_mut_ptr().add(line), 4);
                    }
                }
            } else if const { !F::ORDERED } {
                // Quarters may overlap, as an extreme does not mind meeting a value twice.
                let quarter = len.div_ceil(4).next_multiple_of(S::F32_LANES).min(len);
                for (line, total) in totals.iter_mut().enumerate() {
                    let start = |index: usize| {
                        group.start::<T>(plane, line).wrapping_add((index * quarter).min(len - quarter))
                    };
                    // SAFETY: the quarters lie within a row of the group.
                    let quarters = unsafe {
                        Rows::<Four<S>, F, T>::new(simd, [start(0), start(1), start(2), start(3)], quarter)
                    };
                    let [a, b, c, d] = fold_in_turn::<F, _>(quarters).registers();
                    let strands = F::combine(F::combine(a, b), F::combine(c, d));
                    *total = Rows::<F32s<S>, F, T>::fold_strands::<F>(strands).first_lane();
                }
            } else {
                for (line, total) in totals.iter_mut().enumerate() {
                    // SAFETY: this is a row of the group.
                    let row = unsafe { Rows::<F32s<S>, F, T>::new(simd, [group.start(plane, line); 4], len) };
                    *total = fold::<F, _>(row).first_lane();
                }
            }
        }
    }
}

/// The totals of four rows of up to a block, in the first four lanes.
#[inline(always)]
fn fold_four<S: Simd, F: Fold, T: Float>(rows: Rows<Four<S>, F, T>) -> F32s<S> {
    let strands = match const { F::ORDERED } {
        true => fold_block_in_order::<F, _>(rows, 0),
        false => fold_in_turn::<F, _>(rows),
    };
    F32s::fold_four(
        strands.registers(),
        #[inline(always)]
        |a, b| F::combine(a, b),
    )
}

/// The terms of up to four rows, one in each register of a `V`.
struct Rows<V: Vector, F, T> {
    simd: V::Simd,
    starts: [*const T; 4],
    len: usize,
    fold: PhantomData<F>,
}

impl<V: Vector, F, T> Copy for Rows<V, F, T> {}

impl<V: Vector, F, T> Clone for Rows<V, F, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Vector, F, T> Rows<V, F, T> {
    /// # Safety
    /// `len` is not zero, and that many elements are readable from each start while the result is used.
    #[inline(always)]
    unsafe fn new(simd: V::Simd, starts: [*const T; 4], len: usize) -> Self {
        debug_assert!(len > 0 && starts.iter().all(|start| start.is_aligned()));
        Self { simd, starts, len, fold: PhantomData }
    }
}

impl<V: Vector, F: Fold, T: Float> Terms for Rows<V, F, T> {
    type Vector = V;
    const STRANDS: usize = V::Simd::F32_LANES;
    const UNROLLS: bool = V::LANES == Self::STRANDS;

    #[inline(always)]
    fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, filler: f32) -> V {
        debug_assert!(at + if WHOLE { Self::STRANDS } else { 1 } <= self.len);
        F::term(F32s::assemble(
            self.simd,
            #[inline(always)]
            // SAFETY: each row holds the element at `at`, and a partial read stops at its end.
            |row| unsafe {
                let from = self.starts[row].add(at);
                if const { WHOLE || Self::STRANDS == 1 } {
                    F32s::read(self.simd, from)
                } else {
                    F32s::splat(self.simd, filler).read_over(from, Self::STRANDS.min(self.len - at))
                }
            },
        ))
    }

    #[inline(always)]
    fn splat(self, value: f32) -> V {
        V::repeat(F32s::splat(self.simd, value))
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(strands: V) -> V {
        strands.zip(
            strands,
            #[inline(always)]
            |register, _| {
                register.fold(
                    #[inline(always)]
                    |a, b| R::combine(a, b),
                )
            },
        )
    }
}
