//! Reducing a whole image to one pixel.
//!
//! The pixels go by in pieces, whose results are joined pairwise. That continues the order of
//! `ordered.rs`, so neither the layout nor the size of a piece changes a value.

use std::ops::Range;

use super::ordered::pending;
use super::pixels::fold_pixels;
use super::reduction::Reduction;
use crate::base::Arrangement::{self, Interleaved, Quads};
use crate::base::order::reduce::BLOCK;
use crate::base::tuning::elementwise::{POOLED_CHANNELS, staged_for_pooling};
use crate::base::{Activation, Addend, Clamp, DType, Image, ImageMut, MAX_LANES, Scratch, parts};
use crate::elementwise::copy_image;
use crate::simd::{Target, vectorised};
use crate::stage::{ChannelwiseTask, Epilogue, Piece, Staging, Writer};

#[derive(Clone, Copy, Debug)]
pub(crate) struct GlobalPool {
    target: Target,
    arrangement: Arrangement,
    activation: Activation,
    /// Whether the pixels pass through scratch, to become one row of `f32`.
    staged: bool,
    pixels: usize,
    /// The pixels that are folded at a time: all, or a block.
    piece: usize,
    /// The channels that are finished together.
    channels: usize,
}

impl GlobalPool {
    /// For a non-empty input in `layout` that is laid out like this one.
    pub fn new(target: Target, layout: Arrangement, input: Image<'_>, activation: Activation) -> Self {
        let pixels = input.height() * input.width();
        // One lane cannot hold a quad, and a plane of one pixel would waste all lanes but one.
        let arrangement = match layout {
            _ if pixels == 1 => Interleaved,
            Quads if target.is_scalar() || !input.channels().is_multiple_of(4) => Interleaved,
            layout => layout,
        };
        let staged = !(input.dtype() == DType::F32 && input.can_flatten() && input.flatten().is(arrangement));
        // Each pass over interleaved pixels takes only some channels, so the next must find them in cache.
        let piece = if staged || arrangement == Interleaved { pixels.min(BLOCK) } else { pixels };
        let fit = if staged { staged_for_pooling(target.caches()) / piece } else { POOLED_CHANNELS };
        let channels = (1 << fit.ilog2()).clamp(MAX_LANES, POOLED_CHANNELS).min(input.channels());
        Self { target, arrangement, activation, staged, pixels, piece, channels }
    }

    /// The totals that wait for a partner, with the one being computed.
    fn totals_len(&self) -> usize {
        (self.pixels.div_ceil(self.piece).ilog2() as usize + 1) * self.channels
    }

    fn staged_len(&self) -> usize {
        if self.staged { ImageMut::dense_len([1, self.piece, self.channels], self.arrangement) } else { 0 }
    }

    fn staging(&self, reaches_output: bool) -> Staging {
        let writer = Writer { reaches_output, arrangement: Interleaved, adds: false };
        let epilogue = Epilogue::new(self.target, writer, DType::F32, false, self.activation);
        Staging { piece: [1, 1, self.channels], epilogue }
    }

    pub fn scratch_bytes(&self) -> usize {
        self.staging(false).scratch_bytes()
            + Scratch::bytes_for::<f32>(self.totals_len())
            + Scratch::bytes_for::<f32>(self.staged_len())
    }

    pub fn run<R: Reduction>(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        let ChannelwiseTask { input, output, origin: [.., first], .. } = task;
        let scale = if R::AVERAGES { 1.0 / self.pixels as f32 } else { 1.0 };
        let staging = self.staging(output.is_interleaved_f32());
        staging.run(
            output,
            Addend::None,
            None,
            scratch,
            &mut |Piece { origin, output, clamp, .. }, scratch| {
                let first = first + origin[2];
                let totals = self.fold::<R>(input.select(first..first + output.channels()), scratch);
                finish(self.target, totals, scale, clamp, output);
            },
        );
    }

    fn fold<'a, R: Reduction>(&self, input: Image<'_>, mut scratch: Scratch<'a>) -> &'a [f32] {
        let (stack, memory) =
            (scratch.take::<f32>(self.totals_len()), scratch.take::<f32>(self.staged_len()));
        let (channels, pieces) = (input.channels(), self.pixels.div_ceil(self.piece));
        for (index, pixels) in parts(self.pixels, self.piece).enumerate() {
            let row = match self.staged {
                true => self.stage(input, pixels, memory),
                false => input.flatten().crop(0..1, pixels),
            };
            let places = pending(index, pieces);
            let stack = &mut stack[places.start * channels..(places.end + 1) * channels];
            fold_pixels::<R>(self.target, row, self.arrangement, &mut stack[places.len() * channels..]);
            for place in (0..places.len()).rev() {
                join::<R>(self.target, &mut stack[place * channels..][..2 * channels]);
            }
        }
        &stack[..channels]
    }

    /// Copies `pixels`, which are counted along the rows of `input`, into one row.
    fn stage<'a>(&self, input: Image<'_>, pixels: Range<usize>, memory: &'a mut [f32]) -> Image<'a> {
        let input = if input.can_flatten() { input.flatten() } else { input };
        let mut row = ImageMut::dense(memory, [1, pixels.len(), input.channels()], self.arrangement);
        let (width, mut done) = (input.width(), 0);
        while done < pixels.len() {
            let (y, x) = ((pixels.start + done) / width, (pixels.start + done) % width);
            let len = (width - x).min(pixels.len() - done);
            let part = row.reborrow().crop(0..1, done..done + len);
            copy_image(self.target, input.crop(y..y + 1, x..x + len), part);
            done += len;
        }
        row.into_shared()
    }
}

/// Folds the second half of `totals` into the first.
pub(crate) fn join<R: Reduction>(target: Target, totals: &mut [f32]) {
    let (earlier, later) = totals.split_at_mut(totals.len() / 2);
    vectorised(
        target,
        #[inline(always)]
        move || {
            let later = &later[..earlier.len()];
            for index in 0..earlier.len() {
                earlier[index] = R::combine_numbers(earlier[index], later[index]);
            }
        },
    );
}

/// Scales and clamps `totals` into `output`, which is one interleaved pixel of `f32`.
fn finish(target: Target, totals: &[f32], scale: f32, Clamp { min, max }: Clamp, mut output: ImageMut<'_>) {
    assert!(output.is_interleaved_f32() && output.size() == [1, 1, totals.len()]);
    // SAFETY: the pixel's channels are adjacent, and `output` is borrowed exclusively.
    let pixel = unsafe { std::slice::from_raw_parts_mut(output.address_mut::<f32>(0, 0, 0), totals.len()) };
    vectorised(
        target,
        #[inline(always)]
        move || {
            for (result, total) in pixel.iter_mut().zip(totals) {
                let raised = if total * scale < min { min } else { total * scale };
                *result = if raised > max { max } else { raised };
            }
        },
    );
}
