//! Sliding 3x3 and 5x5 windows down planes. A strip is one vector of a row, or half a vector each
//! of two planes whose rows are that short.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::planes::{Planes, Sink};
use super::slider::{Strip, Track};
use crate::element::with_element;
use crate::simd::{F32s, Kernel, Span};
use crate::{Element, Target, Window};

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
    let (y, unit) = (planes.window.y, planes.weights.channels);
    let paired = pairs(&planes.window, unit) && 2 * planes.output.width() <= target.lanes();
    with_element!(planes.input.dtype(), T => match (y.size, y.stride, unit) {
        (_, 1, _) if paired => Sliding::<T, 3, 1, PAIR>(planes, PhantomData).dispatch(target),
        (_, _, _) if paired => Sliding::<T, 3, 2, PAIR>(planes, PhantomData).dispatch(target),
        (3, 1, _) => Sliding::<T, 3, 1, PLANE>(planes, PhantomData).dispatch(target),
        (_, 1, _) => Sliding::<T, 5, 1, PLANE>(planes, PhantomData).dispatch(target),
        (3, _, 1) => Sliding::<T, 3, 2, PLANE>(planes, PhantomData).dispatch(target),
        (_, _, 1) => Sliding::<T, 5, 2, PLANE>(planes, PhantomData).dispatch(target),
        (3, _, _) => Sliding::<T, 3, 2, QUAD>(planes, PhantomData).dispatch(target),
        (_, _, _) => Sliding::<T, 5, 2, QUAD>(planes, PhantomData).dispatch(target),
    })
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
    Planes<'a>,
    PhantomData<T>,
);

impl<T: Element, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> WithSimd
    for Sliding<'_, T, TAPS, STRIDE, CHANNELS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let planes @ Planes { input, output, window: Window { y, x }, weights, .. } = &self.0;
        let (unit, lanes, sink) = (weights.channels, S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = (input.width() * unit, output.width() * unit);
        let (heights, steps) =
            ([input.height(), output.height()], [input.strides().row, output.strides().row]);
        let step = unit.max(CHANNELS);
        let block = (BLOCK_ELEMENTS / (heights[0] * inputs).max(1)).max(1) * step;
        for first_plane in (0..output.channels()).step_by(block) {
            let end = output.channels().min(first_plane + block);
            for track in Track::all(*y, heights, steps, BAND_ROWS) {
                for column in (0..outputs).step_by(lanes) {
                    // The last vector overlaps the one before, as a partial store can be slow.
                    let column = column.min(outputs.saturating_sub(lanes));
                    let start = x.start * unit as isize + (column * STRIDE) as isize;
                    let mut spans = [[Span::new(simd, 0, inputs); STRIDE]; TAPS];
                    for (tap, spans) in spans.iter_mut().enumerate() {
                        for (part, span) in spans.iter_mut().enumerate() {
                            let offset = tap * x.dilation * unit + part * lanes;
                            *span = Span::new(simd, start + offset as isize, inputs);
                        }
                    }
                    if first_read(STRIDE, CHANNELS) == 1 {
                        spans[0][0] = Span::new(simd, start + unit as isize - lanes as isize, inputs);
                    }
                    let mut channel = first_plane;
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
                        channel += step;
                    }
                }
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

impl<S: Simd, T: Element, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> Strip<S, TAPS, 1>
    for Row<S, T, TAPS, STRIDE, CHANNELS>
{
    #[inline(always)]
    unsafe fn read(&self, simd: S, offset: isize) -> [[F32s<S>; TAPS]; 1] {
        let rows = [self.inputs[0].wrapping_offset(offset), self.inputs[1].wrapping_offset(offset)];
        let mut taps = [F32s::zero(simd); TAPS];
        for tap in (first_read(STRIDE, CHANNELS)..TAPS).step_by(STRIDE) {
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
        if first_read(STRIDE, CHANNELS) == 1 {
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
