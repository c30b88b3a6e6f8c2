//! Short one-dimensional windows along an interleaved image.
//!
//! With so few taps, setting up a tile would take as long as its sums. Here the weights of a few
//! vectors of channels stay in registers while the pixels go by.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Weights;
use crate::base::{Axis, Float, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, prefetch};
use crate::sliding::channelwise::{Direction, Sweep};

const MAX_TAPS: usize = 4;
const MAX_VECTORS: usize = 4;
/// The pixels that all channels finish before any goes on, so that memory is read nearly in order.
const BAND_PIXELS: usize = 64;
/// How far beyond a window's start its inputs are fetched.
const PREFETCH_PIXELS: isize = 6;

pub(super) fn suits(target: Target, sweep: &Sweep<'_>) -> bool {
    let one_row = sweep.across.axis == Axis::POINT && sweep.across.outputs <= sweep.across.inputs;
    let channels = sweep.problems * sweep.width - sweep.overlap;
    let whole = channels >= MAX_VECTORS * target.lanes() && sweep.input_type == sweep.output_type;
    !target.is_scalar() && one_row && whole && sweep.along.axis.size <= MAX_TAPS
}

/// # Safety
/// That of [`walk::run`](super::walk::run), for an interleaved sweep that [`suits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: Weights) {
    with_float!(sweep.input_type, T => Short::<T>(sweep, weights, PhantomData).dispatch(target))
}

struct Short<'a, T>(&'a Sweep<'a>, Weights, PhantomData<T>);

impl<T: Float> WithSimd for Short<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        for row in 0..self.0.across.outputs {
            for first in (0..self.0.along.outputs).step_by(BAND_PIXELS) {
                match S::CAPABILITIES.registers {
                    32.. => self.band::<S, MAX_VECTORS>(simd, row as isize, first),
                    _ => self.band::<S, 2>(simd, row as isize, first),
                }
            }
        }
    }
}

impl<T: Float> Short<'_, T> {
    /// Computes every channel of the band that starts at pixel `first`.
    #[inline(always)]
    fn band<S: Simd, const VECTORS: usize>(&self, simd: S, row: isize, first: usize) {
        let (sweep, weights, lanes) = (self.0, self.1, S::F32_LANES);
        let Direction { axis, inputs, outputs, steps } = sweep.along;
        let input = sweep.input.cast::<T>().wrapping_offset(row * sweep.across.steps.input);
        let output = sweep.output.cast::<T>().wrapping_offset(row * sweep.across.steps.output);
        let [min, max] = [F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max)];
        let last = (sweep.problems - VECTORS) * lanes - sweep.overlap;
        let ahead = steps.input.wrapping_mul(PREFETCH_PIXELS);
        for problem in (0..sweep.problems).step_by(VECTORS) {
            // The last vectors overlap those before.
            let channel = last.min(problem * lanes);
            let (mut bias, mut taps) = ([min; VECTORS], [[min; VECTORS]; MAX_TAPS]);
            // SAFETY: the promise of `run`. These are the sweep's weights, inputs and outputs.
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
                for pixel in first..outputs.min(first + BAND_PIXELS) {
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
