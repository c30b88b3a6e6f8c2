//! Repeating channels, which turns a channel multiplier into a plain depthwise layer.

use pulp::{Simd, WithSimd};

use crate::base::Arrangement::Interleaved;
use crate::base::{Image, ImageMut, MAX_LANES, Scratch};
use crate::simd::{F32s, Kernel, Target, Vouched};
use crate::stage::stage_input;

/// Fills the interleaved f32 image `to` with channels `first..` of an image in which every channel
/// stands `times` times. `from` holds just the channels needed, and fits in `scratch` as f32.
pub(super) fn repeat_channels(
    target: Target,
    from: Image<'_>,
    first: usize,
    times: usize,
    to: ImageMut<'_>,
    mut scratch: Scratch<'_>,
) {
    let skip = first % times;
    assert!(to.is(Interleaved) && to.size()[..2] == from.size()[..2]);
    assert!(from.channels() == (skip + to.channels()).div_ceil(times));
    let from =
        if from.is_interleaved_f32() { from } else { stage_input(target, from, Interleaved, &mut scratch) };
    // SAFETY: the sizes have been asserted, and `from` is interleaved by now.
    RepeatChannels { from, to, skip, times, _vouched: unsafe { Vouched::new() } }.dispatch(target);
}

/// Both images are interleaved and have the same pixels, and `from` has the channels that `to` repeats.
struct RepeatChannels<'a> {
    from: Image<'a>,
    to: ImageMut<'a>,
    /// The repeats of the first channel that precede `to`.
    skip: usize,
    times: usize,
    _vouched: Vouched,
}

impl WithSimd for RepeatChannels<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { from, mut to, skip, times, .. } = self;
        let ([height, width, channels], steps) = (to.size(), [from.strides().column, to.strides().column]);
        for channel in (0..channels).step_by(S::F32_LANES) {
            let (source, len) = ((skip + channel) / times, S::F32_LANES.min(channels - channel));
            let (mut indices, mut index, mut repeats) = ([0; MAX_LANES], 0, (skip + channel) % times);
            for lane in &mut indices[..len] {
                (*lane, repeats) = (index, repeats + 1);
                if repeats == times {
                    (index, repeats) = (index + 1, 0);
                }
            }
            let sources = indices[len - 1] as usize + 1;
            for y in 0..height {
                let (row, sink) = (from.address::<f32>(y, 0, source), to.address_mut::<f32>(y, 0, channel));
                for x in 0..width as isize {
                    // SAFETY: both images are interleaved, and have these channels at this pixel.
                    unsafe {
                        let pixel = F32s::read_partial(simd, row.offset(x * steps[0]), sources);
                        pixel.pick(&indices).write_partial(sink.offset(x * steps[1]), len);
                    }
                }
            }
        }
    }
}
