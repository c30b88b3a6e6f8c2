//! Interleaving three vectors, and the inverse.
//!
//! Three shares no factor with the lane count, so the elements of one plane fall into different lanes of
//! the woven vectors. One permutation for each plane puts them there, and blends do the rest.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::Simd;

use super::{F32s, Vector};
use crate::base::MAX_LANES;

/// The tables for one direction.
pub(crate) struct NarrowWeave<const WAYS: usize> {
    inverse: bool,
    /// For each lane of each blend, the vector that it comes from.
    blends: [[f32; MAX_LANES]; WAYS],
    /// The permutation of each plane.
    picks: [[u32; MAX_LANES]; WAYS],
}

impl<const WAYS: usize> NarrowWeave<WAYS> {
    /// Makes `[a0 b0 c0 a1 b1 ...]` out of vectors of `lanes`, or takes that apart if `inverse`.
    pub const fn new(lanes: usize, inverse: bool) -> Self {
        const { assert!(WAYS % 2 == 1) };
        let mut weave = Self { inverse, blends: [[0.0; MAX_LANES]; WAYS], picks: [[0; MAX_LANES]; WAYS] };
        let mut woven = 0;
        while woven < WAYS * lanes {
            let (vector, lane, plane, place) = (woven / lanes, woven % lanes, woven % WAYS, woven / WAYS);
            if inverse {
                (weave.blends[plane][lane], weave.picks[plane][place]) = (vector as f32, lane as u32);
            } else {
                (weave.blends[vector][lane], weave.picks[plane][lane]) = (plane as f32, place as u32);
            }
            woven += 1;
        }
        weave
    }

    /// `self` was made for the lanes of `S`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, vectors: [F32s<S>; WAYS]) -> [F32s<S>; WAYS] {
        if self.inverse { self.pick(self.blend(vectors)) } else { self.blend(self.pick(vectors)) }
    }

    #[inline(always)]
    fn pick<S: Simd>(&self, mut vectors: [F32s<S>; WAYS]) -> [F32s<S>; WAYS] {
        for i in 0..WAYS {
            vectors[i] = vectors[i].pick(&self.picks[i]);
        }
        vectors
    }

    #[inline(always)]
    fn blend<S: Simd>(&self, vectors: [F32s<S>; WAYS]) -> [F32s<S>; WAYS] {
        let mut results = [vectors[0]; WAYS];
        for i in 0..WAYS {
            let sources = F32s::load(vectors[0].simd, &self.blends[i]);
            for source in 1..WAYS {
                results[i] = F32s::select(sources.equal(source as f32), vectors[source], results[i]);
            }
        }
        results
    }
}
