//! Sliding down NCHW and NCHW4 planes where they lie. A strip is one vector of a row.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Weights;
use super::slider::{Strip, Track};
use crate::element::with_element;
use crate::simd::{F32s, Kernel, Span, shortest_row};
use crate::{Arrangement, Clamp, DType, Element, Image, ImageMut, Target, Window};

/// The rows of a strip: the cache lines that it shares with the next are then still at hand.
const BAND_ROWS: usize = 56;
/// The inputs of the planes that take their turn at one strip before the next is set up.
const BLOCK_ELEMENTS: usize = 2 << 10;

/// Whether there is a slider for `window` on `channels` in `layout`.
pub(super) fn suits(window: &Window, layout: Arrangement, channels: usize, multiplier: usize) -> bool {
    let Window { y, x } = *window;
    let square = (y.size, y.stride) == (x.size, x.stride);
    let known = matches!((y.size, y.stride, y.dilation.max(x.dilation)), (3 | 5 | 7, 1, _) | (3 | 5, 2, 1));
    let has_planes = match layout {
        Arrangement::Interleaved => false,
        Arrangement::Planar => true,
        Arrangement::Quads => multiplier == 1 && channels.is_multiple_of(4),
    };
    square && known && has_planes
}

/// Whether `target` can read the rows of `input`, and would fill enough lanes with those of `output`.
pub(super) fn reaches(target: Target, layout: Arrangement, [input, output]: [Image<'_>; 2]) -> bool {
    let unit = layout.unit();
    let readable = input.is(layout) && input.width() * unit >= shortest_row(target, input.dtype());
    target != Target::Scalar && readable && 3 * output.width() * unit > target.lanes()
}

/// A block of the output, which has the input's type or is f32, and the whole input.
pub(super) struct Planes<'a> {
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
    /// As the block sees it.
    pub window: Window,
    /// The block's first channel.
    pub first: usize,
    pub multiplier: usize,
    pub weights: Weights,
    pub clamp: Clamp,
}

impl Planes<'_> {
    /// # Safety
    /// The problem [`suits`] and is [reached](reaches), both images are in the arrangement of the
    /// weights, and those are the block's.
    pub unsafe fn run(self, target: Target) {
        let quads = self.weights.channels == 4;
        with_element!(self.input.dtype(), T => match (self.window.y.size, self.window.y.stride, quads) {
            (3, 1, _) => self.with::<T, 3, 1, false>(target),
            (5, 1, _) => self.with::<T, 5, 1, false>(target),
            (_, 1, _) => self.with::<T, 7, 1, false>(target),
            (3, _, false) => self.with::<T, 3, 2, false>(target),
            (3, _, true) => self.with::<T, 3, 2, true>(target),
            (_, _, false) => self.with::<T, 5, 2, false>(target),
            (_, _, true) => self.with::<T, 5, 2, true>(target),
        })
    }

    fn with<T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool>(self, target: Target) {
        Sliding::<T, TAPS, STRIDE, QUADS>(self, PhantomData).dispatch(target);
    }
}

/// `QUADS` says that a stride of 2 skips four lanes at a time.
struct Sliding<'a, T, const TAPS: usize, const STRIDE: usize, const QUADS: bool>(Planes<'a>, PhantomData<T>);

impl<T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool> WithSimd
    for Sliding<'_, T, TAPS, STRIDE, QUADS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let Planes { input, output, window: Window { y, x }, first, multiplier, weights, clamp } = self.0;
        let (unit, lanes) = (weights.channels, S::F32_LANES);
        let (inputs, outputs) = (input.width() * unit, output.width() * unit);
        let (heights, steps) =
            ([input.height(), output.height()], [input.strides().row, output.strides().row]);
        let block = (BLOCK_ELEMENTS / (heights[0] * inputs).max(1)).max(1) * unit;
        let (from, to, wide) = (input.address::<T>(0, 0, 0), output.first_byte(), output.dtype() != T::DTYPE);
        for first_plane in (0..output.channels()).step_by(block) {
            for track in Track::all(y, heights, steps, BAND_ROWS) {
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
                    let mut channel = first_plane;
                    while channel < output.channels().min(first_plane + block) {
                        let source =
                            if multiplier == 1 { first + channel } else { (first + channel) / multiplier };
                        let strip = Row::<S, T, TAPS, STRIDE, QUADS> {
                            spans,
                            input: from.wrapping_offset(input.channel_offset(source)),
                            output: to,
                            offset: output.channel_offset(channel) + column as isize,
                            wide,
                            width: outputs.min(lanes),
                            bounds: [F32s::splat(simd, clamp.min), F32s::splat(simd, clamp.max)],
                        };
                        // SAFETY: the promise of `run`. The strip lies within a plane of each image.
                        unsafe { track.slide::<S, TAPS, STRIDE, 1>(simd, &strip, &weights, channel) };
                        channel += unit;
                    }
                }
            }
        }
    }
}

struct Row<S: Simd, T, const TAPS: usize, const STRIDE: usize, const QUADS: bool> {
    /// The vectors that hold each tap's inputs.
    spans: [[Span<S, T>; STRIDE]; TAPS],
    input: *const T,
    output: *mut u8,
    offset: isize,
    /// Whether the output is f32 in place of `T`.
    wide: bool,
    width: usize,
    bounds: [F32s<S>; 2],
}

impl<S: Simd, T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool> Strip<S, TAPS, 1>
    for Row<S, T, TAPS, STRIDE, QUADS>
{
    #[inline(always)]
    unsafe fn read(&self, offset: isize) -> [[F32s<S>; TAPS]; 1] {
        let row = self.input.wrapping_offset(offset);
        let mut taps = [self.bounds[0]; TAPS];
        for tap in (0..TAPS).step_by(STRIDE) {
            let spans = self.spans[tap];
            // SAFETY: the caller's promise.
            let (low, high) = unsafe { (spans[0].read(row), spans[STRIDE - 1].read(row)) };
            if STRIDE == 1 {
                taps[tap] = low;
                continue;
            }
            // The lanes that one tap skips are those of the next.
            let [even, odd] = if QUADS { low.unzip_quads(high) } else { low.unzip(high) };
            taps[tap] = even;
            if tap + 1 < TAPS {
                taps[tap + 1] = odd;
            }
        }
        [taps]
    }

    #[inline(always)]
    unsafe fn write(&self, offset: isize, [sum]: [F32s<S>; 1]) {
        let (result, offset) = (sum.clamp(self.bounds[0], self.bounds[1]), self.offset + offset);
        // SAFETY: the caller's promise.
        unsafe {
            if T::DTYPE == DType::F32 || self.wide {
                result.write_partial(self.output.cast::<f32>().offset(offset), self.width);
            } else {
                result.write_partial(self.output.cast::<T>().offset(offset), self.width);
            }
        }
    }
}
