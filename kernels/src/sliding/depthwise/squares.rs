//! Sliding 3x3 and 5x5 windows down planes. A strip is one vector of a row, or half a vector each
//! of two planes whose rows are that short.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Weights;
use super::planes::{Planes, Sink};
use super::slider::{Strip, Track};
use crate::base::{Float, Window, with_float};
use crate::simd::{F32s, Kernel, Span, Target};

/// The rows of a strip: the cache lines that it shares with the next are then still at hand.
const BAND_ROWS: usize = 56;
/// The inputs of the planes that take their turn at one strip before the next is set up.
const BLOCK_ELEMENTS: usize = 4 << 10;

/// Whether there is a slider for `window`. The weights of a larger one do not fit the registers.
pub(super) fn suits(&Window { y, x }: &Window) -> bool {
    let square = (y.size, y.stride) == (x.size, x.stride);
    square && matches!((y.size, y.stride, y.dilation.max(x.dilation)), (3 | 5, 1, _) | (3 | 5, 2, 1))
}

/// Whether two planes of `unit` channels can share a vector.
pub(super) fn pairs(window: &Window, unit: usize) -> bool {
    window.y.size == 3 && unit == 1
}

/// # Safety
/// That of [`Planes::run`], for a window that [`suits`].
pub(super) unsafe fn run(planes: Planes<'_>, target: Target) {
    let (Planes { input, output, window, .. }, unit) = (&planes, planes.weights.channels);
    let paired = pairs(window, unit) && 2 * output.width() <= target.lanes();
    let slide = with_float!(input.dtype(), T => match (window.y.size, window.y.stride, unit) {
        (_, 1, _) if paired => slide::<T, 3, 1, PAIR>,
        (_, _, _) if paired => slide::<T, 3, 2, PAIR>,
        (3, 1, _) => slide::<T, 3, 1, PLANE>,
        (_, 1, _) => slide::<T, 5, 1, PLANE>,
        (3, _, 1) => slide::<T, 3, 2, PLANE>,
        (_, _, 1) => slide::<T, 5, 2, PLANE>,
        (3, _, _) => slide::<T, 3, 2, QUAD>,
        (_, _, _) => slide::<T, 5, 2, QUAD>,
    });
    let (heights, steps) = ([input.height(), output.height()], [input.strides().row, output.strides().row]);
    let block = (BLOCK_ELEMENTS / (heights[0] * input.width() * unit).max(1)).max(1);
    let block = block * if paired { PAIR } else { unit };
    for first in (0..output.channels()).step_by(block) {
        for track in Track::all(window.y, heights, steps, BAND_ROWS) {
            slide(
                &Band { planes: &planes, channels: first..output.channels().min(first + block), track },
                target,
            );
        }
    }
}

/// A track on some planes, under the conditions of [`run`].
struct Band<'a> {
    planes: &'a Planes<'a>,
    channels: Range<usize>,
    track: Track,
}

fn slide<T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize>(
    band: &Band<'_>,
    target: Target,
) {
    Sliding::<T, TAPS, STRIDE, CHANNELS>(band, PhantomData).dispatch(target);
}

/// The channels in a vector. Without a stride, a quad is no different from a plane.
const PLANE: usize = 1;
const PAIR: usize = 2;
const QUAD: usize = 4;

/// The first tap that is read. With a stride, tap 0 is tap 2 one output earlier, so it needs only the
/// vector that ends with its first input. The others then start at the row's own alignment.
const fn first_read(stride: usize, channels: usize) -> usize {
    (stride == 2 && channels != PAIR) as usize
}

struct Sliding<'a, T, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize>(
    &'a Band<'a>,
    PhantomData<T>,
);

impl<T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> WithSimd
    for Sliding<'_, T, TAPS, STRIDE, CHANNELS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target stages its planes");
        }
        let Band { planes, ref channels, track } = *self.0;
        let Planes { input, output, window: Window { x, .. }, weights, .. } = planes;
        // Where the kernel implies the unit, the other ways to read weights are not compiled.
        let has_quads = CHANNELS == QUAD || (CHANNELS, STRIDE) == (PLANE, 1) && weights.channels == QUAD;
        let (unit, lanes, sink) = (if has_quads { QUAD } else { PLANE }, S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = (input.width() * unit, output.width() * unit);
        let weights = Weights { channels: unit, ..*weights };
        for vector in 0..outputs.div_ceil(lanes) {
            // The last vector overlaps the one before, as a partial store can be slow.
            let column = (vector * lanes).min(outputs.saturating_sub(lanes));
            let start = x.start * unit as isize + (column * STRIDE) as isize;
            let mut spans = [[Span::new(simd, 0, inputs); STRIDE]; TAPS];
            for tap in 0..TAPS {
                for part in 0..STRIDE {
                    let offset = tap * x.dilation * unit + part * lanes;
                    spans[tap][part] = Span::new(simd, start + offset as isize, inputs);
                }
            }
            if first_read(STRIDE, CHANNELS) == 1 {
                spans[0][0] = Span::new(simd, start + unit as isize - lanes as isize, inputs);
            }
            let (mut channel, end) = (channels.start, channels.end);
            while channel < end {
                let second = if CHANNELS == PAIR { (channel + 1).min(end - 1) } else { channel };
                let offsets = [output.channel_offset(channel), output.channel_offset(second)];
                let strip = Row::<S, T, TAPS, STRIDE, CHANNELS> {
                    spans,
                    inputs: [planes.source(channel), planes.source(second)],
                    outputs: [offsets[0] + column as isize, offsets[1]],
                    sink,
                };
                // SAFETY: the promise of `run`. The strip lies within planes of each image.
                unsafe {
                    let mut square = weights.read_square::<S, TAPS>(simd, channel);
                    if CHANNELS == PAIR {
                        square = square.beside(weights.read_square(simd, second));
                    }
                    track.slide::<S, TAPS, STRIDE, 1>(&strip, square);
                }
                channel += unit.max(CHANNELS);
            }
        }
    }
}

struct Row<S: Simd, T, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> {
    /// The vectors that hold each tap's inputs.
    spans: [[Span<S, T>; STRIDE]; TAPS],
    /// The plane, and the second one of a pair.
    inputs: [*const T; 2],
    outputs: [isize; 2],
    sink: Sink<S>,
}

impl<S: Simd, T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> Strip<S, TAPS, 1>
    for Row<S, T, TAPS, STRIDE, CHANNELS>
{
    #[inline(always)]
    unsafe fn read(&self, simd: S, offset: isize) -> [[F32s<S>; TAPS]; 1] {
        let rows = [self.inputs[0].wrapping_offset(offset), self.inputs[1].wrapping_offset(offset)];
        let mut taps = [F32s::zero(simd); TAPS];
        let first = const { first_read(STRIDE, CHANNELS) };
        for index in 0..const { (TAPS - first_read(STRIDE, CHANNELS)).div_ceil(STRIDE) } {
            let tap = first + index * STRIDE;
            let spans = self.spans[tap];
            let (span, row) =
                if CHANNELS == PAIR { (spans[0], rows[1]) } else { (spans[STRIDE - 1], rows[0]) };
            // SAFETY: the caller's promise.
            let (low, high) = unsafe { (spans[0].read(rows[0]), span.read(row)) };
            if STRIDE == 1 {
                taps[tap] = if CHANNELS == PAIR { low.unzip_halves(high)[0] } else { low };
                continue;
            }
            // The lanes that one tap skips are those of the next.
            let [even, odd] = if CHANNELS == QUAD { low.unzip_quads(high) } else { low.unzip(high) };
            taps[tap] = even;
            if tap + 1 < TAPS {
                taps[tap + 1] = odd;
            }
        }
        if first == 1 {
            // SAFETY: the caller's promise.
            let before = unsafe { self.spans[0][0].read(rows[0]) };
            taps[0] = taps[2].after::<CHANNELS>(before);
        }
        [taps]
    }

    #[inline(always)]
    unsafe fn write(&self, offset: isize, [sum]: [F32s<S>; 1]) {
        let result = self.sink.clamp(sum);
        // SAFETY: the caller's promise.
        unsafe {
            self.sink.write::<T>(self.outputs[0] + offset, result);
            if CHANNELS == PAIR {
                self.sink.write::<T>(self.outputs[1] + offset, result.unzip_halves(result)[1]);
            }
        }
    }
}
