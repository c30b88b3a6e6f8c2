//! Where a strip that [slides in place](super::slider::Track::slide_in_place) keeps its weights.
//!
//! [`SquareWeights`] gives each a register. The others save registers, or the copy of the bias that starts a sum.

use pulp::Simd;

use super::weights::{SquareWeights, SweepWeights};
use crate::simd::{F32s, unrolled};

/// A square window's weights. Every index is a constant once inlined.
pub(super) trait SlidingWeights<S: Simd> {
    fn bias(&self) -> F32s<S>;
    fn tap(&self, row: usize, column: usize) -> F32s<S>;
}

impl<S: Simd, const N: usize> SlidingWeights<S> for SquareWeights<S, N> {
    #[inline(always)]
    fn bias(&self) -> F32s<S> {
        self.bias
    }

    #[inline(always)]
    fn tap(&self, row: usize, column: usize) -> F32s<S> {
        self.taps[row][column]
    }
}

/// A vector of channels, of which only the first few rows of taps stay in registers. The bias and the
/// other rows are loaded at each use.
pub(super) struct RereadWeights<S: Simd, const N: usize> {
    held: SquareWeights<S, N>,
    held_rows: usize,
    packed: SweepWeights,
}

impl<S: Simd, const N: usize> RereadWeights<S, N> {
    /// # Safety
    /// That of [`SweepWeights::read_square`], for as long as the result lives. A problem fills a vector.
    #[inline(always)]
    pub unsafe fn new(simd: S, weights: SweepWeights, channel: usize, held_rows: usize) -> Self {
        debug_assert!(weights.channels == S::F32_LANES);
        // SAFETY: that is this function's condition.
        Self { held: unsafe { weights.read_square(simd, channel) }, held_rows, packed: weights.from(channel) }
    }
}

impl<S: Simd, const N: usize> SlidingWeights<S> for RereadWeights<S, N> {
    #[inline(always)]
    fn bias(&self) -> F32s<S> {
        // SAFETY: `new` was promised a vector of biases.
        unsafe { F32s::read(self.held.bias.simd, self.packed.bias).pinned() }
    }

    #[inline(always)]
    fn tap(&self, row: usize, column: usize) -> F32s<S> {
        let (held, SweepWeights { taps, along, across, .. }) = (self.held.taps[row][column], self.packed);
        if row < self.held_rows {
            held
        } else {
            // SAFETY: `new` was promised a vector for each tap, and indexing has shown that this is one.
            unsafe { F32s::read(held.simd, taps.add(row * across + column * along)) }
        }
    }
}

/// One channel's 5x5 weights, four to a register, for targets with `lane_operands`.
pub(super) struct LaneWeights<S: Simd> {
    bias: F32s<S>,
    quads: [F32s<S>; 7],
}

impl<S: Simd> LaneWeights<S> {
    /// # Safety
    /// The window is 5x5, and `channel` is one of the layer's.
    #[inline(always)]
    pub unsafe fn new(simd: S, weights: SweepWeights, channel: usize) -> Self {
        let SweepWeights { bias, taps, along, across, .. } = weights.from(channel);
        let (mut values, mut quads) = ([0.0; 28], [F32s::zero(simd); 7]);
        for (tap, value) in values[..25].iter_mut().enumerate() {
            // SAFETY: the channel has this tap.
            *value = unsafe { *taps.add(tap / 5 * across + tap % 5 * along) };
        }
        unrolled!(QUAD < 8, {
            if let Some(quad) = quads.get_mut(QUAD) {
                *quad = F32s::load(simd, &values[4 * QUAD..]).pinned();
            }
        });
        // SAFETY: the channel has a bias.
        Self { bias: F32s::splat(simd, unsafe { *bias }), quads }
    }
}

impl<S: Simd> SlidingWeights<S> for LaneWeights<S> {
    #[inline(always)]
    fn bias(&self) -> F32s<S> {
        self.bias
    }

    #[inline(always)]
    fn tap(&self, row: usize, column: usize) -> F32s<S> {
        let tap = 5 * row + column;
        self.quads[tap / 4].splat_lane(tap % 4)
    }
}
