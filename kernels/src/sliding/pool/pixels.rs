//! Pooling the smallest windows on interleaved pixels, one output pixel at a time.
//!
//! Each tap is an address, and padding is the address of a neutral pixel. The loop over channels
//! thus tests nothing and reads memory in order, which is all that a strided window waits for.
//! Sums go in the order of [`direct`](super::direct), which serves the sweeps that do not [fit].

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::Job;
use crate::base::{Clamp, Float, Scratch, Window, with_float};
use crate::reduce::Reduction;
use crate::simd::{F32s, Kernel, Mask, Target, Vector, opaque};
use crate::sliding::channelwise::Sweep;
use crate::sliding::neutral::neutral_pixel;

const MOST_TAPS: usize = 9;

/// Whether there is a kernel for `window`.
pub(super) fn suit(Window { y, x }: Window) -> bool {
    matches!((y.size, x.size), (1, 2 | 3) | (2, 2) | (3, 3))
}

/// Whether this kernel can compute `sweep`.
pub(super) fn fit(target: Target, sweep: &Sweep<'_>) -> bool {
    suit(sweep.window()) && sweep.is_plain(target)
}

/// Computes `rows` of the output. `scratch` has room for a pixel of f32.
///
/// # Safety
/// The job's sweep [`fit`]s, and has those rows.
pub(super) unsafe fn run<R: Reduction>(
    target: Target,
    job: Job<'_>,
    rows: Range<usize>,
    mut scratch: Scratch<'_>,
) {
    let (sweep @ Sweep { along, across, .. }, Window { y, x }) = (job.sweep, job.sweep.window());
    let (channels, size) = (sweep.problems * sweep.width - sweep.overlap, sweep.input_type.size() as isize);
    let padding = neutral_pixel(&mut scratch, sweep.input_type, channels, R::IDENTITY);
    let interior = x.interior(along.outputs, along.inputs);
    let step = along.steps.input.wrapping_mul(x.stride as isize);

    for row in rows {
        let (lines, mut column) = (y.taps(row, across.inputs), 0);
        while column < along.outputs {
            let place = row as isize * across.steps.output + column as isize * along.steps.output;
            let mut stretch = Stretch {
                taps: [padding; MOST_TAPS],
                steps: [0; MOST_TAPS],
                output: sweep.output.wrapping_offset(place * size),
                output_step: along.steps.output,
                len: if interior.contains(&column) { interior.end - column } else { 1 },
                channels,
                scale: if R::AVERAGES {
                    1.0 / (job.across.of(row) * job.along.of(column)) as f32
                } else {
                    1.0
                },
                clamp: sweep.clamp,
            };
            for right in x.taps(column, along.inputs) {
                for down in lines.clone() {
                    let place = y.position(row, down) * across.steps.input
                        + x.position(column, right) * along.steps.input;
                    let tap = right * y.size + down;
                    (stretch.taps[tap], stretch.steps[tap]) =
                        (sweep.input.wrapping_offset(place * size), step);
                }
            }
            with_float!(sweep.input_type, T => match (y.size, x.size) {
                (1, 2) => Pixels::<R, T, 1, 2>(&stretch, PhantomData).dispatch(target),
                (1, _) => Pixels::<R, T, 1, 3>(&stretch, PhantomData).dispatch(target),
                (2, _) => Pixels::<R, T, 2, 4>(&stretch, PhantomData).dispatch(target),
                (_, _) => Pixels::<R, T, 3, 9>(&stretch, PhantomData).dispatch(target),
            });
            column += stretch.len;
        }
    }
}

/// Adjacent outputs whose windows have padding in the same places.
struct Stretch {
    /// The first window, column by column.
    taps: [*const u8; MOST_TAPS],
    /// How far each tap moves from one output to the next, in elements.
    steps: [isize; MOST_TAPS],
    output: *mut u8,
    output_step: isize,
    len: usize,
    /// At least a vector.
    channels: usize,
    scale: f32,
    clamp: Clamp,
}

struct Pixels<'a, R, T, const HEIGHT: usize, const TAPS: usize>(&'a Stretch, PhantomData<(R, T)>);

impl<R: Reduction, T: Float, const HEIGHT: usize, const TAPS: usize> WithSimd
    for Pixels<'_, R, T, HEIGHT, TAPS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let Stretch { mut taps, ref steps, output, output_step, len, channels, scale, clamp } = *self.0;
        let (mut output, last) = (output.cast::<T>(), (channels - S::F32_LANES) as isize);
        // Smaller windows wait for memory, so a needless clamp costs them nothing.
        let clamps = TAPS < MOST_TAPS || clamp != Clamp::NONE;
        for _ in 0..len {
            let mut channel = 0;
            loop {
                let mut values = [F32s::zero(simd); TAPS];
                for (value, tap) in values.iter_mut().zip(taps) {
                    // SAFETY: the promise of `run`. Each tap is a pixel of the input or of padding.
                    *value = unsafe { F32s::read(simd, tap.cast::<T>().offset(channel)) };
                }
                let mut result = if R::AVERAGES { Self::fold(values) * scale } else { Self::fold(values) };
                if clamps {
                    result = result.clamp(clamp.min, clamp.max);
                }
                // SAFETY: one of the sweep's outputs.
                unsafe { result.write(output.offset(channel)) };
                if channel == last {
                    break;
                }
                // The last vector may overlap the one before.
                channel = opaque(last.min(channel + S::F32_LANES as isize));
            }
            for (tap, &step) in taps[..TAPS].iter_mut().zip(steps) {
                *tap = tap.cast::<T>().wrapping_offset(step).cast();
            }
            output = output.wrapping_offset(output_step);
        }
    }
}

impl<R: Reduction, T, const HEIGHT: usize, const TAPS: usize> Pixels<'_, R, T, HEIGHT, TAPS> {
    /// Keeps NaN, whatever `R` does.
    #[inline(always)]
    fn fold<S: Simd>(values: [F32s<S>; TAPS]) -> F32s<S> {
        let mut total = values[0];
        for (index, column) in values.as_chunks::<HEIGHT>().0.iter().enumerate() {
            let mut folded = column[0];
            for &value in &column[1..] {
                folded = R::combine(folded, value);
            }
            total = if index == 0 { folded } else { R::combine(total, folded) };
        }
        if R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN {
            // The last tap needs no look, since only a NaN in a total is dropped.
            let mut numbers = values[0].are_numbers(values[1]);
            for pair in 1..TAPS / 2 {
                numbers = numbers.and(values[2 * pair].are_numbers(values[2 * pair + 1]));
            }
            total = F32s::select(numbers, total, F32s::splat(total.simd, f32::NAN));
        }
        total
    }
}
