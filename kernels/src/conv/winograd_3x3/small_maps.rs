//! Deep layers on small maps: the 36 products of a block, on weights that are expanded in registers.
//!
//! A deep layer on a small map waits for its weights, so reading 9 in place of 36 is worth nine more
//! operations for each row of six points. A tile is such a row, or half of one, by four patches by
//! one vector.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::spectrum::{QUAD, Sums, Values};
use super::weights::RECIPES;
use crate::base::MAX_LANES;
use crate::gemm::Lookahead;
use crate::simd::{Capable, F32s, Kernel, Vouched, prefetch, unrolled};

/// Fills `sums` with one vector of output channels. `values` and `sums` hold `patches` rounded up to
/// whole quads, and `values` has so many `channels`.
pub(super) struct CompactProduct<'a> {
    /// Nine vectors for each channel, and then whatever is needed next.
    pub weights: &'a [f32],
    pub channels: usize,
    pub values: Values,
    pub sums: Sums,
    pub patches: usize,
    /// Whether the sums already hold earlier channels.
    pub resumes: bool,
    pub _vouched: Vouched,
}

impl CompactProduct<'_> {
    /// No code is generated for the scalar target.
    #[inline(always)]
    pub fn run<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target expands its weights")
        } else {
            self.call(simd)
        }
    }
}

impl WithSimd for CompactProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let CompactProduct { weights: all, channels, values, sums, patches, resumes, .. } = self;
        let (sums, quads) = (sums.assert_pitch(S::F32_LANES), patches.div_ceil(QUAD));
        // The input channels whose weights stay in the first-level cache while the next ones arrive.
        let chunk = 32 * MAX_LANES / S::F32_LANES;

        for (index, weights) in
            all[..9 * channels * S::F32_LANES].chunks(9 * chunk * S::F32_LANES).enumerate()
        {
            let (first, steps) = (index * chunk, 12 * quads * weights.len() / (9 * S::F32_LANES));
            let mut ahead =
                Lookahead::within(&all[9 * first * S::F32_LANES + weights.len()..], weights.len(), steps);
            for row in 0..6 {
                for patch in (0..patches).step_by(QUAD) {
                    let following = match (patch + QUAD < patches, row < 5) {
                        (true, _) => values.at(patch + QUAD, 6 * row, first),
                        (false, true) => values.at(0, 6 * (row + 1), first),
                        (false, false) => values.at(0, 0, first + chunk),
                    };
                    let (values, sums) = (values.at(patch, 6 * row, first), sums.at(patch, 6 * row));
                    let pass = Pass { weights, row, values, following, sums, resumes: resumes || first > 0 };
                    // SAFETY: the quad lies within the values and the sums, and takes two steps for each channel.
                    unsafe {
                        // A known scale of ±1 is an addition, for which AMD has pipes to spare.
                        match RECIPES[row].2 {
                            1.0 => pass.tiles::<S, 1>(simd, self.sums, &mut ahead),
                            -1.0 => pass.tiles::<S, -1>(simd, self.sums, &mut ahead),
                            _ => pass.tiles::<S, -2>(simd, self.sums, &mut ahead),
                        }
                    }
                }
            }
        }
    }
}

/// One row of points of one quad, over a chunk of input channels that starts a run.
struct Pass<'a> {
    weights: &'a [f32],
    row: usize,
    values: *const f32,
    /// The values of the next pass.
    following: *const f32,
    sums: *mut f32,
    /// Whether the sums hold earlier chunks.
    resumes: bool,
}

impl Pass<'_> {
    /// Adds the chunk to the sums of all six points.
    ///
    /// # Safety
    /// The pass's values and sums exist, and `ahead` has two steps left for each channel.
    #[inline(always)]
    unsafe fn tiles<S: Simd, const SCALE: i8>(&self, simd: S, layout: Sums, ahead: &mut Lookahead) {
        // SAFETY: the tiles cover this pass's six points.
        unsafe {
            if const { S::CAPABILITIES.registers >= 32 } {
                self.tile::<S, SCALE, 0, 6>(simd, layout, ahead);
            } else {
                self.tile::<S, SCALE, 0, 3>(simd, layout, ahead);
                self.tile::<S, SCALE, 3, 3>(simd, layout, ahead);
            }
        }
    }

    /// Adds the chunk to the sums of `POINTS` points from `COLUMN` on. `SCALE` is that of the row's recipe.
    ///
    /// # Safety
    /// That of [`Self::tiles`].
    #[inline(always)]
    unsafe fn tile<S: Simd, const SCALE: i8, const COLUMN: usize, const POINTS: usize>(
        &self,
        simd: S,
        layout: Sums,
        ahead: &mut Lookahead,
    ) {
        let (lanes, layout) = (S::F32_LANES, layout.assert_pitch(S::F32_LANES));
        let ((main, other, _), scale) = (RECIPES[self.row], f32::from(SCALE));
        let stored = |p: usize, t: usize| self.sums.wrapping_add(layout.offset(t) + (COLUMN + p) * lanes);
        let mut sums = [[F32s::zero(simd); QUAD]; POINTS];
        // SAFETY: only this pass's values and sums are reached, and `basis` holds nine vectors.
        unsafe {
            if self.resumes {
                for p in 0..POINTS {
                    for t in 0..QUAD {
                        sums[p][t] = F32s::read(simd, stored(p, t));
                    }
                }
            }
            let mut add_channel = std::convert::identity(
                #[inline(always)]
                |basis: &[f32], values: *const f32, mut following: *const f32| {
                    for _ in 0..POINTS / 3 {
                        ahead.step_or_read();
                        prefetch(following);
                        following = following.wrapping_add(3 * QUAD);
                    }
                    let mut row = [F32s::zero(simd); 3];
                    for x in 0..3 {
                        let main = F32s::read(simd, basis.as_ptr().add((3 * main + x) * lanes));
                        row[x] = F32s::read(simd, basis.as_ptr().add((3 * other + x) * lanes))
                            .mul_add(scale, main);
                    }
                    unrolled!(POINT < 8, {
                        if const { POINT < POINTS } {
                            let (main, other, scale) = const { RECIPES[(COLUMN + POINT) % 6] };
                            let weight = row[other].mul_add(scale, row[main]);
                            for (t, sum) in sums[POINT % POINTS].iter_mut().enumerate() {
                                let value = *values.add(POINT * Values::POINT + t * MAX_LANES);
                                *sum = weight.mul_add(value, *sum).pinned();
                            }
                        }
                    });
                    following
                },
            );
            let start = |run: usize| run * Values::RUN + COLUMN * Values::POINT;
            if const { S::CAPABILITIES.costly_copies } {
                // Around two nested loops, the compiler keeps a second copy of each sum.
                for (channel, basis) in self.weights.chunks_exact(9 * lanes).enumerate() {
                    let (start, within) = (start(channel / MAX_LANES), channel % MAX_LANES);
                    let following = self.following.wrapping_add(start + within * POINTS * QUAD);
                    add_channel(basis, self.values.add(start + within), following);
                }
            } else {
                for (run, weights) in self.weights.chunks(9 * lanes * MAX_LANES).enumerate() {
                    let (mut values, mut following) =
                        (self.values.add(start(run)), self.following.wrapping_add(start(run)));
                    for basis in weights.chunks_exact(9 * lanes) {
                        following = add_channel(basis, values, following);
                        values = values.add(1);
                    }
                }
            }
            for p in 0..POINTS {
                for t in 0..QUAD {
                    sums[p][t].write(stored(p, t));
                }
            }
        }
    }
}
