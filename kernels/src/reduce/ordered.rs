//! The order in which a line of values is folded, on every target and along every axis.
//!
//! ```text
//! a block of 256     0   1   2  ..  15     Each column is a strand.
//!                   16  17  18  ..  31     1. Four rows are added one after another: a chain.
//!                   32  33  34  ..  47     2. A strand's chains are added pairwise.
//!                   48  49  50  ..  63     3. The right half of the strands is added to the left,
//!                   ..                        until one is left.
//!                  240 241 242  .. 255     4. Blocks are added pairwise.
//! ```
//!
//! A value is rounded three times in its chain, and once more each time that the length doubles. Equal
//! sums add exactly, so the error of a constant's sum does not grow at all.
//!
//! A vector may hold neighbouring strands of one line, or one strand of many lines. A long line may
//! also be cut into pieces of a power of two of blocks, which [`pending`] then joins.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use std::mem::MaybeUninit;
use std::ops::Range;

use pulp::Simd;

use super::reduction::Reduction;
use crate::base::order::STRANDS;
use crate::base::order::reduce::{BLOCK, CHAIN};
use crate::simd::{Vector, opaque};

/// The elements that one chain of every strand covers.
pub(super) const CHAINS_SPAN: usize = CHAIN * STRANDS;
const _: () =
    assert!(STRANDS == 16 && CHAIN == 4 && BLOCK == 4 * CHAINS_SPAN, "the loops below spell out these sizes");

/// The values of some lines, as vectors.
pub(crate) trait Terms: Copy {
    type Vector: Vector;
    /// The neighbouring elements of a line that a vector holds: a power of two, up to [`STRANDS`].
    const STRANDS: usize;
    /// Whether whole chains go through [`Self::read_four`], which is faster and takes more code.
    const UNROLLS: bool = false;
    /// Whether whole blocks then run without a branch, which takes more code again.
    const UNROLLS_BLOCKS: bool = false;
    /// Whether a term takes so much code that a chain should not read its first one apart.
    const IS_BULKY: bool = false;

    /// The number of elements in a line, which is not zero.
    fn len(self) -> usize;

    /// The elements from `at` on, with `filler` for those beyond the end.
    ///
    /// # Safety
    /// `at` is below the length, and if `WHOLE`, so are the other elements of the vector.
    unsafe fn read<const WHOLE: bool>(self, at: usize, filler: f32) -> Self::Vector;

    /// Four vectors in a row.
    ///
    /// # Safety
    /// All of their elements are below the length.
    #[inline(always)]
    unsafe fn read_four(self, at: usize) -> [Self::Vector; 4] {
        let mut four = [self.splat(0.0); 4];
        for i in 0..4 {
            // SAFETY: this is one of those vectors.
            four[i] = unsafe { self.read::<true>(at + i * Self::STRANDS, 0.0) };
        }
        four
    }

    /// `value` in every lane.
    fn splat(self, value: f32) -> Self::Vector;

    /// Folds the strands within a vector in halves, and leaves each line's result in all of them.
    fn fold_strands<R: Reduction>(strands: Self::Vector) -> Self::Vector;
}

/// Folds each line of `terms`.
#[inline(always)]
pub(crate) fn fold<R: Reduction, T: Terms>(terms: T) -> T::Vector {
    let len = terms.len();
    pairwise::<R, _, { (usize::BITS - BLOCK.ilog2()) as usize }>(
        len.div_ceil(BLOCK),
        #[inline(always)]
        |block| {
            if const { T::STRANDS > 1 } {
                T::fold_strands::<R>(fold_block_in_order::<R, T>(terms, block * BLOCK))
            } else {
                fold_block_by_strands::<R, T>(terms, block * BLOCK)
            }
        },
    )
}

/// Folds `terms` into one vector, one after another.
#[inline(always)]
pub(super) fn fold_in_turn<R: Reduction, T: Terms>(terms: T) -> T::Vector {
    let (mut total, mut at) = (terms.splat(R::IDENTITY), 0);
    // SAFETY: every vector starts below the length, and those that are read whole end there or sooner.
    unsafe {
        while at + T::STRANDS <= terms.len() {
            let term = terms.read::<true>(at, R::IDENTITY);
            // x86 tests the second operand of a maximum for NaN. Testing the total saves instructions,
            // but takes several registers to hide the wait.
            total = if const { is_wide::<T::Vector>() } {
                R::combine(term, total)
            } else {
                R::combine(total, term)
            };
            at = opaque((at + T::STRANDS) as isize) as usize;
        }
        if const { T::STRANDS > 1 } && at < terms.len() {
            total = R::combine(total, terms.read::<false>(at, R::IDENTITY));
        }
    }
    total
}

const fn is_wide<V: Vector>() -> bool {
    V::LANES >= 4 * V::Simd::F32_LANES
}

/// Folds the block at `start` into one vector, where a few registers hold all strands.
#[inline(always)]
pub(super) fn fold_block_in_order<R: Reduction, T: Terms>(terms: T, start: usize) -> T::Vector {
    let (end, vectors) = (terms.len().min(start + BLOCK), STRANDS / T::STRANDS);
    if const { T::UNROLLS_BLOCKS } && end - start == BLOCK {
        // SAFETY: the line has the whole block.
        return unsafe { fold_whole_block::<R, T>(terms, start) };
    }
    let identity = [terms.splat(R::IDENTITY); STRANDS];
    let (mut totals, mut pair, mut at) = (identity, identity, start);
    loop {
        let chains_end = end.min(at + CHAINS_SPAN);
        // SAFETY: the chains end with the line or sooner.
        let chains = unsafe {
            if const { T::UNROLLS } && at + CHAINS_SPAN <= end {
                whole_chains::<R, T>(terms, at)
            } else {
                some_chains::<R, T>(terms, at, chains_end)
            }
        };
        at = opaque(chains_end as isize) as usize;
        if end - start <= CHAINS_SPAN {
            totals = chains;
            break;
        }
        for i in 0..vectors {
            pair[i] = R::combine(pair[i], chains[i]);
        }
        if chains_end == end || chains_end - start == BLOCK / 2 {
            for i in 0..vectors {
                (totals[i], pair[i]) = (R::combine(totals[i], pair[i]), identity[i]);
            }
        }
        if chains_end == end {
            break;
        }
    }
    fold_halves::<R, T>(totals)
}

/// [`fold_block_in_order`] without a branch.
///
/// # Safety
/// The line has a whole block from `start` on.
#[inline(always)]
unsafe fn fold_whole_block<R: Reduction, T: Terms>(terms: T, start: usize) -> T::Vector {
    let mut pairs = [[terms.splat(R::IDENTITY); STRANDS]; 2];
    for half in 0..2 {
        let at = start + half * BLOCK / 2;
        // SAFETY: these are two quarters of the block.
        let (first, second) =
            unsafe { (whole_chains::<R, T>(terms, at), whole_chains::<R, T>(terms, at + CHAINS_SPAN)) };
        for i in 0..STRANDS / T::STRANDS {
            pairs[half][i] = R::combine(first[i], second[i]);
        }
    }
    for i in 0..STRANDS / T::STRANDS {
        pairs[0][i] = R::combine(pairs[0][i], pairs[1][i]);
    }
    fold_halves::<R, T>(pairs[0])
}

/// Folds the vectors that hold all strands into one.
#[inline(always)]
fn fold_halves<R: Reduction, T: Terms>(mut totals: [T::Vector; STRANDS]) -> T::Vector {
    let vectors = STRANDS / T::STRANDS;
    for round in 1..=const { (STRANDS / T::STRANDS).ilog2() } {
        for i in 0..vectors >> round {
            totals[i] = R::combine(totals[i], totals[i + (vectors >> round)]);
        }
    }
    totals[0]
}

/// [`fold_block_in_order`] for a line in which no strand has more than one chain.
#[inline(always)]
pub(super) fn fold_one_chain<R: Reduction, T: Terms>(terms: T) -> T::Vector {
    // SAFETY: the chains end with the line.
    fold_halves::<R, T>(unsafe { some_chains::<R, T>(terms, 0, terms.len()) })
}

/// Folds the elements from `start` to `end` into their strands.
///
/// # Safety
/// The line has those elements, and ends with them unless they fill every strand equally.
#[inline(always)]
unsafe fn some_chains<R: Reduction, T: Terms>(terms: T, start: usize, end: usize) -> [T::Vector; STRANDS] {
    debug_assert!(start < end && end <= terms.len());
    let (vectors, rest) = (STRANDS / T::STRANDS, end - (end - start) % STRANDS);
    let (mut chains, mut at) = ([terms.splat(R::IDENTITY); STRANDS], start);
    // SAFETY: every vector starts below `end`, and those that are read whole end there or sooner.
    unsafe {
        while at < rest {
            for i in 0..vectors {
                chains[i] = R::combine(chains[i], terms.read::<true>(at + i * T::STRANDS, R::IDENTITY));
            }
            at = opaque((at + STRANDS) as isize) as usize;
        }
        for i in 0..vectors {
            if rest + i * T::STRANDS < end {
                chains[i] = R::combine(chains[i], terms.read::<false>(rest + i * T::STRANDS, R::IDENTITY));
            }
        }
    }
    chains
}

/// Folds one chain of every strand, from `start` on.
///
/// # Safety
/// The line has all of their elements.
#[inline(always)]
unsafe fn whole_chains<R: Reduction, T: Terms>(terms: T, start: usize) -> [T::Vector; STRANDS] {
    debug_assert!(start + CHAINS_SPAN <= terms.len());
    let (mut chains, vectors) = ([terms.splat(R::IDENTITY); STRANDS], STRANDS / T::STRANDS);
    for step in 0..vectors {
        // SAFETY: the steps cover those elements.
        let four = unsafe { terms.read_four(start + 4 * step * T::STRANDS) };
        for i in 0..4 {
            let (row, column) = ((4 * step + i) / vectors, (4 * step + i) % vectors);
            chains[column] = if row == 0 { four[i] } else { R::combine(chains[column], four[i]) };
        }
    }
    chains
}

/// Folds the block at `start`, where a vector holds one strand of its lines.
#[inline(always)]
pub(super) fn fold_block_by_strands<R: Reduction, T: Terms>(terms: T, start: usize) -> T::Vector {
    /// Adding neighbours in this order is folding in halves.
    const BIT_REVERSED: [u8; STRANDS] = [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15];
    let len = (terms.len() - start).min(BLOCK);
    // Four chains meet in registers: those of a strand, or those of four strands that have only one.
    let (groups, [second, third, fourth]) = match len <= CHAINS_SPAN {
        true => (len.next_power_of_two().min(4), [8, 4, 12]),
        false => (STRANDS, [CHAINS_SPAN, 2 * CHAINS_SPAN, 3 * CHAINS_SPAN]),
    };
    pairwise::<R, _, { STRANDS.ilog2() as usize }>(
        groups,
        #[inline(always)]
        |index| {
            let first = start + usize::from(BIT_REVERSED[index % STRANDS]) * groups / STRANDS;
            let pair = R::combine(chain::<R, T>(terms, first), chain::<R, T>(terms, first + second));
            R::combine(
                pair,
                R::combine(chain::<R, T>(terms, first + third), chain::<R, T>(terms, first + fourth)),
            )
        },
    )
}

/// Folds what the line has of the chain that starts at `first`.
#[inline(always)]
fn chain<R: Reduction, T: Terms>(terms: T, first: usize) -> T::Vector {
    let (mut at, end) = (first, terms.len().min(first + CHAINS_SPAN));
    let mut total = terms.splat(R::IDENTITY);
    if first >= end {
        return total;
    }
    // SAFETY: every place is below `end`, and so below the length.
    unsafe {
        if const { !T::IS_BULKY } {
            (total, at) = (terms.read::<false>(first, R::IDENTITY), first + STRANDS);
        }
        while at < end {
            total = R::combine(total, terms.read::<false>(at, R::IDENTITY));
            at = opaque((at + STRANDS) as isize) as usize;
        }
        total
    }
}

/// Pairwise folding keeps a stack of the results that wait for a partner, as a binary counter keeps
/// its ones. Term `index` of `count` joins these places of the stack, from the last down, and the
/// result takes the first.
#[inline(always)]
pub(crate) fn pending(index: usize, count: usize) -> Range<usize> {
    let depth = index.count_ones() as usize;
    if index + 1 == count { 0..depth } else { depth - index.trailing_ones() as usize..depth }
}

/// Folds `count` terms pairwise. Panics unless `count` is from 1 to `2^DEPTH`.
#[inline(always)]
pub(super) fn pairwise<R: Reduction, V: Vector, const DEPTH: usize>(
    count: usize,
    term: impl Fn(usize) -> V,
) -> V {
    assert!(count.wrapping_sub(1) >> DEPTH == 0);
    // Clearing it would take longer than a short line does.
    let mut stack = [const { MaybeUninit::<V>::uninit() }; DEPTH];
    let mut index = 0;
    loop {
        let (mut total, places) = (term(index), pending(index, count));
        let mut place = places.end;
        while place > places.start {
            place -= 1;
            // SAFETY: earlier terms have filled a place for each one bit of `index`, which has at most
            // `DEPTH` bits.
            total = R::combine(unsafe { stack.get_unchecked(place).assume_init() }, total);
            place = opaque(place as isize) as usize;
        }
        index = opaque(index as isize + 1) as usize;
        if index == count {
            return total;
        }
        stack[places.start].write(total);
    }
}
