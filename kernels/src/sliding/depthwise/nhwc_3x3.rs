//! Sliding 3x3 windows down an interleaved image. A strip is a few pixels of one vector of channels.

use pulp::{Simd, WithSimd};

use super::pixel_strip::PixelStrip;
use super::slider::Track;
use super::slider_weights::RereadWeights;
use super::weights::SweepWeights;
use crate::base::tuning::sliding::{
    PREFETCHING_STRIP_ROWS, STREAMED_STRIP_ROWS, STRIP_ROWS, cached_input_bytes,
};
use crate::base::{DType, Float, Window, with_float};
use crate::simd::{Capabilities, Capable, Kernel, Target, Vouched};
use crate::sliding::channelwise::{BlockShape, Sweep};

/// The pixels in a strip, as far as the registers hold three rows of sums beside nine weights.
const fn widest(capabilities: Capabilities) -> usize {
    if capabilities.registers >= 32 { 4 } else { 2 }
}

/// Whether strips can compute a block. Only their outermost inputs may be padding.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let BlockShape { window: Window { y, x }, input: [_, inputs], output: [_, outputs, _] } = *shape;
    let known = (x.size, y.size, x.stride) == (3, 3, y.stride)
        && matches!((x.stride, x.dilation.max(y.dilation)), (1, _) | (2, 1));
    let narrow_padding = x.position(0, 1) >= 0 && x.position(outputs - 1, 1) < inputs as isize;
    let whole = outputs >= widest(target.capabilities()) * x.dilation;
    !target.is_scalar() && known && narrow_padding && whole
}

/// If it `prefetches`, each strip asks for the memory of the next.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It is interleaved, has one type, and [`fits`].
/// - To prefetch, or with fewer channels than lanes, that type is `f32`. To prefetch, the stride is 1.
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights, prefetches: bool) {
    let (Sweep { along, across, input_type, .. }, shape) = (*sweep, sweep.shape());
    debug_assert!(sweep.is_interleaved(input_type) && fits(target, &shape));
    debug_assert!(!prefetches || (input_type, along.axis.stride) == (DType::F32, 1));
    let is_narrow = sweep.width < target.lanes();
    debug_assert!(!is_narrow || input_type == DType::F32);
    let is_streamed = shape.input_bytes(input_type) > cached_input_bytes(target.caches());
    let band = if prefetches {
        PREFETCHING_STRIP_ROWS
    } else if is_streamed {
        STREAMED_STRIP_ROWS
    } else {
        STRIP_ROWS
    };
    let (heights, steps) = ([across.inputs, across.outputs], [across.steps.input, across.steps.output]);
    for track in Track::all(across.axis, heights, steps, band) {
        // SAFETY: the track is the sweep's, and each arm names the sweep's type and stride.
        with_float!(input_type, T => unsafe {
            let band = (sweep, weights, track);
            match along.axis.stride {
                1 if is_narrow => DepthwiseNhwc3x3::<f32, 1, NARROW>(band, Vouched::new()).dispatch(target),
                _ if is_narrow => DepthwiseNhwc3x3::<f32, 2, NARROW>(band, Vouched::new()).dispatch(target),
                1 if prefetches => DepthwiseNhwc3x3::<f32, 1, FETCHES>(band, Vouched::new()).dispatch(target),
                1 => DepthwiseNhwc3x3::<T, 1, PLAIN>(band, Vouched::new()).dispatch(target),
                _ => DepthwiseNhwc3x3::<T, 2, PLAIN>(band, Vouched::new()).dispatch(target),
            }
        });
    }
}

/// The kinds of strip.
const PLAIN: u8 = 0;
const FETCHES: u8 = 1;
const NARROW: u8 = 2;

/// One track of a sweep of `T` at `STRIDE`, under the conditions of [`run`].
struct DepthwiseNhwc3x3<'a, T, const STRIDE: usize, const KIND: u8>(
    (&'a Sweep<'a>, SweepWeights, Track),
    Vouched<T>,
);

impl<T: Float, const STRIDE: usize, const KIND: u8> WithSimd for DepthwiseNhwc3x3<'_, T, STRIDE, KIND> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        let (along, widest) = (self.0.0.along, widest(S::CAPABILITIES));
        let gap = along.axis.dilation;
        for phase in 0..gap {
            let (mut first, mut left) = (phase, (along.outputs - phase).div_ceil(gap));
            while left > 0 {
                // Strips of three end the row evenly. Failing that, the last one overlaps.
                let width = if widest == 4 && matches!(left, 1..=3 | 5 | 6 | 9) { 3 } else { widest };
                first -= width.saturating_sub(left) * gap;
                // SAFETY: the strip ends within the row, and each phase has the pixels for the widest.
                unsafe {
                    if const { self::widest(S::CAPABILITIES) == 2 } {
                        self.strips::<S, 2>(simd, first);
                    } else if width == 3 {
                        self.strips::<S, 3>(simd, first);
                    } else {
                        self.strips::<S, 4>(simd, first);
                    }
                }
                (first, left) = (first + width * gap, left.saturating_sub(width));
            }
        }
    }
}

impl<T: Float, const STRIDE: usize, const KIND: u8> DepthwiseNhwc3x3<'_, T, STRIDE, KIND> {
    /// Computes every channel of `WIDTH` pixels from `first` on.
    ///
    /// # Safety
    /// The sweep's rows have those pixels, a dilation apart.
    #[inline(always)]
    unsafe fn strips<S: Simd, const WIDTH: usize>(&self, simd: S, first: usize) {
        let ((sweep, weights, track), lanes) = (self.0, S::F32_LANES);
        debug_assert!(first + (WIDTH - 1) * sweep.along.axis.dilation < sweep.along.outputs);
        let pixels = PixelStrip::<S, T, STRIDE>::new::<WIDTH>(simd, sweep, first);
        let weights = SweepWeights { channels: lanes, ..weights };
        for problem in 0..sweep.problems {
            let channel = sweep.problem(problem).input as usize;
            let ahead = match problem + 1 < sweep.problems {
                true => lanes as isize,
                false => pixels.steps[1].wrapping_mul(WIDTH as isize).wrapping_sub(channel as isize),
            };
            let strip = PixelStrip {
                ahead: (KIND == FETCHES).then_some(ahead),
                width: (KIND == NARROW).then_some(sweep.width),
                ..pixels.offset([channel as isize; 2])
            };
            // SAFETY: the strip lies within the sweep, bar the ends that it lacks, and this is a problem.
            unsafe {
                if const { S::CAPABILITIES.costly_copies } {
                    // Rounding to bf16 needs registers for its constants.
                    let held_rows = if T::DTYPE == DType::Bf16 { 2 } else { 3 };
                    let weights = RereadWeights::<S, 3>::new(simd, weights, channel, held_rows);
                    track.slide_in_place::<S, 3, STRIDE, WIDTH>(&strip, weights);
                } else {
                    track.slide::<S, 3, STRIDE, WIDTH>(&strip, weights.read_square::<S, 3>(simd, channel));
                }
            }
        }
    }
}
