//! Interleaving two, three or four rows into one, and the inverse: a register of each row at a time.
//!
//! The types are chosen at run time, once for each block of registers, so that each shuffle is
//! compiled once. The last block of a row overlaps the one before it, and so stays whole.

use pulp::{Simd, WithSimd};

use super::format::{LaneFormat, Side};
use super::nest::{FROM, Nest, TO};
use super::register_block::RegisterBlock;
use crate::base::tuning::elementwise::WOVEN_AHEAD;
use crate::simd::{F32s, Kernel, NarrowWeave, Target};

/// At each place of `outer`, copies between rows of `len` adjacent elements, which lie at the places of
/// `ways`, and one interleaved row on the side `woven`. Panics on the scalar target, or unless there
/// are two to four ways.
///
/// # Safety
/// `len` is at least [`LaneFormat::shortest_woven`]. The source's rows are readable. The destination's are writable, meet no element
/// twice, and share none with the source.
pub(super) unsafe fn copy(
    target: Target,
    sides: [Side; 2],
    woven: usize,
    ways: &Nest,
    len: usize,
    outer: &Nest,
) {
    debug_assert!(len >= sides[FROM].format.shortest_woven());

    /// Declared here, so that nothing else can make one.
    struct Weave<'a, const WAYS: usize, const WOVEN: usize>(([Side; 2], [isize; 4], usize, &'a Nest));

    impl<const WAYS: usize, const WOVEN: usize> WithSimd for Weave<'_, WAYS, WOVEN> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            assert!(!S::IS_SCALAR, "one lane has nothing to shuffle");
            if const { !S::IS_SCALAR } {
                let (sides, rows, len, outer) = self.0;
                #[cfg(feature = "int8")]
                if sides[FROM].format == LaneFormat::Bits8 {
                    // SAFETY: these are the rows that `copy` was given.
                    return unsafe {
                        super::byte_weave::copy_places::<S, WAYS, WOVEN>(
                            simd,
                            sides,
                            &rows[..WAYS],
                            len,
                            outer,
                        )
                    };
                }
                let words = sides.map(|side| Side { format: LaneFormat::Bits32, ..side });
                // SAFETY: these are the rows that `copy` was given.
                unsafe {
                    // With constant formats and whole registers, no choice is left in the loop.
                    if sides == words && len >= S::F32_LANES {
                        copy_places::<S, WAYS, WOVEN>(simd, words, &rows[..WAYS], len, S::F32_LANES, outer);
                    } else {
                        copy_places::<S, WAYS, WOVEN>(
                            simd,
                            sides,
                            &rows[..WAYS],
                            len,
                            len.min(S::F32_LANES),
                            outer,
                        );
                    }
                }
            }
        }
    }

    let (mut rows, mut count) = ([0; 4], 0);
    ways.for_each(|at| {
        rows[count] = at[if woven == TO { FROM } else { TO }];
        count += 1;
    });
    let work = (sides, rows, len, outer);
    match (count, woven) {
        (2, TO) => Weave::<2, TO>(work).dispatch(target),
        (3, TO) => Weave::<3, TO>(work).dispatch(target),
        (4, TO) => Weave::<4, TO>(work).dispatch(target),
        (2, _) => Weave::<2, FROM>(work).dispatch(target),
        (3, _) => Weave::<3, FROM>(work).dispatch(target),
        (4, _) => Weave::<4, FROM>(work).dispatch(target),
        _ => unreachable!("one row has nothing to be interleaved with"),
    }
}

/// # Safety
/// That of [`copy`], with the offsets of its `WAYS` rows. `width` is the lesser of `len` and the lane count.
#[inline(always)]
unsafe fn copy_places<S: Simd, const WAYS: usize, const WOVEN: usize>(
    simd: S,
    [from, to]: [Side; 2],
    rows: &[isize],
    len: usize,
    width: usize,
    outer: &Nest,
) {
    outer.for_each(
        #[inline(always)]
        |place| {
            let (from, to, mut at) = (from.at(place[FROM]), to.at(place[TO]), 0);
            loop {
                let (planar, woven) = (at as isize, (WAYS * at) as isize);
                // SAFETY: each block lies within the `len` elements of each row.
                unsafe {
                    if const { WOVEN == TO } {
                        let block = RegisterBlock::down(from.at(planar), rows, width).read(simd, WAYS);
                        let to = RegisterBlock::along::<S>(to.at(woven), WAYS * width);
                        to.write_fetching(shuffle::<S, WAYS, WOVEN>(block), WAYS, WAYS * WOVEN_AHEAD);
                    } else {
                        let block = RegisterBlock::along::<S>(from.at(woven), WAYS * width).read(simd, WAYS);
                        let to = RegisterBlock::down(to.at(planar), rows, width);
                        to.write_fetching(shuffle::<S, WAYS, WOVEN>(block), WAYS, WOVEN_AHEAD);
                    }
                }
                if at + width == len {
                    break;
                }
                at = (at + width).min(len - width);
            }
        },
    );
}

/// Rearranges the first `WAYS` registers.
#[inline(always)]
fn shuffle<S: Simd, const WAYS: usize, const WOVEN: usize>(
    block @ [a, b, c, d]: [F32s<S>; 4],
) -> [F32s<S>; 4] {
    if const { WAYS == 2 } {
        let [a, b] = if const { WOVEN == TO } { a.interleave(b) } else { a.unzip(b) };
        [a, b, c, d]
    } else if const { WAYS == 3 } {
        let [a, b, c] = const { NarrowWeave::<3>::new(S::F32_LANES, WOVEN == FROM) }.apply([a, b, c]);
        [a, b, c, d]
    } else if const { WOVEN == TO } {
        F32s::weave(block)
    } else {
        F32s::unweave(block)
    }
}
