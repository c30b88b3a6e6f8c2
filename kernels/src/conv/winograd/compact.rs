//! The 36 products of a block, on weights that are expanded in registers.
//!
//! A deep layer on a small map waits for its weights, so reading 9 in place of 36 is worth six more
//! operations for every three points. A tile is three points of a row by some patches by one vector.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::transform::Spectrum;
use super::weights::RECIPES;
use crate::conv::tile::Lookahead;
use crate::simd::{F32s, MAX_LANES};

/// The patches of the narrowest tile.
pub(super) const NARROW: usize = 4;
const WIDE: usize = 2 * NARROW;

/// Fills `sums` with one vector of output channels. Both spectra have room for `patches` rounded
/// up to a multiple of `NARROW`, and `values` has a channel for each nine vectors of `weights`.
pub(super) struct CompactProduct<'a> {
    pub weights: &'a [f32],
    pub values: Spectrum,
    pub sums: Spectrum,
    pub patches: usize,
}

impl WithSimd for CompactProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { weights, values, sums, patches } = self;
        // The input channels whose weights stay in the first-level cache over all the tiles.
        let chunk = super::tune("CC", 32) * MAX_LANES / S::F32_LANES;
        let patches = patches.next_multiple_of(NARROW);
        let wide = if S::REGISTER_COUNT > 3 * WIDE { patches / WIDE * WIDE } else { 0 };
        let tiles = 12 * (wide / WIDE + (patches - wide) / NARROW);

        for (index, weights) in weights.chunks(9 * chunk * S::F32_LANES).enumerate() {
            let steps = tiles * weights.len() / (9 * S::F32_LANES);
            let mut ahead = Lookahead::new(weights.as_ptr_range().end, weights.len(), steps);
            for row in 0..6 {
                let pass = Pass { weights, first_channel: index * chunk, row, values, sums };
                // SAFETY: the patches are within the spectra.
                unsafe {
                    for patch in (0..wide).step_by(WIDE) {
                        pass.tile::<S, WIDE, 0>(simd, patch, &mut ahead);
                        pass.tile::<S, WIDE, 3>(simd, patch, &mut ahead);
                    }
                    for patch in (wide..patches).step_by(NARROW) {
                        pass.tile::<S, NARROW, 0>(simd, patch, &mut ahead);
                        pass.tile::<S, NARROW, 3>(simd, patch, &mut ahead);
                    }
                }
            }
        }
    }
}

/// One row of points, over a chunk of input channels that starts on a cache line.
struct Pass<'a> {
    weights: &'a [f32],
    first_channel: usize,
    row: usize,
    values: Spectrum,
    sums: Spectrum,
}

impl Pass<'_> {
    /// Adds the chunk to the sums of three points from `COLUMN` on.
    ///
    /// # Safety
    /// The spectra hold `PATCHES` patches from `patch` on.
    #[inline(always)]
    unsafe fn tile<S: Simd, const PATCHES: usize, const COLUMN: usize>(
        &self,
        simd: S,
        patch: usize,
        ahead: &mut Lookahead,
    ) {
        let (lanes, point) = (S::F32_LANES, 6 * self.row + COLUMN);
        let (main, other, scale) = RECIPES[self.row];
        let stored = |p: usize, t: usize| self.sums.point(point + p).wrapping_add((patch + t) * lanes);
        let mut sums = [[F32s::zero(simd); PATCHES]; 3];
        // SAFETY: the caller's promise, and `basis` holds nine vectors.
        unsafe {
            if self.first_channel > 0 {
                for p in 0..3 {
                    for t in 0..PATCHES {
                        sums[p][t] = F32s::read(simd, stored(p, t));
                    }
                }
            }
            let mut run =
                self.values.point(point).add(self.values.channel(self.first_channel) + patch * MAX_LANES);
            for weights in self.weights.chunks(9 * lanes * MAX_LANES) {
                for (channel, basis) in weights.chunks_exact(9 * lanes).enumerate() {
                    ahead.step();
                    let mut row = [F32s::zero(simd); 3];
                    for x in 0..3 {
                        let [main, other] = [
                            basis.as_ptr().add((3 * main + x) * lanes),
                            basis.as_ptr().add((3 * other + x) * lanes),
                        ];
                        row[x] = F32s::read(simd, other).mul_add(scale, F32s::read(simd, main));
                    }
                    for p in 0..3 {
                        let (main, other, scale) = RECIPES[COLUMN + p];
                        let weight = row[other].mul_add(scale, row[main]);
                        let values = run.add(p * self.values.plane + channel);
                        for t in 0..PATCHES {
                            sums[p][t] = weight.mul_add(*values.add(t * MAX_LANES), sums[p][t]);
                        }
                    }
                }
                run = run.wrapping_add(self.values.stride);
            }
            for p in 0..3 {
                for t in 0..PATCHES {
                    sums[p][t].write(stored(p, t));
                }
            }
        }
    }
}
