//! 3x3 windows with stride 2 on a large interleaved image, in the order of its memory.
//!
//! Such a layer waits for its input, and neighbouring windows share little. So a tile of 2x2 pixels
//! takes all its channels in turn: it reloads the weights, but the CPU's prefetcher can follow it.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Weights;
use super::pixels::{self, Pixels};
use super::slider::Strip;
use crate::base::{Float, with_float};
use crate::simd::{F32s, Kernel, Target, unrolled};
use crate::sliding::channelwise::Sweep;

/// The height and width of a tile's outputs, and of its inputs.
const SIDE: usize = 2;
const INPUT_SIDE: usize = 2 * SIDE + 1;
/// On a smaller input, keeping the weights in registers gains more.
const FEWEST_BYTES: usize = 512 << 10;

pub(super) fn suits(target: Target, sweep: &Sweep<'_>) -> bool {
    pixels::suits(target, sweep)
        && sweep.along.axis.stride == 2
        && sweep.across.outputs >= SIDE
        && sweep.problems > 1
        && pixels::input_bytes(sweep) >= FEWEST_BYTES
}

/// # Safety
/// That of [`walk::run`](super::walk::run), for an interleaved sweep that [`suits`].
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: Weights) {
    with_float!(sweep.input_type, T => Strided::<T>(*sweep, weights, PhantomData).dispatch(target))
}

struct Strided<'a, T>(Sweep<'a>, Weights, PhantomData<T>);

impl<T: Float> WithSimd for Strided<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let Sweep { along, across, .. } = self.0;
        // The last tile of an odd row or column overlaps the one before.
        let starts = |len: usize| (0..len).step_by(SIDE).map(move |first| first.min(len - SIDE));
        for y in starts(across.outputs) {
            let top = across.axis.position(y, 0);
            let has_rows = std::array::from_fn(|row| ((top + row as isize) as usize) < across.inputs);
            let rows = [top.wrapping_mul(across.steps.input), y as isize * across.steps.output];
            for x in starts(along.outputs) {
                let strip = Pixels::new::<SIDE>(simd, &self.0, x).offset(rows);
                // Most tiles meet no padding, and the constants spare them the tests for it.
                if has_rows == [true; INPUT_SIDE] && strip.has_ends == [true; 2] {
                    self.tile(simd, Pixels { has_ends: [true; 2], ..strip }, [true; INPUT_SIDE]);
                } else {
                    self.tile(simd, strip, has_rows);
                }
            }
        }
    }
}

impl<T: Float> Strided<'_, T> {
    /// Computes every channel of the tile at the top of `strip`.
    #[inline(always)]
    fn tile<S: Simd>(&self, simd: S, strip: Pixels<S, T, 2>, has_rows: [bool; INPUT_SIDE]) {
        let (steps, weights) = (self.0.across.steps, Weights { channels: S::F32_LANES, ..self.1 });
        for channel in pixels::channels::<S>(&self.0) {
            let strip = strip.offset([channel as isize; 2]);
            // SAFETY: the promise of `run`. The tile lies within the sweep, bar the inputs that it lacks.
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
