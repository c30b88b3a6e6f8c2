//! Repeating channels, which turns a channel multiplier into a plain depthwise layer.

use pulp::{Simd, WithSimd};

use crate::base::{Image, ImageMut, MAX_LANES};
use crate::simd::{F32s, Kernel, Target, Vouched};

/// Fills the interleaved f32 image `to` with channels `first..` of an image in which every channel
/// stands `times` times. `from` is interleaved f32 too, and holds just the channels needed.
pub(crate) fn repeat_channels(target: Target, from: Image<'_>, first: usize, times: usize, to: ImageMut<'_>) {
    let skip = first % times;
    assert!(from.is_interleaved_f32() && to.is_interleaved_f32() && to.size()[..2] == from.size()[..2]);
    assert!(from.channels() == (skip + to.channels()).div_ceil(times));
    // SAFETY: the kernel's conditions have just been asserted.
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
        let lanes = S::F32_LANES;
        for channel in (0..channels).step_by(lanes) {
            let (needed, len) = ((skip + channel) / times, lanes.min(channels - channel));
            // The vector that is read starts at a multiple of its size if it can.
            let aligned = needed - needed % lanes;
            let source = if (skip + channel + len - 1) / times < aligned + lanes { aligned } else { needed };
            let (mut indices, mut index, mut repeats) =
                ([0; MAX_LANES], (needed - source) as u32, (skip + channel) % times);
            for lane in &mut indices[..len] {
                (*lane, repeats) = (index, repeats + 1);
                if repeats == times {
                    (index, repeats) = (index + 1, 0);
                }
            }
            let sources = lanes.min(from.channels() - source);
            for y in 0..height {
                let (mut row, mut sink) =
                    (from.address::<f32>(y, 0, source), to.address_mut::<f32>(y, 0, channel));
                for _ in 0..width {
                    // SAFETY: both images are interleaved, and have these channels at this pixel.
                    unsafe {
                        if len < lanes {
                            F32s::read_partial(simd, row, sources).pick(&indices).write_partial(sink, len);
                        } else if sources >= lanes {
                            F32s::read(simd, row).pick(&indices).write(sink);
                        } else {
                            F32s::read_partial(simd, row, sources).pick(&indices).write(sink);
                        }
                    }
                    (row, sink) = (row.wrapping_offset(steps[0]), sink.wrapping_offset(steps[1]));
                }
            }
        }
    }
}
