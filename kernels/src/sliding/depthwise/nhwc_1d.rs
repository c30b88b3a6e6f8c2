//! Short one-dimensional windows along an interleaved image.
//!
//! With so few taps, setting up a tile would take as long as its sums. Here the weights of a few
//! vectors of channels stay in registers while the pixels go by.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::weights::SweepWeights;
use crate::base::tuning::sliding::{BAND_PIXELS_1D, PREFETCH_PIXELS_1D};
use crate::base::{Axis, DType, Float, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, Vouched, prefetch};
use crate::sliding::channelwise::{BlockShape, Direction, Sweep};

const MAX_TAPS: usize = 4;
const MAX_VECTORS: usize = 4;

/// Whether this kernel can compute a block.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let BlockShape { window, input: [inputs, _], output: [rows, _, channels] } = *shape;
    let one_row = window.y == Axis::POINT && rows <= inputs;
    !target.is_scalar() && one_row && channels >= MAX_VECTORS * target.lanes() && window.x.size <= MAX_TAPS
}

/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It is interleaved, has one type, and [`fits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights) {
    debug_assert!(sweep.is_interleaved(sweep.input_type) && fits(target, &sweep.shape()));
    // SAFETY: `T` is the sweep's type.
    with_float!(sweep.input_type, T => unsafe {
        DepthwiseNhwc1d::<T>(sweep, weights, Vouched::new()).dispatch(target)
    })
}

/// A sweep of `T`, under the conditions of [`run`].
struct DepthwiseNhwc1d<'a, T>(&'a Sweep<'a>, SweepWeights, Vouched<T>);

impl<T: Float> WithSimd for DepthwiseNhwc1d<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        for row in 0..self.0.across.outputs {
            for first in (0..self.0.along.outputs).step_by(BAND_PIXELS_1D) {
                // SAFETY: the row is the sweep's.
                unsafe {
                    // Rounding to bf16 needs registers for its constants.
                    if const {
                        S::CAPABILITIES.registers >= 32
                            && !(S::CAPABILITIES.costly_copies && matches!(T::DTYPE, DType::Bf16))
                    } {
                        self.band::<S, MAX_VECTORS>(simd, row as isize, first)
                    } else {
                        self.band::<S, 2>(simd, row as isize, first)
                    }
                }
            }
        }
    }
}

impl<T: Float> DepthwiseNhwc1d<'_, T> {
    /// Computes every channel of the band that starts at pixel `first`.
    ///
    /// # Safety
    /// The output has `row`, and `VECTORS` is at most [`MAX_VECTORS`].
    #[inline(always)]
    unsafe fn band<S: Simd, const VECTORS: usize>(&self, simd: S, row: isize, first: usize) {
        debug_assert!((row as usize) < self.0.across.outputs && VECTORS <= MAX_VECTORS);
        let (sweep, weights, lanes) = (self.0, self.1, S::F32_LANES);
        let Direction { axis, inputs, outputs, steps } = sweep.along;
        let input = sweep.input.cast::<T>().wrapping_offset(row * sweep.across.steps.input);
        let output = sweep.output.cast::<T>().wrapping_offset(row * sweep.across.steps.output);
        let [min, max] = [F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max)];
        let last = (sweep.problems - VECTORS) * lanes - sweep.overlap;
        let ahead = steps.input.wrapping_mul(PREFETCH_PIXELS_1D);
        for problem in (0..sweep.problems).step_by(VECTORS) {
            // The last vectors overlap those before.
            let channel = last.min(problem * lanes);
            let (mut bias, mut taps) = ([min; VECTORS], [[min; VECTORS]; MAX_TAPS]);
            // SAFETY: these vectors lie within the channels, and a tap is read only where the input has it.
            unsafe {
                for i in 0..VECTORS {
                    bias[i] = F32s::read(simd, weights.bias.add(channel + i * lanes));
                    for tap in 0..MAX_TAPS {
                        taps[tap][i] = F32s::read(
                            simd,
                            weights.taps.add(channel + i * lanes + tap.min(axis.size - 1) * weights.along),
                        );
                    }
                }
                for pixel in first..outputs.min(first + BAND_PIXELS_1D) {
                    let mut sums = bias;
                    let next = input.wrapping_offset(
                        axis.position(pixel, 0).wrapping_mul(steps.input).wrapping_add(ahead),
                    );
                    for i in 0..VECTORS {
                        prefetch(next.wrapping_add(channel + i * lanes));
                    }
                    for tap in 0..MAX_TAPS {
                        let position = axis.position(pixel, tap);
                        if tap < axis.size && (position as usize) < inputs {
                            let from = input.offset(position * steps.input);
                            for i in 0..VECTORS {
                                sums[i] = F32s::read(simd, from.add(channel + i * lanes))
                                    .mul_add(taps[tap][i], sums[i]);
                            }
                        }
                    }
                    for i in 0..VECTORS {
                        sums[i]
                            .clamp(min, max)
                            .write(output.offset(pixel as isize * steps.output).add(channel + i * lanes));
                    }
                }
            }
        }
    }
}
