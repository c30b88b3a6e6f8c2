//! The general kernel alone, for a caller that cuts and stages its images itself.

use super::any_window;
use super::any_window_tile::Segment;
use super::weights::{DepthwiseFilter, SweepWeights};
use crate::base::Arrangement::Interleaved;
use crate::base::{Clamp, Image, ImageMut, Scratch, Window};
use crate::simd::Target;
use crate::sliding::channelwise::{Sweep, repeat_channels};

impl DepthwiseFilter {
    /// The scratch of [`Self::run_interleaved`] on an input of at most this height and width. Saturates.
    pub(crate) fn interleaved_scratch_bytes(&self, [height, width]: [usize; 2]) -> usize {
        let repeated = if self.multiplier > 1 { self.channels } else { 0 };
        Scratch::bytes_for::<f32>(ImageMut::dense_len([height, width, repeated], Interleaved))
            .saturating_add(Scratch::bytes_for::<Segment>(self.taps))
            .saturating_add(Scratch::bytes_for::<isize>(self.taps))
    }

    /// Computes the output channels from `first` on. Panics unless both images are interleaved `f32`, the
    /// output is not empty, and all fits the filter.
    pub(crate) fn run_interleaved(
        &self,
        target: Target,
        packed: &[f32],
        (input, window): (Image<'_>, Window),
        (mut output, first): (ImageMut<'_>, usize),
        clamp: Clamp,
        mut scratch: Scratch<'_>,
    ) {
        let ([height, width, channels], pitch) = (output.size(), self.pitch());
        assert!(input.is_interleaved_f32() && output.is_interleaved_f32() && !output.is_empty());
        assert!(window.y.is_in_range(height) && window.x.is_in_range(width) && window.taps() == self.taps);
        assert!(packed.len() == self.packed_len() && first + channels <= self.channels);
        let mut input = input.select(first / self.multiplier..(first + channels).div_ceil(self.multiplier));
        if self.multiplier > 1 {
            let size = [input.height(), input.width(), channels];
            let memory = scratch.take::<f32>(ImageMut::dense_len(size, Interleaved));
            let mut repeated = ImageMut::dense(memory, size, Interleaved);
            repeat_channels(target, input, first, self.multiplier, repeated.reborrow());
            input = repeated.into_shared();
        }
        let target = target.narrowed_to(channels);
        let (lanes, lines, bias) = (target.lanes(), scratch.take(self.taps), packed[first..].as_ptr());
        let sweep = Sweep::interleaved(lanes, input, &window, &mut output, ([0, 0, first], clamp), lines);
        let (taps, across) = (bias.wrapping_add(pitch), window.x.size * pitch);
        let weights = SweepWeights { bias, taps, along: pitch, across, channels: lanes, period: 1 };
        // SAFETY: the sweep describes two images that are still borrowed, and these are their channels' weights.
        unsafe { any_window::run(target, &sweep, weights, scratch.take(self.taps)) }
    }
}
