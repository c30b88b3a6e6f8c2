//! Packing a depthwise layer's weights, and reading them into registers.

use pulp::Simd;

use crate::base::MAX_LANES;
use crate::simd::{F32s, seldom};

/// Packed weights: a row of biases, then a row for each tap, with a column for each output channel.
/// The columns then start again, so that a vector can hold those of several pixels.
/// With a multiplier of two, rows of the even and then the odd channels follow.
/// Any target reads them, a vector, a quad or a single value at a time.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseFilter {
    /// The output channels.
    pub channels: usize,
    /// The output channels that read each input channel.
    pub multiplier: usize,
    /// The taps of a window.
    pub taps: usize,
}

impl DepthwiseFilter {
    /// Leaves room for a whole vector at any channel, and an odd number of cache lines, so that the
    /// rows spread over the cache's sets.
    pub(super) fn pitch(&self) -> usize {
        ((self.channels.div_ceil(MAX_LANES) + 1) | 1) * MAX_LANES
    }

    /// The length of the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        let tables = if self.multiplier == 2 { 2 } else { 1 };
        self.pitch().saturating_mul(self.taps.saturating_add(1)).saturating_mul(tables)
    }

    /// Packs `weights`, which hold the taps of each channel in turn.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (packed, by_parity) = packed.split_at_mut(self.pitch() * (self.taps + 1));
        let (biases, rows) = packed.split_at_mut(self.pitch());
        biases.iter_mut().zip(bias.iter().cycle()).for_each(|(to, bias)| *to = *bias);
        for (tap, row) in rows.chunks_exact_mut(self.pitch()).enumerate() {
            row.iter_mut()
                .zip(weights.chunks_exact(self.taps).cycle())
                .for_each(|(to, taps)| *to = taps[tap]);
        }
        for (to, row) in by_parity.chunks_exact_mut(self.pitch()).zip(packed.chunks_exact(self.pitch())) {
            for (channel, weight) in row[..self.channels].iter().enumerate() {
                to[channel % 2 * self.channels / 2 + channel / 2] = *weight;
            }
        }
    }
}

/// The weights of a sweep's first problem. Distances are in elements.
#[derive(Clone, Copy)]
pub(super) struct SweepWeights {
    pub bias: *const f32,
    pub taps: *const f32,
    /// From one tap to the next in each direction.
    pub along: usize,
    pub across: usize,
    /// The channels in one problem, which repeat across a vector if they are fewer than its lanes.
    pub channels: usize,
    /// The channels of staged interleaved rows, which each vector across takes up where the last one left
    /// off. Otherwise 1.
    pub period: usize,
}

impl SweepWeights {
    /// The same weights, for a sweep that goes the other way.
    pub fn transposed(self) -> Self {
        Self { along: self.across, across: self.along, ..self }
    }

    /// The weights from `channel` on.
    #[inline(always)]
    pub fn from(self, channel: usize) -> Self {
        Self { bias: self.bias.wrapping_add(channel), taps: self.taps.wrapping_add(channel), ..self }
    }

    /// Reads `N` taps along the sweep.
    ///
    /// # Safety
    /// `from` is a problem's bias and `N` is 1, or it is a problem's tap with `N - 1` more along from it.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]
    pub unsafe fn read<S: Simd, const N: usize>(&self, simd: S, from: *const f32) -> [F32s<S>; N] {
        debug_assert!([1, 4, S::F32_LANES].contains(&self.channels));
        let mut vectors = [F32s::zero(simd); N];
        // SAFETY: each address is a weight, and the packed rows leave room for a vector at any channel.
        unsafe {
            if self.channels == S::F32_LANES {
                for tap in 0..N {
                    vectors[tap] = F32s::read(simd, from.add(tap * self.along));
                }
            } else if self.channels == 1 {
                seldom();
                for tap in 0..N {
                    vectors[tap] = F32s::splat(simd, *from.add(tap * self.along));
                }
            } else {
                seldom();
                for tap in 0..N {
                    vectors[tap] = F32s::read_repeated_quad(simd, from.add(tap * self.along));
                }
            }
        }
        vectors
    }

    /// Reads the square window of the problem at `channel`. Its rows go `along`.
    ///
    /// # Safety
    /// The window is `N` by `N`, and a problem starts at `channel`.
    #[inline(always)]
    pub unsafe fn read_square<S: Simd, const N: usize>(
        &self,
        simd: S,
        channel: usize,
    ) -> SquareWeights<S, N> {
        debug_assert!(self.across.max(self.along) == N * self.across.min(self.along));
        // SAFETY: this is the problem's bias.
        let [bias] = unsafe { self.read(simd, self.bias.add(channel)) };
        let mut taps = [[bias; N]; N];
        for (index, row) in taps.iter_mut().enumerate() {
            // SAFETY: this is the first of `N` taps in a row of the window.
            *row = unsafe { self.read(simd, self.taps.add(channel + index * self.across)) };
        }
        SquareWeights { bias, taps }
    }
}

/// The weights of a square window, in registers.
#[derive(Clone, Copy)]
pub(super) struct SquareWeights<S: Simd, const N: usize> {
    pub bias: F32s<S>,
    pub taps: [[F32s<S>; N]; N],
}

impl<S: Simd, const N: usize> SquareWeights<S, N> {
    /// These weights in the low half of each vector, and the `other` ones in the high half.
    #[inline(always)]
    pub fn beside(mut self, other: Self) -> Self {
        [self.bias, _] = self.bias.unzip_halves(other.bias);
        for (tap, other) in self.taps.as_flattened_mut().iter_mut().zip(other.taps.as_flattened()) {
            [*tap, _] = tap.unzip_halves(*other);
        }
        self
    }
}
