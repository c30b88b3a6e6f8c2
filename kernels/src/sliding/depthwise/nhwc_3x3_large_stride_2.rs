//! 3x3 windows with stride 2 on a large interleaved image, in the order of its memory.
//!
//! Such a layer waits for its input, and neighbouring windows share little. So a tile of 2x2 pixels
//! takes all its channels in turn: it reloads the weights, but the CPU's prefetcher can follow it.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::nhwc_3x3;
use super::pixel_strip::PixelStrip;
use super::slider::SlidingStrip;
use super::weights::SweepWeights;
use crate::base::DType;
use crate::simd::{F32s, Kernel, Target, Vouched, unrolled};
use crate::sliding::channelwise::{BlockShape, Sweep};

/// The height and width of a tile's outputs, and of its inputs.
const SIDE: usize = 2;
const INPUT_SIDE: usize = 2 * SIDE + 1;

/// Whether tiles can compute a block, and have several vectors of channels to take in turn.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let [rows, _, channels] = shape.output;
    nhwc_3x3::fits(target, shape) && shape.window.x.stride == 2 && rows >= SIDE && channels > target.lanes()
}

/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It is interleaved `f32`, and [`fits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights) {
    debug_assert!(sweep.is_interleaved(DType::F32) && fits(target, &sweep.shape()));
    // SAFETY: the kernel's conditions are this function's.
    DepthwiseLargeStride2(*sweep, weights, unsafe { Vouched::new() }).dispatch(target);
}

/// Under the conditions of [`run`].
struct DepthwiseLargeStride2<'a>(Sweep<'a>, SweepWeights, Vouched);

impl WithSimd for DepthwiseLargeStride2<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        let Sweep { along, across, .. } = self.0;
        // The last tile of an odd row or column overlaps the one before.
        let starts = |len: usize| (0..len).step_by(SIDE).map(move |first| first.min(len - SIDE));
        for y in starts(across.outputs) {
            let top = across.axis.position(y, 0);
            let has_rows = std::array::from_fn(|row| ((top + row as isize) as usize) < across.inputs);
            let rows = [top.wrapping_mul(across.steps.input), y as isize * across.steps.output];
            for x in starts(along.outputs) {
                let strip = PixelStrip::new::<SIDE>(simd, &self.0, x).offset(rows);
                // Most tiles meet no padding, and the constants spare them the tests for it.
                // SAFETY: `starts` keeps the tile within the output, and its padding has just been found.
                unsafe {
                    if has_rows == [true; INPUT_SIDE] && strip.has_ends == [true; 2] {
                        self.tile(simd, PixelStrip { has_ends: [true; 2], ..strip }, [true; INPUT_SIDE]);
                    } else {
                        self.tile(simd, strip, has_rows);
                    }
                }
            }
        }
    }
}

impl DepthwiseLargeStride2<'_> {
    /// Computes every channel of the tile at the top of `strip`.
    ///
    /// # Safety
    /// The tile's outputs are the sweep's, and `has_rows` and the strip's ends tell which inputs exist.
    #[inline(always)]
    unsafe fn tile<S: Simd>(&self, simd: S, strip: PixelStrip<S, f32, 2>, has_rows: [bool; INPUT_SIDE]) {
        debug_assert!(self.0.width == S::F32_LANES);
        let (steps, weights) = (self.0.across.steps, SweepWeights { channels: S::F32_LANES, ..self.1 });
        for problem in 0..self.0.problems {
            let channel = self.0.problem(problem).input as usize;
            let strip = strip.offset([channel as isize; 2]);
            // SAFETY: the tile lies within the sweep, bar the inputs that it skips, and this is a problem.
            unsafe {
                let square = weights.read_square::<S, 3>(simd, channel);
                let mut sums = [[square.bias; SIDE]; SIDE];
                unrolled!(ROW < 8, {
                    if has_rows.get(ROW) == Some(&true) {
                        let windows: [[F32s<S>; 3]; SIDE] =
                            strip.read(simd, steps.input.wrapping_mul(ROW as isize));
                        for y in 0..SIDE {
                            let Some(taps) = square.taps.get(ROW.wrapping_sub(2 * y)) else { continue };
                            for x in 0..SIDE {
                                for tap in 0..3 {
                                    sums[y][x] = windows[x][tap].mul_add(taps[tap], sums[y][x]);
                                }
                            }
                        }
                    }
                });
                for y in 0..SIDE {
                    strip.write(y as isize * steps.output, sums[y]);
                }
            }
        }
    }
}
