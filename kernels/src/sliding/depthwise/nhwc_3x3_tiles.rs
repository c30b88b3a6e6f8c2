//! 3x3 windows on an interleaved image, in the order of its memory.
//!
//! A tile of a few pixels takes all its channels in turn. It reloads the weights, but uses whole cache lines at once,
//! and the CPU's prefetcher can follow it. That beats a strip at stride 2 on a large image, where neighbouring windows
//! share little, and on [some targets](are_usual) nearly everywhere.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::nhwc_3x3;
use super::pixel_strip::PixelStrip;
use super::slider::SlidingStrip;
use super::weights::SweepWeights;
use crate::base::{DType, Window};
use crate::simd::{Capabilities, Capable, F32s, Kernel, Target, Vouched, unrolled};
use crate::sliding::channelwise::{BlockShape, Sweep};

/// The width of a tile's outputs, and the height of its inputs.
const WIDTH: usize = 2;
const INPUT_ROWS: usize = 5;

/// Whether tiles beat strips on images of any size, and at either stride. They do where few registers keep strips
/// narrow, unless the vectors are so short that arithmetic is the limit.
pub(super) const fn are_usual(capabilities: Capabilities) -> bool {
    capabilities.registers < 32 && capabilities.lanes >= 8
}

/// Whether the target has tiles for a `stride`.
const fn has_stride(capabilities: Capabilities, stride: usize) -> bool {
    capabilities.lanes > 1 && (stride == 2 || are_usual(capabilities))
}

/// Whether tiles can compute a block, and have several vectors of channels to take in turn.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let (Window { y, x }, [_, _, channels]) = (shape.window, shape.output);
    nhwc_3x3::fits(target, shape)
        && has_stride(target.capabilities(), x.stride)
        && [y.dilation, x.dilation] == [1; 2]
        && channels > target.lanes()
}

/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It is interleaved `f32`, and [`fits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights) {
    debug_assert!(sweep.is_interleaved(DType::F32) && fits(target, &sweep.shape()));
    // SAFETY: the kernel's conditions are this function's.
    let vouched = unsafe { Vouched::new() };
    match sweep.along.axis.stride {
        1 => DepthwiseTiles::<1, 3>(*sweep, weights, vouched).dispatch(target),
        _ => DepthwiseTiles::<2, 2>(*sweep, weights, vouched).dispatch(target),
    }
}

/// Under the conditions of [`run`]. `HEIGHT` rows of outputs read [`INPUT_ROWS`].
struct DepthwiseTiles<'a, const STRIDE: usize, const HEIGHT: usize>(Sweep<'a>, SweepWeights, Vouched);

impl<const STRIDE: usize, const HEIGHT: usize> WithSimd for DepthwiseTiles<'_, STRIDE, HEIGHT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { !has_stride(S::CAPABILITIES, STRIDE) } {
            unreachable!("the target does not select this kernel");
        }
        let Sweep { along, across, .. } = self.0;
        for y in (0..across.outputs).step_by(HEIGHT) {
            let (top, height) = (across.axis.position(y, 0), HEIGHT.min(across.outputs - y));
            let has_rows = std::array::from_fn(|row| {
                row < STRIDE * (height - 1) + 3 && ((top + row as isize) as usize) < across.inputs
            });
            let rows = [top.wrapping_mul(across.steps.input), y as isize * across.steps.output];
            // The last tile of an odd row overlaps the one before.
            for x in (0..along.outputs).step_by(WIDTH).map(|x| x.min(along.outputs - WIDTH)) {
                let strip = PixelStrip::new::<WIDTH>(simd, &self.0, x).offset(rows);
                // Most tiles meet no padding, and the constants spare them the tests for it.
                // SAFETY: the tile lies within the output, and its padding has just been found.
                unsafe {
                    if has_rows == [true; INPUT_ROWS] && strip.has_ends == [true; 2] {
                        self.tile(
                            simd,
                            PixelStrip { has_ends: [true; 2], ..strip },
                            HEIGHT,
                            [true; INPUT_ROWS],
                        );
                    } else {
                        self.tile(simd, strip, height, has_rows);
                    }
                }
            }
        }
    }
}

impl<const STRIDE: usize, const HEIGHT: usize> DepthwiseTiles<'_, STRIDE, HEIGHT> {
    /// Computes every channel of the `height` rows at the top of `strip`.
    ///
    /// # Safety
    /// Those outputs are the sweep's, and `has_rows` and the strip's ends tell which of their inputs exist.
    #[inline(always)]
    unsafe fn tile<S: Simd>(
        &self,
        simd: S,
        strip: PixelStrip<S, f32, STRIDE>,
        height: usize,
        has_rows: [bool; INPUT_ROWS],
    ) {
        debug_assert!(self.0.width == S::F32_LANES);
        let (steps, weights) = (self.0.across.steps, SweepWeights { channels: S::F32_LANES, ..self.1 });
        for problem in 0..self.0.problems {
            let channel = self.0.problem(problem).input as usize;
            let strip = strip.offset([channel as isize; 2]);
            // SAFETY: the tile lies within the sweep, bar the inputs that it skips, and this is a problem.
            unsafe {
                let square = weights.read_square::<S, 3>(simd, channel);
                let mut sums = [[square.bias; WIDTH]; HEIGHT];
                unrolled!(ROW < 8, {
                    if has_rows.get(ROW) == Some(&true) {
                        let windows: [[F32s<S>; 3]; WIDTH] =
                            strip.read(simd, steps.input.wrapping_mul(ROW as isize));
                        for y in 0..HEIGHT {
                            let Some(taps) = square.taps.get(ROW.wrapping_sub(STRIDE * y)) else { continue };
                            for x in 0..WIDTH {
                                for tap in 0..3 {
                                    sums[y][x] = windows[x][tap].mul_add(taps[tap], sums[y][x]);
                                }
                            }
                        }
                    }
                });
                for y in 0..HEIGHT {
                    if y < height {
                        strip.write(y as isize * steps.output, sums[y]);
                    }
                }
            }
        }
    }
}
