//! Reducing a whole image to one pixel.
//!
//! The pixels go by in runs, whose results join a total for each channel. That keeps the error of
//! a large image small. On a plane, element `i` joins partial total `i % 16` whatever the lane
//! count, so every target adds in the same order. Neighbouring partial totals are then combined
//! again and again, for many planes at once.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Reduction;
use crate::base::Arrangement::{self, Interleaved, Planar, Quads};
use crate::base::{Activation, Clamp, Float, Image, ImageMut, MAX_LANES, Scratch, with_float};
use crate::elementwise::{activate, copy_image};
use crate::simd::{Capable, F32s, Kernel, Target, opaque};
use crate::stage::ChannelwiseTask;

/// The totals of the channels that are finished together.
const TOTALS: usize = 4 << 10;
/// Those channels, if their pixels pass through scratch.
const STAGED_CHANNELS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct GlobalPool {
    target: Target,
    arrangement: Arrangement,
    activation: Activation,
    staged: bool,
}

impl GlobalPool {
    /// For a non-empty input in `layout` that is laid out like this one.
    pub fn new(target: Target, layout: Arrangement, input: Image<'_>, activation: Activation) -> Self {
        // One lane cannot hold a quad, and a small plane is shorter than its partial totals.
        let plain = layout == Quads && target.is_scalar() || input.size()[..2] == [1, 1];
        let arrangement = if plain { Interleaved } else { layout };
        let staged = !(input.can_flatten() && input.flatten().is(arrangement));
        Self { target, arrangement, activation, staged }
    }

    /// The pixels in a run, and the totals for each channel.
    fn sizes(&self) -> [usize; 2] {
        match self.arrangement {
            Interleaved => [64, 1],
            Planar => [1024, MAX_LANES],
            Quads => [256, MAX_LANES / 4],
        }
    }

    fn staged_len(&self) -> usize {
        usize::from(self.staged) * self.sizes()[0] * STAGED_CHANNELS
    }

    pub fn scratch_bytes(&self) -> usize {
        2 * Scratch::bytes_for::<f32>(TOTALS) + Scratch::bytes_for::<f32>(self.staged_len())
    }

    pub fn run<R: Reduction>(&self, task: ChannelwiseTask<'_>, mut scratch: Scratch<'_>) {
        let ChannelwiseTask { input, mut output, origin: [.., origin], .. } = task;
        let (Self { target, arrangement, .. }, [run, spread]) = (*self, self.sizes());
        let (totals, memory) = (scratch.take::<f32>(TOTALS), scratch.take::<f32>(self.staged_len()));
        let results = scratch.take::<f32>(TOTALS);
        let batch = if self.staged { STAGED_CHANNELS } else { TOTALS / spread };
        let pixels = input.height() * input.width();
        for first in (0..output.channels()).step_by(batch) {
            let channels = first..output.channels().min(first + batch);
            let input = input.select(origin + channels.start..origin + channels.end);
            for start in (0..pixels).step_by(run) {
                let range = start..pixels.min(start + run);
                let run = match self.staged {
                    true => self.stage(input, range, memory),
                    false => input.flatten().crop(0..1, range),
                };
                with_float!(run.dtype(), T => {
                    Run::<R, T> { run, arrangement, starts: start == 0, totals, types: PhantomData }.dispatch(target)
                });
            }
            let (len, mut output) = (channels.len(), output.reborrow().select(channels));
            if spread > 1 {
                Gather { totals, channels: len, spread, reduction: PhantomData::<R> }.dispatch(target);
            }
            let scale = if R::AVERAGES { 1.0 / pixels as f32 } else { 1.0 };
            let (clamp, activation) = self.activation.split();
            if activation.is_none() && output.is(Interleaved) {
                Finish { totals, scale, clamp, output }.dispatch(target);
                continue;
            }
            let mut results = ImageMut::dense(results, [1, 1, len], Interleaved);
            Finish { totals, scale, clamp: Clamp::NONE, output: results.reborrow() }.dispatch(target);
            activate(target, self.activation, results.reborrow());
            copy_image(target, results.view(), output.reborrow());
        }
    }

    /// Copies `pixels`, which are counted along the rows of `input`, into one row.
    fn stage<'a>(&self, input: Image<'_>, pixels: Range<usize>, memory: &'a mut [f32]) -> Image<'a> {
        let mut run = ImageMut::dense(memory, [1, pixels.len(), input.channels()], self.arrangement);
        let (width, mut done) = (input.width(), 0);
        while done < pixels.len() {
            let (y, x) = ((pixels.start + done) / width, (pixels.start + done) % width);
            let len = (width - x).min(pixels.len() - done);
            copy_image(
                self.target,
                input.crop(y..y + 1, x..x + len),
                run.reborrow().crop(0..1, done..done + len),
            );
            done += len;
        }
        run.into_shared()
    }
}

/// Folds one row of pixels, which is not empty, into the totals.
struct Run<'a, R, T> {
    run: Image<'a>,
    arrangement: Arrangement,
    /// Whether the totals hold nothing yet.
    starts: bool,
    totals: &'a mut [f32],
    types: PhantomData<(R, T)>,
}

impl<R: Reduction, T: Float> WithSimd for Run<'_, R, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        assert!(self.run.is(self.arrangement) && !self.run.is_empty());
        let (channels, lanes, mut channel) = (self.run.channels(), S::F32_LANES, 0);
        if self.arrangement != Interleaved {
            return self.fold_planes(simd);
        }
        // SAFETY: the run is interleaved, and has the channels that each call names.
        unsafe {
            while S::CAPABILITIES.registers >= 32 && channel + 16 * lanes <= channels {
                self.fold_channels::<S, 16>(simd, channel, lanes);
                channel += 16 * lanes;
            }
            while !S::IS_SCALAR && channel + 8 * lanes <= channels {
                self.fold_channels::<S, 8>(simd, channel, lanes);
                channel += 8 * lanes;
            }
            while !S::IS_SCALAR && channel + 2 * lanes <= channels {
                self.fold_channels::<S, 2>(simd, channel, lanes);
                channel += 2 * lanes;
            }
            while channel < channels {
                self.fold_channels::<S, 1>(simd, channel, lanes.min(channels - channel));
                channel += lanes;
            }
        }
    }
}

impl<R: Reduction, T: Float> Run<'_, R, T> {
    /// Folds `V` vectors of channels, of which `width` lanes exist: all, unless `V` is 1.
    ///
    /// # Safety
    /// The run is interleaved and has those channels.
    #[inline(always)]
    unsafe fn fold_channels<S: Simd, const V: usize>(&mut self, simd: S, channel: usize, width: usize) {
        let (mut pixel, step) = (self.run.address::<T>(0, 0, channel), self.run.strides().column);
        let mut folded = [F32s::splat(simd, R::IDENTITY); V];
        let mut left = self.run.width() as isize;
        while left > 0 {
            for (i, folded) in folded.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                let value = unsafe {
                    if V == 1 {
                        F32s::read_partial(simd, pixel, width)
                    } else {
                        F32s::read(simd, pixel.add(i * S::F32_LANES))
                    }
                };
                *folded = R::combine(*folded, value);
            }
            (pixel, left) = (pixel.wrapping_offset(step), opaque(left - 1));
        }
        self.join(channel, &folded);
    }

    #[inline(always)]
    fn fold_planes<S: Simd>(&mut self, simd: S) {
        let (unit, identity) = (self.arrangement.unit(), F32s::splat(simd, R::IDENTITY));
        let (len, vectors) = (self.run.width() * unit, MAX_LANES / S::F32_LANES);
        for plane in 0..self.run.channels() / unit {
            // SAFETY: the plane's elements are adjacent.
            let run = unsafe { std::slice::from_raw_parts(self.run.address::<T>(0, 0, plane * unit), len) };
            let ((whole, rest), mut folded) = (run.as_chunks::<MAX_LANES>(), [identity; MAX_LANES]);
            for chunk in whole {
                for (i, folded) in folded[..vectors].iter_mut().enumerate() {
                    *folded = R::combine(*folded, F32s::load(simd, &chunk[i * S::F32_LANES..]));
                }
            }
            for (i, folded) in folded[..vectors].iter_mut().enumerate() {
                if let Some(rest @ [_, ..]) = rest.get(i * S::F32_LANES..) {
                    // SAFETY: `rest` holds that many elements.
                    let value = unsafe { identity.read_over(rest.as_ptr(), rest.len().min(S::F32_LANES)) };
                    *folded = R::combine(*folded, value);
                }
            }
            self.join(plane * MAX_LANES, &folded[..vectors]);
        }
    }

    #[inline(always)]
    fn join<S: Simd>(&mut self, first: usize, folded: &[F32s<S>]) {
        let totals = self.totals[first..][..folded.len() * S::F32_LANES].chunks_exact_mut(S::F32_LANES);
        for (total, &value) in totals.zip(folded) {
            if self.starts { value } else { R::combine(F32s::load(value.simd, total), value) }.store(total);
        }
    }
}

/// Combines each channel's partial totals, and leaves the results at the start of `totals`.
struct Gather<'a, R> {
    totals: &'a mut [f32],
    channels: usize,
    /// The partial totals for each channel.
    spread: usize,
    reduction: PhantomData<R>,
}

impl<R: Reduction> WithSimd for Gather<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { totals, channels, spread, .. }, lanes) = (self, S::F32_LANES);
        for round in 1..=spread.ilog2() {
            for vector in 0..((channels * spread) >> round).div_ceil(lanes) {
                let pair = &totals[2 * vector * lanes..][..2 * lanes];
                let (low, high) = (F32s::load(simd, pair), F32s::load(simd, &pair[lanes..]));
                let [even, odd] = if spread == MAX_LANES { low.unzip(high) } else { low.unzip_quads(high) };
                R::combine(even, odd).store(&mut totals[vector * lanes..]);
            }
        }
    }
}

/// Scales and clamps `totals` into the one interleaved pixel of `output`.
struct Finish<'a> {
    totals: &'a [f32],
    scale: f32,
    clamp: Clamp,
    output: ImageMut<'a>,
}

impl WithSimd for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { totals, scale, clamp, mut output } = self;
        assert!(output.is(Interleaved) && !output.is_empty());
        with_float!(output.dtype(), T => {
            // SAFETY: the pixel's channels are adjacent.
            let pixel = unsafe { std::slice::from_raw_parts_mut(output.address_mut::<T>(0, 0, 0), output.channels()) };
            for (channels, totals) in pixel.chunks_mut(S::F32_LANES).zip(totals.chunks_exact(S::F32_LANES)) {
                (F32s::load(simd, totals) * scale).clamp(clamp.min, clamp.max).store_partial(channels);
            }
        });
    }
}
