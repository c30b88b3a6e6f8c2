//! Folding lines that lie side by side, one to a lane, in strips of up to eight registers.
//!
//! The two halves of a strip may overlap, so that it covers any width down to that of one half.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::folds::{Fold, Order};
use super::group::Group;
use crate::base::order::reduce::{ADJACENT_CHAIN, ADJACENT_RUN, BLOCK};
use crate::base::tuning::reduce::{LONGEST_COLUMN, UNORDERED_BAND};
use crate::base::{Float, MAX_LANES};
use crate::reduce::ordered::{Terms, fold_block_by_strands, fold_in_turn, pairwise};
use crate::reduce::reduction::Reduction;
use crate::simd::{F32s, Kernel, Pair, Target, Vector, opaque};

/// Panics unless the lines are columns of `T`, with a total each. Only the plain sum of `f32` can go in
/// strands, and then takes a block at most. Any other fold takes [`LONGEST_COLUMN`].
pub(super) fn fold_columns<F: Fold, T: Float>(
    target: Target,
    order: Order,
    group: &Group,
    totals: &mut [f32],
) {
    if const { F::IS_PLAIN_SUM && T::IS_F32 } && order == Order::Strands {
        FoldColumns::<F, T, true>(group, totals, PhantomData).dispatch(target);
    } else {
        assert!(!F::ORDERED || order == Order::Chains);
        FoldColumns::<F, T, false>(group, totals, PhantomData).dispatch(target);
    }
}

struct FoldColumns<'a, F, T, const IN_STRANDS: bool>(&'a Group, &'a mut [f32], PhantomData<(F, T)>);

impl<F: Fold, T: Float, const IN_STRANDS: bool> WithSimd for FoldColumns<'_, F, T, IN_STRANDS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        type Two<S> = Pair<F32s<S>>;
        let (group, totals) = (*self.0, self.1);
        let ([planes, lines, len], lanes, step) = (group.size(), S::F32_LANES, group.step());
        assert!(!group.in_rows() && group.dtype() == T::DTYPE && totals.len() == group.lines());
        assert!(len <= if IN_STRANDS { BLOCK } else { LONGEST_COLUMN });
        // An extreme takes in a few rows at a time, if that reads them in the order of memory.
        let band = if F::ORDERED || lines <= 8 * lanes { len } else { UNORDERED_BAND };
        for plane in 0..planes {
            let (mut start, mut line) = (0, 0);
            while start < len {
                let first = group.start::<T>(plane, line).wrapping_offset(start as isize * step);
                let (len, left, joins) = (band.min(len - start), lines - line, start > 0);
                // SAFETY: the plane has `left` more columns and totals, which fill half of each strip.
                line += unsafe {
                    let to = totals.as_mut_ptr().add(plane * lines + line);
                    if const { !S::IS_SCALAR && !IN_STRANDS } && left > 4 * lanes {
                        Strip::<Pair<Pair<Two<S>>>, F, T>::new(simd, first, step, len, left)
                            .fold::<IN_STRANDS>(to, joins)
                    } else if const { !S::IS_SCALAR } && left >= 2 * lanes {
                        Strip::<Pair<Two<S>>, F, T>::new(simd, first, step, len, left)
                            .fold::<IN_STRANDS>(to, joins)
                    } else {
                        Strip::<F32s<S>, F, T>::new(simd, first, step, len, left)
                            .fold::<IN_STRANDS>(to, joins)
                    }
                };
                if line == lines {
                    (start, line) = (start + len, 0);
                }
            }
        }
    }
}

/// The terms of `width` columns.
struct Strip<V: Vector, F, T> {
    simd: V::Simd,
    first: *const T,
    step: isize,
    len: usize,
    width: usize,
    fold: PhantomData<F>,
}

impl<V: Vector, F, T> Copy for Strip<V, F, T> {}

impl<V: Vector, F, T> Clone for Strip<V, F, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Vector, F: Fold, T: Float> Strip<V, F, T> {
    const REGISTERS: usize = V::LANES / V::Simd::F32_LANES;

    /// As many of `lines` columns as fit.
    ///
    /// # Safety
    /// - Those are readable from `first` on while the result is used, and `len` is not zero.
    /// - There is one at least, and they fill half of a `V` of several registers.
    #[inline(always)]
    unsafe fn new(simd: V::Simd, first: *const T, step: isize, len: usize, lines: usize) -> Self {
        debug_assert!(len > 0 && lines >= if Self::REGISTERS == 1 { 1 } else { V::LANES / 2 });
        Self { simd, first, step, len, width: lines.min(V::LANES), fold: PhantomData }
    }

    /// The column in the first lane of one of several registers.
    #[inline(always)]
    fn column_of(self, register: usize) -> usize {
        let column = register * V::Simd::F32_LANES;
        if column < V::LANES / 2 { column } else { column + self.width - V::LANES }
    }

    /// Folds what the columns have of the chain of neighbours from `start` on.
    ///
    /// # Safety
    /// `start` is below the length.
    #[inline(always)]
    unsafe fn chain(self, start: usize) -> V {
        debug_assert!(start < self.len);
        let (mut row, mut left) = (
            Self { first: self.first.wrapping_offset(start as isize * self.step), ..self },
            ADJACENT_CHAIN.min(self.len - start),
        );
        // SAFETY: the columns have that many more elements.
        unsafe {
            let mut total = row.read::<true>(0, F::IDENTITY);
            while left > 1 {
                row.first = row.first.offset(self.step);
                total = F::combine(total, row.read::<true>(0, F::IDENTITY));
                left = opaque(left as isize - 1) as usize;
            }
            total
        }
    }

    /// Writes the totals, and returns their number. If it `joins`, an extreme takes in the old totals.
    ///
    /// # Safety
    /// `to` is readable and writable for the strip's width.
    #[inline(always)]
    unsafe fn fold<const IN_STRANDS: bool>(self, to: *mut f32, joins: bool) -> usize {
        let totals = if const { !F::ORDERED } {
            let old = Strip::<V, F, f32> {
                simd: self.simd,
                first: to,
                step: 0,
                len: 1,
                width: self.width,
                fold: PhantomData,
            };
            let extremes = fold_in_turn::<F, _>(self);
            // SAFETY: the old totals are one row of the strip's width.
            if joins { F::combine(extremes, unsafe { old.read::<true>(0, F::IDENTITY) }) } else { extremes }
        } else if const { IN_STRANDS } {
            fold_block_by_strands::<F, _>(self, 0)
        } else {
            pairwise::<F, _, { (LONGEST_COLUMN / ADJACENT_RUN).ilog2() as usize }>(
                self.len.div_ceil(ADJACENT_RUN),
                #[inline(always)]
                |run| {
                    let (mut total, mut start) = (self.splat(F::IDENTITY), run * ADJACENT_RUN);
                    while start < self.len.min((run + 1) * ADJACENT_RUN) {
                        // SAFETY: the chain starts below the length.
                        total = F::combine(total, unsafe { self.chain(start) });
                        start = opaque((start + ADJACENT_CHAIN) as isize) as usize;
                    }
                    total
                },
            )
        };
        let mut lanes = [0.0f32; 8 * MAX_LANES];
        // SAFETY: `lanes` holds any strip, and each register lies within the width.
        unsafe {
            if const { Self::REGISTERS == 1 } {
                totals.first_register().write_partial(to, self.width);
            } else {
                totals.write(lanes.as_mut_ptr());
                for register in 0..Self::REGISTERS {
                    let total = F32s::load(self.simd, &lanes[register * V::Simd::F32_LANES..]);
                    total.write(to.add(self.column_of(register)));
                }
            }
        }
        self.width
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
        let row = self.first.wrapping_offset(at as isize * self.step);
        F::term(F32s::assemble(
            self.simd,
            #[inline(always)]
            // SAFETY: the columns have an element at `at`, and each register lies within the width.
            |register| unsafe {
                match const { Self::REGISTERS } {
                    1 => F32s::read_partial(self.simd, row, self.width),
                    _ => F32s::read(self.simd, row.add(self.column_of(register))),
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
        strands
    }
}
