//! The register tile for square windows: a narrow strip of outputs that slides down the image.
//!
//! The weights stay in registers all the way. Each row of inputs is loaded once, and feeds every
//! row of sums whose window holds it. The oldest of those is then complete.

use pulp::Simd;

use super::slider_weights::SlidingWeights;
use super::weights::SquareWeights;
use crate::base::Axis;
use crate::simd::{F32s, unrolled};

/// The inputs and outputs of `WIDTH` windows of `TAPS` a row, which lie side by side.
pub(super) trait SlidingStrip<S: Simd, const TAPS: usize, const WIDTH: usize> {
    /// What each window holds of the input row at `offset`.
    ///
    /// # Safety
    /// The row is part of the input.
    unsafe fn read(&self, simd: S, offset: isize) -> [[F32s<S>; TAPS]; WIDTH];

    /// Finishes the output row at `offset`.
    ///
    /// # Safety
    /// The row is part of the output.
    unsafe fn write(&self, offset: isize, sums: [F32s<S>; WIDTH]);
}

/// The rows that a strip slides over, seen without dilation.
#[derive(Clone, Copy)]
pub(super) struct Track {
    /// The input row under the first window's top.
    start: isize,
    /// The number of input rows, down to the last that a window needs.
    inputs: usize,
    outputs: usize,
    /// The offsets of row 0, and the distances between rows, in the input and in the output.
    first: [isize; 2],
    steps: [isize; 2],
}

impl Track {
    /// Cuts the `outputs` of a window on `inputs` rows into tracks of about `band` outputs. With
    /// dilation, for which the stride must be 1, a track takes the outputs that share their inputs.
    pub fn all(
        axis: Axis,
        [inputs, outputs]: [usize; 2],
        steps: [isize; 2],
        band: usize,
    ) -> impl Iterator<Item = Self> {
        let gap = axis.dilation;
        let band = outputs.div_ceil(outputs.div_ceil(band * gap));
        let bands = (0..outputs).step_by(band).map(move |first| first..outputs.min(first + band));
        bands.flat_map(move |band| band.clone().take(gap).map(move |first| (first, band.end))).map(
            move |(first, end)| {
                let (top, signed_gap) = (axis.position(first, 0), gap as isize);
                let bottom = (axis.position(end - 1, axis.size - 1) + 1).max(0) as usize;
                let phase = top.rem_euclid(signed_gap);
                Self {
                    start: top.div_euclid(signed_gap),
                    inputs: inputs.min(bottom).saturating_sub(phase as usize).div_ceil(gap),
                    outputs: (end - first).div_ceil(gap),
                    first: [steps[0].wrapping_mul(phase), steps[1] * first as isize],
                    steps: steps.map(|step| step.wrapping_mul(signed_gap)),
                }
            },
        )
    }

    /// Computes the strip's outputs on this track.
    ///
    /// # Safety
    /// The track was cut from the rows of the strip's images, for a window of `TAPS` rows at `STRIDE`.
    #[inline(always)]
    pub unsafe fn slide<S: Simd, const TAPS: usize, const STRIDE: usize, const WIDTH: usize>(
        &self,
        strip: &impl SlidingStrip<S, TAPS, WIDTH>,
        SquareWeights { bias, taps: window }: SquareWeights<S, TAPS>,
    ) {
        debug_assert!(self.outputs > 0);
        let depth = TAPS.div_ceil(STRIDE);
        let mut sums = [[bias; WIDTH]; TAPS];
        let (mut row, mut to) = (self.start, self.first[1]);
        let mut from = self.first[0].wrapping_add(row.wrapping_mul(self.steps[0]));
        for step in 1..self.outputs + depth {
            for phase in 0..STRIDE {
                if (row as usize) < self.inputs {
                    // SAFETY: a row of the input.
                    let inputs = unsafe { strip.read(bias.simd, from) };
                    for column in 0..WIDTH {
                        for tap in 0..TAPS {
                            for age in 0..(TAPS - phase).div_ceil(STRIDE) {
                                let (sum, weight) =
                                    (&mut sums[age][column], window[STRIDE * age + phase][tap]);
                                *sum = inputs[column][tap].mul_add(weight, *sum);
                            }
                        }
                    }
                }
                (row, from) = (row + 1, from.wrapping_add(self.steps[0]));
            }
            if step >= depth {
                // SAFETY: one of the track's outputs.
                unsafe { strip.write(to, sums[depth - 1]) };
                to = to.wrapping_add(self.steps[1]);
            }
            for age in (1..depth).rev() {
                sums[age] = sums[age - 1];
            }
            sums[0] = [bias; WIDTH];
        }
    }

    /// [`Self::slide`] for targets with `costly_copies`. The sums stay where they are, as a ring in which each
    /// row is the newest in turn. Sharing the loop would add copies on the other targets.
    ///
    /// # Safety
    /// That of [`Self::slide`].
    #[inline(always)]
    pub unsafe fn slide_in_place<S: Simd, const TAPS: usize, const STRIDE: usize, const WIDTH: usize>(
        &self,
        strip: &impl SlidingStrip<S, TAPS, WIDTH>,
        weights: impl SlidingWeights<S>,
    ) {
        debug_assert!(self.outputs > 0);
        let (depth, bias) = (TAPS.div_ceil(STRIDE), weights.bias());
        let mut sums = [[bias; WIDTH]; TAPS];
        let (mut row, mut to) = (self.start, self.first[1]);
        let mut from = self.first[0].wrapping_add(row.wrapping_mul(self.steps[0]));
        let mut advance = std::convert::identity(
            #[inline(always)]
            |sums: &mut [[F32s<S>; WIDTH]; TAPS], step: usize, newest: usize| {
                count_to::<STRIDE>(
                    #[inline(always)]
                    |phase| {
                        if (row as usize) < self.inputs {
                            // SAFETY: a row of the input.
                            let inputs = unsafe { strip.read(bias.simd, from) };
                            for column in 0..WIDTH {
                                count_to::<TAPS>(
                                    #[inline(always)]
                                    |tap| {
                                        for age in 0..(TAPS - phase).div_ceil(STRIDE) {
                                            let sum = &mut sums[(newest + age) % depth][column];
                                            let weight = weights.tap(STRIDE * age + phase, tap);
                                            *sum = inputs[column][tap].mul_add(weight, *sum).pinned();
                                        }
                                    },
                                );
                            }
                        }
                        (row, from) = (row + 1, from.wrapping_add(self.steps[0]));
                    },
                );
                if step >= depth {
                    // SAFETY: one of the track's outputs.
                    unsafe { strip.write(to, sums[(newest + depth - 1) % depth]) };
                    to = to.wrapping_add(self.steps[1]);
                }
            },
        );
        let mut step = 1;
        loop {
            unrolled!(TURN < 8, {
                if const { TURN < TAPS.div_ceil(STRIDE) } {
                    advance(&mut sums, step, depth - TURN);
                    step += 1;
                    if step == self.outputs + depth {
                        return;
                    }
                    for sum in &mut sums[depth - TURN - 1] {
                        *sum = weights.bias();
                    }
                }
            });
        }
    }
}

/// Calls `visit` with each number below `N`, which is at most 8. The compiler does not unroll a loop that holds
/// many [pinned](F32s::pinned) vectors.
#[inline(always)]
fn count_to<const N: usize>(mut visit: impl FnMut(usize)) {
    unrolled!(INDEX < 8, {
        if const { INDEX < N } {
            visit(INDEX);
        }
    });
}
