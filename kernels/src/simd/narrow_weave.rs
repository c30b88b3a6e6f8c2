//! Interleaving two or three vectors, and the inverse.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::Simd;

use super::{F32s, Vector};
use crate::base::MAX_LANES;

/// For each lane of `WAYS` results, the vector and the lane that it comes from.
pub(crate) struct NarrowWeave<const WAYS: usize> {
    vectors: [[f32; MAX_LANES]; WAYS],
    lanes: [[u32; MAX_LANES]; WAYS],
}

impl<const WAYS: usize> NarrowWeave<WAYS> {
    /// Makes `[a0 b0 c0 a1 b1 ...]` out of vectors of `lanes`, or takes that apart if `inverse`.
    pub const fn new(lanes: usize, inverse: bool) -> Self {
        let mut weave = Self { vectors: [[0.0; MAX_LANES]; WAYS], lanes: [[0; MAX_LANES]; WAYS] };
        let mut woven = 0;
        while woven < WAYS * lanes {
            let planar = woven % WAYS * lanes + woven / WAYS;
            let (from, to) = if inverse { (woven, planar) } else { (planar, woven) };
            weave.vectors[to / lanes][to % lanes] = (from / lanes) as f32;
            weave.lanes[to / lanes][to % lanes] = (from % lanes) as u32;
            woven += 1;
        }
        weave
    }

    /// `self` was made for the lanes of `S`.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, vectors: [F32s<S>; WAYS]) -> [F32s<S>; WAYS] {
        let mut results = vectors;
        for i in 0..WAYS {
            let sources = F32s::load(vectors[0].simd, &self.vectors[i]);
            results[i] = vectors[0].pick(&self.lanes[i]);
            for source in 1..WAYS {
                let picked = vectors[source].pick(&self.lanes[i]);
                results[i] = F32s::select(sources.equal(source as f32), picked, results[i]);
            }
        }
        results
    }
}
