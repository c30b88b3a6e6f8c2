//! Folding lines whose elements are adjacent.
//!
//! Folding the lanes of a register is a long chain of dependent steps, which a short row cannot hide.
//! So rows of up to a block go four at a time, and are only folded as far as four lanes each. A second
//! loop finishes a register's worth of rows at once.
//!
//! Where any order will do, a longer row goes as its four quarters.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::folds::Fold;
use super::group::Group;
use crate::base::order::reduce::BLOCK;
use crate::base::tuning::reduce::SHORT_ROWS;
use crate::base::{Float, MAX_LANES};
use crate::reduce::ordered::{CHAINS_SPAN, Terms, fold, fold_block_in_order, fold_in_turn, fold_one_chain};
use crate::reduce::reduction::Reduction;
use crate::simd::{Capable, F32s, Kernel, Mask, Pair, Target, Vector, opaque};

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
        let quads = &mut [0.0; 4 * SHORT_ROWS];
        for plane in 0..planes {
            let totals = &mut totals[plane * lines..][..lines];
            let mut line = 0;
            while line < lines {
                let (first, totals) = (group.start::<T>(plane, line), &mut totals[line..]);
                let count = totals.len().min(SHORT_ROWS);
                let (mut row, totals) = (first, &mut totals[..count]);
                // SAFETY: the plane has a row from `first` on for each total.
                unsafe {
                    let is_done = if const { !takes_short::<S, F, T>() } || len > BLOCK || count < 4 {
                        false
                    } else if const { F::IS_PLAIN_SUM && T::IS_F32 } && len < CHAINS_SPAN {
                        fold_short::<S, F, T, true>(simd, first, group.pitch(), len, quads, totals)
                    } else {
                        fold_short::<S, F, T, false>(simd, first, group.pitch(), len, quads, totals)
                    };
                    if !is_done {
                        for total in totals {
                            *total = fold_row::<S, F, T>(simd, row, len);
                            row = row.wrapping_offset(group.pitch());
                        }
                    }
                }
                line += count;
            }
        }
    }
}

/// Whether [`fold_short`] is compiled. Without masks, the ends of rows of a half type take too much code.
const fn takes_short<S: Simd, F: Fold, T: Float>() -> bool {
    !S::IS_SCALAR && (T::IS_F32 || !F::ORDERED || S::CAPABILITIES.cheap_masks)
}

/// # Safety
/// `len` is not zero, and that many elements are readable from `first` on.
#[inline(always)]
unsafe fn fold_row<S: Simd, F: Fold, T: Float>(simd: S, first: *const T, len: usize) -> f32 {
    // SAFETY: the quarters lie within the row.
    unsafe {
        if const { F::ORDERED } {
            return fold::<F, _>(Rows::<F32s<S>, F, T>::new(simd, [first; 4], len)).first_lane();
        }
        // Quarters may overlap, as an extreme does not mind meeting a value twice.
        let quarter = len.div_ceil(4).next_multiple_of(S::F32_LANES).min(len);
        let start = |index: usize| first.add((index * quarter).min(len - quarter));
        let quarters = Rows::<Four<S>, F, T>::new(simd, [start(0), start(1), start(2), start(3)], quarter);
        let [a, b, c, d] = fold_in_turn::<F, _>(quarters).registers();
        Rows::<F32s<S>, F, T>::fold_strands::<F>(F::combine(F::combine(a, b), F::combine(c, d))).first_lane()
    }
}

/// Folds rows that lie `pitch` apart, and returns true. An extreme gives up if it meets a NaN, which
/// spares it the cost of keeping one. Panics unless there are from 4 to [`SHORT_ROWS`] totals.
///
/// # Safety
/// - `len` is from 1 to a block. With `ONE_CHAIN`, no strand has more than one.
/// - A row of that length is readable for each total.
#[inline(always)]
unsafe fn fold_short<S: Simd, F: Fold, T: Float, const ONE_CHAIN: bool>(
    simd: S,
    first: *const T,
    pitch: isize,
    len: usize,
    quads: &mut [f32; 4 * SHORT_ROWS],
    totals: &mut [f32],
) -> bool {
    const { assert!(SHORT_ROWS.is_multiple_of(MAX_LANES)) };
    assert!((4..=SHORT_ROWS).contains(&totals.len()));
    debug_assert!((1..=if ONE_CHAIN { CHAINS_SPAN } else { BLOCK }).contains(&len));
    let (lanes, last_four) = (S::F32_LANES, totals.len() - 4);
    let (mut line, mut numbers) = (0, F32s::zero(simd).equal(0.0));
    loop {
        let row = first.wrapping_offset(line as isize * pitch);
        let start = |index: isize| row.wrapping_offset(index * pitch);
        // SAFETY: these are four of the rows.
        let rows = unsafe { Rows::<Four<S>, F, T>::new(simd, [row, start(1), start(2), start(3)], len) };
        let strands = if const { ONE_CHAIN } {
            fold_one_chain::<F, _>(rows)
        } else if const { F::ORDERED } {
            fold_block_in_order::<F, _>(rows, 0)
        } else {
            let extremes;
            (extremes, numbers) = rows.bounds(numbers);
            extremes
        };
        let to = quads[4 * line..].first_chunk_mut().expect("four rows are left");
        F32s::fold_to_quads(
            strands.registers(),
            #[inline(always)]
            |a, b| F::combine_quickly(a, b),
            to,
        );
        if line == last_four {
            break;
        }
        // The last four overlap those before them.
        line = last_four.min(line + 4);
    }
    for line in (0..totals.len()).step_by(lanes) {
        // SAFETY: `quads` holds whole registers of rows.
        let [a, b, c, d] =
            F32s::unweave(unsafe { Four::read(simd, quads.as_ptr().add(4 * line)) }.registers());
        F::combine_quickly(F::combine_quickly(a, c), F::combine_quickly(b, d))
            .store_partial(&mut totals[line..]);
    }
    F32s::<S>::BOUNDS_KEEP_NAN || numbers.all()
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

impl<S: Simd, F: Fold, T: Float> Rows<Four<S>, F, T> {
    /// The extremes of each lane, which hold only if `numbers` comes back true in all lanes.
    #[inline(always)]
    fn bounds(self, mut numbers: <F32s<S> as Vector>::Mask) -> (Four<S>, <F32s<S> as Vector>::Mask) {
        let (lanes, mut extremes) = (S::F32_LANES, self.splat(F::IDENTITY));
        let mut take = {
            #[inline(always)]
            |values: Four<S>| {
                let [a, b, c, d] = values.registers();
                numbers = numbers.and(a.are_numbers(b).and(c.are_numbers(d)));
                extremes = F::combine_quickly(extremes, values);
            }
        };
        // SAFETY: every vector starts within the rows, and those that are read whole end there.
        unsafe {
            if self.len < lanes {
                take(self.read::<false>(0, F::IDENTITY));
            } else {
                let (mut at, last) = (0, self.len - lanes);
                while at < last {
                    take(self.read::<true>(at, F::IDENTITY));
                    at = opaque((at + lanes) as isize) as usize;
                }
                take(self.read::<true>(last, F::IDENTITY));
            }
        }
        (extremes, numbers)
    }
}

impl<V: Vector, F: Fold, T: Float> Terms for Rows<V, F, T> {
    type Vector = V;
    const STRANDS: usize = V::Simd::F32_LANES;
    const UNROLLS: bool = F::IS_PLAIN_SUM && T::IS_F32 || V::LANES == Self::STRANDS;
    const UNROLLS_BLOCKS: bool = F::IS_PLAIN_SUM && T::IS_F32 && V::LANES == Self::STRANDS;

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
                    let count = Self::STRANDS.min(self.len - at);
                    F32s::splat(self.simd, filler).read_narrow_over(from, count)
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
