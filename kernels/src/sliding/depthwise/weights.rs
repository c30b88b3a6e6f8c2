//! Packing a depthwise layer's weights, and reading them into registers.

use pulp::Simd;

use crate::base::MAX_LANES;
use crate::simd::F32s;

/// Packed weights: a row of biases, then a row for each tap, with a column for each output channel.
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
        self.pitch().saturating_mul(self.taps + 1)
    }

    /// Packs `weights`, which hold the taps of each channel in turn.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (biases, rows) = packed.split_at_mut(self.pitch());
        biases[..self.channels].copy_from_slice(bias);
        for (tap, row) in rows.chunks_exact_mut(self.pitch()).enumerate() {
            row.iter_mut().zip(weights.chunks_exact(self.taps)).for_each(|(to, taps)| *to = taps[tap]);
        }
    }
}

/// The weights of a sweep's first problem. Distances are in elements.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    pub bias: *const f32,
    pub taps: *const f32,
    /// From one tap to the next in each direction.
    pub along: usize,
    pub across: usize,
    /// The channels in one problem, which repeat across a vector if they are fewer than its lanes.
    pub channels: usize,
}

impl Weights {
    /// Reads `N` taps along the sweep.
    ///
    /// # Safety
    /// They are a problem's, within the packed weights.
    #[inline(always)]
    pub unsafe fn read<S: Simd, const N: usize>(&self, simd: S, from: *const f32) -> [F32s<S>; N] {
        let mut vectors = [F32s::zero(simd); N];
        let taps = vectors.iter_mut().zip((0..N).map(|tap| from.wrapping_add(tap * self.along)));
        // SAFETY: the caller's promise.
        unsafe {
            if self.channels == S::F32_LANES {
                for (vector, from) in taps {
                    *vector = F32s::read(simd, from);
                }
            } else if self.channels == 1 {
                for (vector, from) in taps {
                    *vector = F32s::splat(simd, *from);
                }
            } else {
                for (vector, from) in taps {
                    *vector = F32s::read_repeated_quad(simd, from);
                }
            }
        }
        vectors
    }

    /// Reads the square window of the problem at `channel`. Its rows go `along`.
    ///
    /// # Safety
    /// That of [`Self::read`].
    #[inline(always)]
    pub unsafe fn read_square<S: Simd, const N: usize>(&self, simd: S, channel: usize) -> Square<S, N> {
        // SAFETY: the caller's promise.
        let [bias] = unsafe { self.read(simd, self.bias.add(channel)) };
        let mut taps = [[bias; N]; N];
        for (index, row) in taps.iter_mut().enumerate() {
            // SAFETY: as above.
            *row = unsafe { self.read(simd, self.taps.add(channel + index * self.across)) };
        }
        Square { bias, taps }
    }
}

/// The weights of a square window, in registers.
#[derive(Clone, Copy)]
pub(super) struct Square<S: Simd, const N: usize> {
    pub bias: F32s<S>,
    pub taps: [[F32s<S>; N]; N],
}

impl<S: Simd, const N: usize> Square<S, N> {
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
