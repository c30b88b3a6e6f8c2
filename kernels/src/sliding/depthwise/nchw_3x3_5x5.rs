//! Sliding 3x3 and 5x5 windows down planes. A strip is one vector of a row, or half a vector each
//! of two planes whose rows are that short.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::planes::{DepthwisePlanes, PlaneOutput};
use super::slider::{SlidingStrip, Track};
use super::slider_weights::{LaneWeights, RereadWeights};
use super::weights::SweepWeights;
use crate::base::tuning::sliding::{STRIP_ROWS, plane_block_elements};
use crate::base::{DType, Float, Window, with_float};
use crate::simd::{Capable, F32s, Kernel, Span, Target, Vouched};

/// Whether there is a slider for `window`. The weights of a larger one do not fit the registers.
pub(super) fn suits(&Window { y, x }: &Window) -> bool {
    let square = (y.size, y.stride) == (x.size, x.stride);
    square && matches!((y.size, y.stride, y.dilation.max(x.dilation)), (3 | 5, 1, _) | (3 | 5, 2, 1))
}

/// Whether it is compiled for planes of `unit` channels of `dtype`.
pub(super) fn reads(window: &Window, unit: usize, dtype: DType) -> bool {
    unit == 1 || window.x.stride == 1 || dtype == DType::F32
}

/// Whether two planes of `unit` channels of `dtype` can share a vector.
pub(super) fn pairs(window: &Window, unit: usize, dtype: DType) -> bool {
    window.y.size == 3 && unit == 1 && dtype == DType::F32
}

/// # Safety
/// - The planes are [reachable](DepthwisePlanes::is_reachable), and the weights are the block's.
/// - This kernel [`reads`] them, and it [`suits`] the window.
/// - If they are `paired`, it [`pairs`] them, and two rows of the output fit in a vector.
pub(super) unsafe fn run(target: Target, planes: DepthwisePlanes<'_>, paired: bool) {
    let (DepthwisePlanes { input, output, window, .. }, unit) = (&planes, planes.weights.channels);
    debug_assert!(planes.is_reachable(target) && suits(window) && reads(window, unit, input.dtype()));
    debug_assert!(!paired || pairs(window, unit, input.dtype()) && 2 * output.width() <= target.lanes());
    let slide = with_float!(input.dtype(), T => match (window.y.size, window.y.stride, unit) {
        (_, 1, _) if paired => slide::<f32, 3, 1, PAIR>,
        (_, _, _) if paired => slide::<f32, 3, 2, PAIR>,
        (3, 1, _) => slide::<T, 3, 1, PLANE>,
        (_, 1, _) => slide::<T, 5, 1, PLANE>,
        (3, _, 1) => slide::<T, 3, 2, PLANE>,
        (_, _, 1) => slide::<T, 5, 2, PLANE>,
        (3, _, _) => slide::<f32, 3, 2, QUAD>,
        (_, _, _) => slide::<f32, 5, 2, QUAD>,
    });
    let (heights, steps) = ([input.height(), output.height()], [input.strides().row, output.strides().row]);
    let block = (plane_block_elements(target.caches()) / (heights[0] * input.width() * unit).max(1)).max(1);
    let block = block * if paired { PAIR } else { unit };
    for first in (0..output.channels()).step_by(block) {
        for track in Track::all(window.y, heights, steps, STRIP_ROWS) {
            let band =
                PlaneBand { planes: &planes, channels: first..output.channels().min(first + block), track };
            // SAFETY: the track and the channels are the block's, and `slide` was picked for its type
            // and window.
            unsafe { slide(&band, target) };
        }
    }
}

/// A track on some planes.
struct PlaneBand<'a> {
    planes: &'a DepthwisePlanes<'a>,
    channels: Range<usize>,
    track: Track,
}

/// # Safety
/// - The band is part of planes that meet the conditions of [`run`].
/// - The parameters are their type, the window's size and stride, and the channels in a vector.
unsafe fn slide<T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize>(
    band: &PlaneBand<'_>,
    target: Target,
) {
    let DepthwisePlanes { input, window, .. } = band.planes;
    debug_assert!((input.dtype(), window.x.size, window.x.stride) == (T::DTYPE, TAPS, STRIDE));
    // SAFETY: the kernel's conditions are this function's.
    DepthwiseNchwSquare::<T, TAPS, STRIDE, CHANNELS>(band, unsafe { Vouched::new() }).dispatch(target);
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

/// Under the conditions of [`slide`].
struct DepthwiseNchwSquare<'a, T, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize>(
    &'a PlaneBand<'a>,
    Vouched<T>,
);

impl<T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> WithSimd
    for DepthwiseNchwSquare<'_, T, TAPS, STRIDE, CHANNELS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target stages its planes");
        }
        let PlaneBand { planes, ref channels, track } = *self.0;
        let DepthwisePlanes { input, output, window: Window { x, .. }, weights, .. } = planes;
        // Where the kernel implies the unit, the other ways to read weights are not compiled.
        let has_quads = CHANNELS == QUAD || (CHANNELS, STRIDE) == (PLANE, 1) && weights.channels == QUAD;
        let (unit, lanes, sink) = (if has_quads { QUAD } else { PLANE }, S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = (input.width() * unit, output.width() * unit);
        let weights = SweepWeights { channels: unit, ..*weights };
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
            if const { first_read(STRIDE, CHANNELS) == 1 } {
                spans[0][0] = Span::new(simd, start + unit as isize - lanes as isize, inputs);
            }
            let (mut channel, end) = (channels.start, channels.end);
            while channel < end {
                let second = if CHANNELS == PAIR { (channel + 1).min(end - 1) } else { channel };
                let offsets = [output.channel_offset(channel), output.channel_offset(second)];
                let strip = PlaneStrip::<S, T, TAPS, STRIDE, CHANNELS> {
                    spans,
                    inputs: [planes.source(channel), planes.source(second)],
                    outputs: [offsets[0] + column as isize, offsets[1]],
                    sink,
                };
                // SAFETY: the strip lies within planes of each image, and the channels are the block's.
                unsafe {
                    if const { TAPS == 5 && S::CAPABILITIES.lane_operands } {
                        // A register for each of 25 weights would leave too few for the rest.
                        if has_quads {
                            let weights = RereadWeights::<S, TAPS>::new(simd, weights, channel, 2);
                            track.slide_in_place::<S, TAPS, STRIDE, 1>(&strip, weights);
                        } else {
                            let weights = LaneWeights::new(simd, weights, channel);
                            track.slide_in_place::<S, TAPS, STRIDE, 1>(&strip, weights);
                        }
                    } else {
                        let mut square = weights.read_square::<S, TAPS>(simd, channel);
                        if const { CHANNELS == PAIR } {
                            square = square.beside(weights.read_square(simd, second));
                        }
                        if const { S::CAPABILITIES.costly_copies } {
                            track.slide_in_place::<S, TAPS, STRIDE, 1>(&strip, square);
                        } else {
                            track.slide::<S, TAPS, STRIDE, 1>(&strip, square);
                        }
                    }
                }
                channel += unit.max(CHANNELS);
            }
        }
    }
}

struct PlaneStrip<S: Simd, T, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize> {
    /// The vectors that hold each tap's inputs.
    spans: [[Span<S, T>; STRIDE]; TAPS],
    /// The plane, and the second one of a pair.
    inputs: [*const T; 2],
    outputs: [isize; 2],
    sink: PlaneOutput<S>,
}

impl<S: Simd, T: Float, const TAPS: usize, const STRIDE: usize, const CHANNELS: usize>
    SlidingStrip<S, TAPS, 1> for PlaneStrip<S, T, TAPS, STRIDE, CHANNELS>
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
            // SAFETY: these are rows of the input, and a span reads only within its row.
            let (low, high) = unsafe { (spans[0].read(rows[0]), span.read(row)) };
            if const { STRIDE == 1 } {
                taps[tap] = if const { CHANNELS == PAIR } { low.unzip_halves(high)[0] } else { low };
                continue;
            }
            // The lanes that one tap skips are those of the next.
            let [even, odd] =
                if const { CHANNELS == QUAD } { low.unzip_quads(high) } else { low.unzip(high) };
            taps[tap] = even;
            if tap + 1 < TAPS {
                taps[tap + 1] = odd;
            }
        }
        if const { first_read(STRIDE, CHANNELS) == 1 } {
            // SAFETY: this is a row of the input, and a span reads only within it.
            let before = unsafe { self.spans[0][0].read(rows[0]) };
            taps[0] = taps[2].after::<CHANNELS>(before);
        }
        [taps]
    }

    #[inline(always)]
    unsafe fn write(&self, offset: isize, [sum]: [F32s<S>; 1]) {
        let result = self.sink.clamp(sum);
        // SAFETY: the row is part of the output, and the strip's column leaves room for its vector.
        unsafe {
            self.sink.write::<T>(self.outputs[0] + offset, result);
            if const { CHANNELS == PAIR } {
                self.sink.write::<T>(self.outputs[1] + offset, result.unzip_halves(result)[1]);
            }
        }
    }
}
