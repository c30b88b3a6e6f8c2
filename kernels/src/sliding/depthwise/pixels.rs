//! Sliding 3x3 windows down an interleaved image. A strip is a few pixels of one vector of channels.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Weights;
use super::slider::{Strip, Track};
use crate::base::{DType, Float, with_float};
use crate::simd::{F32s, Kernel, Target, prefetch};
use crate::sliding::channelwise::Sweep;

/// The rows of a strip. The pixels that it shares with the next are then still in cache.
const BAND_ROWS: usize = 56;
/// The same for an image that overflows the second-level cache. Each row is a stream to the CPU's
/// prefetcher, which follows about 32.
const STREAMED_ROWS: usize = 14;
/// The largest input that is taken to stay in that cache, beside its output.
const CACHED_BYTES: usize = 832 << 10;
/// From this size of a pixel on, a strip's loads lie too far apart for that prefetcher.
const SPARSE_BYTES: usize = 512;

/// The pixels in a strip, as far as the registers hold three rows of sums beside nine weights.
const fn widest(lanes: usize) -> usize {
    if lanes == 8 { 2 } else { 4 }
}

/// Whether the slider can compute `sweep`. Only a strip's outermost inputs may be padding.
pub(super) fn suits(target: Target, sweep: &Sweep<'_>) -> bool {
    let (x, y) = (sweep.along.axis, sweep.across.axis);
    let known = (x.size, y.size, x.stride) == (3, 3, y.stride)
        && matches!((x.stride, x.dilation.max(y.dilation)), (1, _) | (2, 1));
    let last = x.position(sweep.along.outputs - 1, 1);
    let narrow_padding = x.position(0, 1) >= 0 && last < sweep.along.inputs as isize;
    let whole = sweep.width == target.lanes() && sweep.along.outputs >= widest(target.lanes()) * x.dilation;
    // With pixels a whole page apart, each load of a strip would wait for the stores before it.
    let aliases = (sweep.along.steps.output.unsigned_abs() * sweep.output_type.size()).is_multiple_of(4096);
    !target.is_scalar()
        && !aliases
        && known
        && narrow_padding
        && whole
        && sweep.input_type == sweep.output_type
}

/// The size of the input that `sweep` reads.
#[inline]
pub(super) fn input_bytes(sweep: &Sweep<'_>) -> usize {
    sweep.across.inputs.saturating_mul(sweep.along.inputs).saturating_mul(pixel_bytes(sweep))
}

#[inline]
fn is_streamed(sweep: &Sweep<'_>) -> bool {
    input_bytes(sweep) > CACHED_BYTES
}

#[inline]
fn pixel_bytes(sweep: &Sweep<'_>) -> usize {
    sweep.problems * sweep.width * sweep.input_type.size()
}

/// The first channel of each vector. The last one ends with the last channel.
#[inline(always)]
pub(super) fn channels<S: Simd>(sweep: &Sweep<'_>) -> impl Iterator<Item = usize> {
    let last = (sweep.problems - 1) * S::F32_LANES - sweep.overlap;
    (0..sweep.problems).map(move |problem| last.min(problem * S::F32_LANES))
}

/// # Safety
/// That of [`walk::run`](super::walk::run), for an interleaved sweep that [`suits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: Weights) {
    let sparse = sweep.input_type == DType::F32 && is_streamed(sweep) && pixel_bytes(sweep) >= SPARSE_BYTES;
    with_float!(sweep.input_type, T => match sweep.along.axis.stride {
        1 if sparse => Sliding::<f32, 1, true>(sweep, weights, PhantomData).dispatch(target),
        1 => Sliding::<T, 1>(sweep, weights, PhantomData).dispatch(target),
        _ => Sliding::<T, 2>(sweep, weights, PhantomData).dispatch(target),
    })
}

/// If it `FETCHES`, each strip asks for the memory of the next.
struct Sliding<'a, T, const STRIDE: usize, const FETCHES: bool = false>(
    &'a Sweep<'a>,
    Weights,
    PhantomData<T>,
);

impl<T: Float, const STRIDE: usize, const FETCHES: bool> WithSimd for Sliding<'_, T, STRIDE, FETCHES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let (along, across, widest) = (self.0.along, self.0.across, widest(S::F32_LANES));
        let (heights, steps) = ([across.inputs, across.outputs], [across.steps.input, across.steps.output]);
        let gap = along.axis.dilation;
        let band = if is_streamed(self.0) { STREAMED_ROWS } else { BAND_ROWS };
        for track in Track::all(across.axis, heights, steps, band) {
            for phase in 0..gap {
                let (mut first, mut left) = (phase, (along.outputs - phase).div_ceil(gap));
                while left > 0 {
                    // Strips of three end the row evenly. Failing that, the last one overlaps.
                    let width = if widest == 4 && matches!(left, 1..=3 | 5 | 6 | 9) { 3 } else { widest };
                    first -= width.saturating_sub(left) * gap;
                    if const { self::widest(S::F32_LANES) == 2 } {
                        self.strips::<S, 2>(simd, &track, first);
                    } else if width == 3 {
                        self.strips::<S, 3>(simd, &track, first);
                    } else {
                        self.strips::<S, 4>(simd, &track, first);
                    }
                    (first, left) = (first + width * gap, left.saturating_sub(width));
                }
            }
        }
    }
}

impl<T: Float, const STRIDE: usize, const FETCHES: bool> Sliding<'_, T, STRIDE, FETCHES> {
    /// Computes every channel of `WIDTH` pixels from `first` on.
    #[inline(always)]
    fn strips<S: Simd, const WIDTH: usize>(&self, simd: S, track: &Track, first: usize) {
        let (sweep, lanes) = (self.0, S::F32_LANES);
        let pixels = Pixels::<S, T, STRIDE>::new::<WIDTH>(simd, sweep, first);
        let weights = Weights { channels: lanes, ..self.1 };
        for (problem, channel) in channels::<S>(sweep).enumerate() {
            let ahead = match problem + 1 < sweep.problems {
                true => lanes as isize,
                false => pixels.steps[1].wrapping_mul(WIDTH as isize).wrapping_sub(channel as isize),
            };
            let strip = Pixels { ahead: FETCHES.then_some(ahead), ..pixels.offset([channel as isize; 2]) };
            // SAFETY: the promise of `run`. The strip lies within the sweep, bar the ends that it lacks.
            unsafe { track.slide::<S, 3, STRIDE, WIDTH>(&strip, weights.read_square(simd, channel)) };
        }
    }
}

/// A few pixels of every row.
#[derive(Clone, Copy)]
pub(super) struct Pixels<S: Simd, T, const STRIDE: usize> {
    pub input: *const T,
    pub output: *mut T,
    /// From one pixel to the next, in the input and in the output.
    pub steps: [isize; 2],
    /// Whether the first and the last input are no padding.
    pub has_ends: [bool; 2],
    pub bounds: [F32s<S>; 2],
    /// The distance to the memory to fetch.
    pub ahead: Option<isize>,
}

impl<S: Simd, T: Float, const STRIDE: usize> Pixels<S, T, STRIDE> {
    /// The first channels of `WIDTH` outputs from `first` on.
    #[inline(always)]
    pub fn new<const WIDTH: usize>(simd: S, sweep: &Sweep<'_>, first: usize) -> Self {
        let (x, steps, gap) = (sweep.along.axis, sweep.along.steps, sweep.along.axis.dilation as isize);
        let ends = [x.position(first, 0), x.position(first + (WIDTH - 1) * x.dilation, 2)];
        Self {
            input: sweep.input.cast::<T>().wrapping_offset(ends[0].wrapping_mul(steps.input)),
            output: sweep.output.cast::<T>().wrapping_offset(first as isize * steps.output),
            steps: [steps.input.wrapping_mul(gap), steps.output * gap],
            has_ends: ends.map(|end| (end as usize) < sweep.along.inputs),
            bounds: [F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max)],
            ahead: None,
        }
    }

    #[inline(always)]
    pub fn offset(self, [input, output]: [isize; 2]) -> Self {
        Self { input: self.input.wrapping_offset(input), output: self.output.wrapping_offset(output), ..self }
    }

    #[inline(always)]
    fn fetch<const WIDTH: usize>(&self, first: *const T, step: isize) {
        if let Some(ahead) = self.ahead {
            for pixel in 0..WIDTH as isize {
                prefetch(first.wrapping_offset(ahead).wrapping_offset(step.wrapping_mul(pixel)));
            }
        }
    }
}

impl<S: Simd, T: Float, const STRIDE: usize, const WIDTH: usize> Strip<S, 3, WIDTH> for Pixels<S, T, STRIDE> {
    #[inline(always)]
    unsafe fn read(&self, simd: S, offset: isize) -> [[F32s<S>; 3]; WIDTH] {
        let last = (WIDTH - 1) * STRIDE + 2;
        let mut pixels = [F32s::zero(simd); 9];
        let mut from = self.input.wrapping_offset(offset);
        self.fetch::<WIDTH>(from.wrapping_offset(self.steps[0].wrapping_mul(2)), self.steps[0]);
        for (index, pixel) in pixels[..=last].iter_mut().enumerate() {
            if (index != 0 || self.has_ends[0]) && (index != last || self.has_ends[1]) {
                // SAFETY: the caller's promise.
                *pixel = unsafe { F32s::read(simd, from) };
            }
            from = from.wrapping_offset(self.steps[0]);
        }
        let mut windows = [[pixels[0]; 3]; WIDTH];
        for (column, window) in windows.iter_mut().enumerate() {
            *window = [pixels[STRIDE * column], pixels[STRIDE * column + 1], pixels[STRIDE * column + 2]];
        }
        windows
    }

    #[inline(always)]
    unsafe fn write(&self, offset: isize, sums: [F32s<S>; WIDTH]) {
        let mut to = self.output.wrapping_offset(offset);
        self.fetch::<WIDTH>(to, self.steps[1]);
        for sum in sums {
            // SAFETY: the caller's promise.
            unsafe { sum.clamp(self.bounds[0], self.bounds[1]).write(to) };
            to = to.wrapping_offset(self.steps[1]);
        }
    }
}
