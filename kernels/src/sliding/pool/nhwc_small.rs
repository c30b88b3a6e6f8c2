//! Pooling the smallest windows on interleaved pixels, one output pixel at a time.
//!
//! Each tap is an address, and padding is the address of a neutral pixel. The loop over channels
//! thus tests nothing and reads memory in order, which is all that a strided window waits for.
//! Sums go in the order of [`any_window`](super::any_window), which serves the sweeps that do not
//! [fit](fits).
//!
//! With a few channels, a vector that is read at a tap also holds that tap of the next windows. They are
//! then pooled together, and their lanes are picked out of the result.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::PoolSweep;
use crate::base::{Clamp, Float, MAX_LANES, Scratch, Window, with_float};
use crate::reduce::Reduction;
use crate::simd::{Capabilities, Capable, F32s, Kernel, Mask, Target, Vector, Vouched, counting, opaque};
use crate::sliding::channelwise::{BlockShape, Sweep};
use crate::sliding::neutral::neutral_pixel;

const MOST_TAPS: usize = 9;

/// Whether there is a kernel for `window`.
pub(super) fn suits(Window { y, x }: Window) -> bool {
    matches!((y.size, x.size), (1, 2 | 3) | (2, 2) | (3, 3))
}

/// Whether this kernel can compute a block.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let fills = shape.output[2] >= target.lanes() || masks(target.capabilities(), shape.window.taps());
    !target.is_scalar() && suits(shape.window) && fills
}

/// Whether the kernel also takes fewer channels than a vector has lanes. Strips do that for 3x3.
const fn masks(capabilities: Capabilities, taps: usize) -> bool {
    capabilities.cheap_masks && taps < MOST_TAPS
}

/// Computes `rows` of the output. `scratch` has room for a pixel of f32, and for a vector.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`.
/// - It is interleaved, has one type, [`fits`], and has those rows.
pub(super) unsafe fn run<R: Reduction>(
    target: Target,
    pool: PoolSweep<'_>,
    rows: Range<usize>,
    mut scratch: Scratch<'_>,
) {
    let (sweep @ Sweep { along, across, .. }, Window { y, x }) = (pool.sweep, pool.sweep.shape().window);
    debug_assert!(sweep.is_interleaved(sweep.input_type) && fits(target, &sweep.shape()));
    debug_assert!(rows.end <= across.outputs);
    let (channels, size) = (sweep.channels(), sweep.input_type.size() as isize);
    let padding = neutral_pixel(&mut scratch, sweep.input_type, channels.max(MAX_LANES), R::IDENTITY);
    // Padding that was staged with the input lies within it, but does not count.
    let (within, [first, len]) = (x.interior(along.outputs, along.inputs), pool.full);
    let interior = within.start.max(first)..within.end.min(first + len);
    let step = along.steps.input.wrapping_mul(x.stride as isize);
    let is_dense = [along.steps.input, along.steps.output] == [channels as isize; 2];
    let (mut most_together, mut picks) = (1, counting(0, 1));
    if is_dense && channels < target.lanes() {
        most_together += (target.lanes() - channels) / step as usize;
        for (pixel, lanes) in picks.chunks_mut(channels).take(most_together).enumerate() {
            lanes.iter_mut().zip(pixel as u32 * step as u32..).for_each(|(lane, index)| *lane = index);
        }
    }

    for row in rows {
        let (lines, mut column) = (y.taps(row, across.inputs), 0);
        while column < along.outputs {
            let place = row as isize * across.steps.output + column as isize * along.steps.output;
            let pixels = if interior.contains(&column) { interior.end - column } else { 1 };
            let together = most_together.min(pixels);
            let mut stretch = PixelStretch {
                taps: [padding; MOST_TAPS],
                steps: [0; MOST_TAPS],
                output: sweep.output.wrapping_offset(place * size),
                output_step: along.steps.output * together as isize,
                len: if together == 1 { pixels } else { pixels / together },
                read: (together - 1) * step as usize + channels,
                written: together * channels,
                picks: &picks,
                scale: if R::AVERAGES {
                    1.0 / (pool.across.of(row) * pool.along.of(column)) as f32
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
                        (sweep.input.wrapping_offset(place * size), step.wrapping_mul(together as isize));
                }
            }
            // SAFETY: each tap stays on the input or on `padding` for the whole stretch, and each arm names
            // the sweep's type and window.
            with_float!(sweep.input_type, T => unsafe {
                match (y.size, x.size) {
                    (1, 2) => PoolNhwcSmall::<R, T, 1, 2>(&stretch, Vouched::new()).dispatch(target),
                    (1, _) => PoolNhwcSmall::<R, T, 1, 3>(&stretch, Vouched::new()).dispatch(target),
                    (2, _) => PoolNhwcSmall::<R, T, 2, 4>(&stretch, Vouched::new()).dispatch(target),
                    (_, _) => PoolNhwcSmall::<R, T, 3, 9>(&stretch, Vouched::new()).dispatch(target),
                }
            });
            column += stretch.len * together;
        }
    }
}

/// Adjacent outputs whose windows have padding in the same places.
#[derive(Clone, Copy)]
struct PixelStretch<'a> {
    /// The first window, column by column.
    taps: [*const u8; MOST_TAPS],
    /// How far each tap moves from one step to the next, in elements.
    steps: [isize; MOST_TAPS],
    output: *mut u8,
    output_step: isize,
    len: usize,
    /// The elements that a step reads at each tap, and those that it writes. Both are a pixel of at least a
    /// vector, unless the kernel [`masks`].
    read: usize,
    written: usize,
    /// The lanes that hold the outputs of a step, if those are less than a vector.
    picks: &'a [u32; MAX_LANES],
    scale: f32,
    clamp: Clamp,
}

/// The stretch's first `TAPS` taps are readable and its outputs writable, as pixels of `T`.
struct PoolNhwcSmall<'a, R, T, const HEIGHT: usize, const TAPS: usize>(&'a PixelStretch<'a>, Vouched<(R, T)>);

impl<R: Reduction, T: Float, const HEIGHT: usize, const TAPS: usize> WithSimd
    for PoolNhwcSmall<'_, R, T, HEIGHT, TAPS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        let PixelStretch { mut taps, ref steps, output, output_step, len, read, written, picks, .. } =
            *self.0;
        let (stretch, mut output, mut values) = (*self.0, output.cast::<T>(), [F32s::zero(simd); TAPS]);
        if const { masks(S::CAPABILITIES, TAPS) } && written < S::F32_LANES {
            for _ in 0..len {
                for (value, tap) in values.iter_mut().zip(taps) {
                    // SAFETY: each tap has that many elements of the input or of padding.
                    *value = unsafe { F32s::read_narrow(simd, tap.cast::<T>(), read) };
                }
                // SAFETY: some of the sweep's outputs.
                unsafe { Self::result(&stretch, values).pick(picks).write_narrow(output, written) };
                Self::advance(&mut taps, steps);
                output = output.wrapping_offset(output_step);
            }
            return;
        }
        let last = (read - S::F32_LANES) as isize;
        for _ in 0..len {
            let mut channel = 0;
            loop {
                for (value, tap) in values.iter_mut().zip(taps) {
                    // SAFETY: each tap is a pixel of the input or of padding, with a vector from
                    // `channel` on.
                    *value = unsafe { F32s::read(simd, tap.cast::<T>().offset(channel)) };
                }
                // SAFETY: one of the sweep's outputs.
                unsafe { Self::result(&stretch, values).write(output.offset(channel)) };
                if channel == last {
                    break;
                }
                // The last vector may overlap the one before.
                channel = opaque(last.min(channel + S::F32_LANES as isize));
            }
            Self::advance(&mut taps, steps);
            output = output.wrapping_offset(output_step);
        }
    }
}

impl<R: Reduction, T, const HEIGHT: usize, const TAPS: usize> PoolNhwcSmall<'_, R, T, HEIGHT, TAPS> {
    #[inline(always)]
    fn advance(taps: &mut [*const u8; MOST_TAPS], steps: &[isize; MOST_TAPS]) {
        for (tap, &step) in taps[..TAPS].iter_mut().zip(steps) {
            *tap = tap.cast::<T>().wrapping_offset(step).cast();
        }
    }

    #[inline(always)]
    fn result<S: Simd>(
        &PixelStretch { scale, clamp, .. }: &PixelStretch<'_>,
        values: [F32s<S>; TAPS],
    ) -> F32s<S> {
        let mut result = Self::fold(values);
        if const { R::AVERAGES } {
            result = result * scale;
        }
        // Smaller windows wait for memory, so a needless clamp costs them nothing.
        if TAPS < MOST_TAPS || clamp != Clamp::NONE { result.clamp(clamp.min, clamp.max) } else { result }
    }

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
        if const { R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN } {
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
