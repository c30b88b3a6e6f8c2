//! The general kernel on a window that has a depth.

use super::any_window::{self, Slices};
use super::any_window_tile::Segment;
use super::weights::{DepthwiseFilter, SweepWeights};
use crate::base::{Axis, Clamp, ImageMut, Scratch, Volume, Window};
use crate::simd::Target;
use crate::sliding::channelwise::Sweep;

impl DepthwiseFilter {
    /// The scratch of [`Self::run_on_volume`], for a window of so many `slices`.
    pub(in crate::sliding) fn volume_scratch_bytes(&self, slices: usize) -> usize {
        Scratch::bytes_for::<Segment>(slices * self.taps) + Scratch::bytes_for::<isize>(self.taps)
    }

    /// Computes the first slice of outputs, in the channels from `first` on, which `input` has too. `packed`
    /// holds a layer for each tap of `depth`, of which the middle one has the bias.
    ///
    /// Panics unless both sides are interleaved `f32`, the output is not empty, and all fits the filter.
    pub(in crate::sliding) fn run_on_volume(
        &self,
        target: Target,
        packed: &[f32],
        (input, depth, window): (Volume<'_>, Axis, Window),
        (mut output, first): (ImageMut<'_>, usize),
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        let (channels, pitch, len) = (output.channels(), self.pitch(), self.packed_len());
        assert!(input.first().is_interleaved_f32() && output.is_interleaved_f32() && !output.is_empty());
        assert!(window.taps() == self.taps);
        assert!(packed.len() / depth.size == len && first + channels <= self.channels);
        let (target, present) = (target.narrowed_to(channels), depth.taps(0, input.depth()));
        let nearest = if present.is_empty() {
            input.first()
        } else {
            input.slice(depth.position(0, present.start) as usize)
        };
        let lanes = target.lanes();
        let sweep = Sweep::interleaved(
            lanes,
            nearest,
            &window,
            &mut output,
            ([0, 0, first], clamp),
            scratch.take(self.taps),
        );

        let (bias, across) = (packed[depth.size / 2 * len + first..].as_ptr(), window.x.size * pitch);
        let taps = packed[present.start.min(depth.size - 1) * len + pitch + first..].as_ptr();
        let weights = SweepWeights { bias, taps, along: pitch, across, channels: lanes, period: 1 };
        let slices = Slices {
            count: present.len(),
            input: input.stride().wrapping_mul(depth.dilation as isize),
            weights: len,
        };
        // SAFETY: the sweep describes two images that are still borrowed, and these are their channels' weights.
        // Each further slice lies in the input, and has its layer.
        unsafe {
            any_window::run_through(target, &sweep, slices, weights, scratch.take(depth.size * self.taps))
        }
    }
}
