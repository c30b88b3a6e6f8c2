//! Zipping two images, whose channels are the even and the odd ones of a layer with a multiplier of two.

use pulp::{Simd, WithSimd};

use crate::base::{Image, ImageMut, MAX_LANES};
use crate::simd::{F32s, Kernel, Target};

/// Fills `to` with a channel of each of `halves` in turn. All are interleaved f32. Not for scalars.
pub(super) fn zip_channels(target: Target, halves: [Image<'_>; 2], to: ImageMut<'_>) {
    ZipChannels { halves, to }.dispatch(target);
}

struct ZipChannels<'a> {
    halves: [Image<'a>; 2],
    to: ImageMut<'a>,
}

impl WithSimd for ZipChannels<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { halves, mut to }, lanes) = (self, S::F32_LANES);
        let [height, width, channels] = halves[0].size();
        assert!(!S::IS_SCALAR && to.is_interleaved_f32() && to.size() == [height, width, 2 * channels]);
        assert!(halves[0].is_interleaved_f32() && halves[1].is_laid_out_like(&halves[0]));
        let [low, high] = const { [places(S::F32_LANES, 0), places(S::F32_LANES, S::F32_LANES / 2)] };
        let steps = [halves[0].strides().column, to.strides().column];
        for y in 0..height {
            let ([mut even, mut odd], mut pixel) =
                (halves.map(|half| half.address::<f32>(y, 0, 0)), to.address_mut::<f32>(y, 0, 0));
            for _ in 0..width {
                let mut at = 0;
                // SAFETY: each half has `channels` at this pixel, and `to` twice as many.
                unsafe {
                    while at + lanes <= channels {
                        let (even, odd) = (F32s::read(simd, even.add(at)), F32s::read(simd, odd.add(at)));
                        even.pick_with(odd, &low).write(pixel.add(2 * at));
                        even.pick_with(odd, &high).write(pixel.add(2 * at + lanes));
                        at += lanes;
                    }
                    if let len @ 1.. = channels - at {
                        let even = F32s::read_partial(simd, even.add(at), len);
                        let odd = F32s::read_partial(simd, odd.add(at), len);
                        even.pick_with(odd, &low).write_partial(pixel.add(2 * at), lanes.min(2 * len));
                        if 2 * len > lanes {
                            even.pick_with(odd, &high)
                                .write_partial(pixel.add(2 * at + lanes), 2 * len - lanes);
                        }
                    }
                }
                [even, odd] = [even.wrapping_offset(steps[0]), odd.wrapping_offset(steps[0])];
                pixel = pixel.wrapping_offset(steps[1]);
            }
        }
    }
}

/// The lanes of two vectors in turn, from `first` on.
const fn places(lanes: usize, first: usize) -> [u32; MAX_LANES] {
    let (mut places, mut lane) = ([0; MAX_LANES], 0);
    while lane < lanes {
        places[lane] = (first + lane / 2 + lane % 2 * lanes) as u32;
        lane += 1;
    }
    places
}
