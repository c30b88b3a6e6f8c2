//! Pooling 3x3 and 5x5 windows at stride 1 on interleaved pixels, in registers.
//!
//! A strip is a few output rows of one vector of channels, and slides along them. Each column of
//! inputs is loaded and folded once, and then joins every window that holds it. Sums go in the order
//! of [`direct`](super::direct), which serves the sweeps that a strip does not [fit].

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::Job;
use crate::base::{Clamp, Float, Window, even_part, with_float};
use crate::reduce::Reduction;
use crate::simd::{Capable, F32s, Kernel, Mask, Target, Vector, opaque, prefetch};
use crate::sliding::channelwise::Sweep;

/// The output rows of a strip, where the registers allow.
pub(super) const STRIP_ROWS: usize = 4;
/// The most columns that a strip passes before the next channels take their turn.
const BAND: usize = 40;
/// The input rows of the tallest strip.
const MOST_INPUTS: usize = STRIP_ROWS + 4;

/// Whether there is a kernel for `window`.
pub(super) fn suit(Window { y, x }: Window) -> bool {
    y.size == x.size && matches!(x.size, 3 | 5) && [y.stride, y.dilation, x.stride, x.dilation] == [1; 4]
}

/// Whether strips can compute `sweep`. Only their outer rows may be padding.
pub(super) fn fit(target: Target, sweep: &Sweep<'_>) -> bool {
    let (y, rows) = (sweep.across.axis, sweep.across.outputs);
    let narrow_padding =
        y.position(0, y.size / 2) >= 0 && y.position(rows - 1, y.size / 2) < sweep.across.inputs as isize;
    suit(sweep.window()) && sweep.is_plain(target) && rows >= STRIP_ROWS && narrow_padding
}

/// Computes the first `rows`, and returns whether the results stand. They do not if `R` may have
/// dropped a NaN.
///
/// # Safety
/// Strips [`fit`] the job's sweep. `rows` is at least [`STRIP_ROWS`], and at most the sweep's.
pub(super) unsafe fn run<R: Reduction>(target: Target, job: Job<'_>, rows: usize) -> bool {
    with_float!(job.sweep.input_type, T => match job.sweep.along.axis.size {
        3 => Squares::<R, T, 3> { job, rows, types: PhantomData }.dispatch(target),
        _ => Squares::<R, T, 5> { job, rows, types: PhantomData }.dispatch(target),
    })
}

struct Squares<'a, R, T, const TAPS: usize> {
    job: Job<'a>,
    rows: usize,
    types: PhantomData<(R, T)>,
}

impl<R: Reduction, T: Float, const TAPS: usize> WithSimd for Squares<'_, R, T, TAPS> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        assert!(!S::IS_SCALAR);
        if const { TAPS == 3 || S::CAPABILITIES.registers >= 32 } {
            self.pool::<S, STRIP_ROWS>(simd)
        } else {
            self.pool::<S, 2>(simd)
        }
    }
}

impl<R: Reduction, T: Float, const TAPS: usize> Squares<'_, R, T, TAPS> {
    #[inline(always)]
    fn pool<S: Simd, const ROWS: usize>(&self, simd: S) -> bool {
        let (sweep, along) = (self.job.sweep, self.job.sweep.along);
        let (band, interior) =
            (even_part(along.outputs, BAND, 1), along.axis.interior(along.outputs, along.inputs));
        let last_channel = sweep.problem(sweep.problems - 1).input;
        for top in (0..self.rows).step_by(ROWS) {
            // The last strip may overlap the one before, and likewise the last vector of channels.
            let (top, mut scales) = (top.min(self.rows - ROWS), [[0.0; ROWS]; TAPS]);
            if R::AVERAGES {
                fill_scales(scales.as_flattened_mut(), &self.job, top..top + ROWS);
            }
            let mut strip = Strip::<S, R, T, TAPS, ROWS>::new(simd, &self.job, top);
            for left in (0..along.outputs).step_by(band) {
                let columns = left..along.outputs.min(left + band);
                for problem in 0..sweep.problems {
                    let channel = last_channel.min((problem * S::F32_LANES) as isize);
                    // SAFETY: the promise of `run`.
                    unsafe { strip.slide(&self.job, channel, &columns, &interior, &scales) };
                }
            }
            if !strip.numbers.all() {
                return false;
            }
        }
        true
    }
}

struct Strip<S: Simd, R, T, const TAPS: usize, const ROWS: usize> {
    /// Its rows of inputs. Padding repeats the nearest row, which leaves a maximum as it is.
    inputs: [*const T; MOST_INPUTS],
    /// For a sum, all lanes of the rows that are no padding.
    present: [<F32s<S> as Vector>::Mask; MOST_INPUTS],
    outputs: [*mut T; ROWS],
    clamp: Option<Clamp>,
    /// For each output row, the last column, the last two folded together, and so on.
    open: [[F32s<S>; ROWS]; TAPS],
    /// The lanes that have met no NaN, if `R` could drop one.
    numbers: <F32s<S> as Vector>::Mask,
    reduction: PhantomData<R>,
}

impl<S: Simd, R: Reduction, T: Float, const TAPS: usize, const ROWS: usize> Strip<S, R, T, TAPS, ROWS> {
    const INPUTS: usize = ROWS + TAPS - 1;

    /// For the output rows from `top` on.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]
    fn new(simd: S, job: &Job<'_>, top: usize) -> Self {
        let (sweep, across, zero) = (job.sweep, job.sweep.across, F32s::zero(simd));
        let (mut inputs, mut present) =
            ([sweep.input.cast::<T>(); MOST_INPUTS], [zero.equal(0.0); MOST_INPUTS]);
        for row in 0..Self::INPUTS {
            let position = across.axis.position(top, row);
            let nearest = position.min(across.inputs as isize - 1).max(0);
            inputs[row] = inputs[row].wrapping_offset(nearest.wrapping_mul(across.steps.input));
            present[row] = zero.equal((position - nearest) as f32);
        }
        let mut outputs = [sweep.output.cast::<T>(); ROWS];
        for row in 0..ROWS {
            outputs[row] = outputs[row].wrapping_offset((top + row) as isize * across.steps.output);
        }
        let (clamp, open) = ((sweep.clamp != Clamp::NONE).then_some(sweep.clamp), [[zero; ROWS]; TAPS]);
        Self { inputs, present, outputs, clamp, open, numbers: zero.equal(0.0), reduction: PhantomData }
    }

    /// Computes `columns` of the output. The windows of `interior` hold no column of padding.
    ///
    /// # Safety
    /// The strip was made for `job`, which has the columns and a vector from `channel` on.
    #[inline(always)]
    unsafe fn slide(
        &mut self,
        job: &Job<'_>,
        channel: isize,
        columns: &Range<usize>,
        interior: &Range<usize>,
        scales: &[[f32; ROWS]; TAPS],
    ) {
        let (along, steps) = (job.sweep.along, job.sweep.along.steps);
        let (first, end) = (columns.start as isize, columns.end as isize);
        let plain = first.max(interior.start as isize)..end.min(interior.end as isize);
        // Each step takes in the last column of output `index`. The first few only fill a window.
        let mut index = opaque(first + 1 - TAPS as isize);
        while index < end {
            let column = along.axis.start + index + TAPS as isize - 1;
            let mut from = column.wrapping_mul(steps.input).wrapping_add(channel);
            let mut to = index.wrapping_mul(steps.output).wrapping_add(channel);
            // SAFETY: only columns of the input are read, and only `columns` are written.
            unsafe {
                if plain.contains(&index) {
                    let scales = scales[TAPS - 1];
                    while index < plain.end {
                        // Stores retire in order, so one that misses the cache holds up the rest.
                        let later = opaque(to.wrapping_add(steps.output.wrapping_mul(2)));
                        for row in self.outputs {
                            prefetch(row.wrapping_offset(later));
                        }
                        let folded = self.fold_column(from);
                        self.push(folded);
                        self.write(to, &scales);
                        (from, to) =
                            (opaque(from.wrapping_add(steps.input)), opaque(to.wrapping_add(steps.output)));
                        index += 1;
                    }
                    continue;
                }
                let padding = [F32s::splat(self.open[0][0].simd, R::IDENTITY); ROWS];
                let folded = if (column as usize) < along.inputs { self.fold_column(from) } else { padding };
                self.push(folded);
                if index >= first {
                    let count = if R::AVERAGES { job.along.of(index as usize).min(TAPS) } else { TAPS };
                    self.write(to, &scales[count - 1]);
                }
            }
            index = opaque(index + 1);
        }
    }

    /// # Safety
    /// Each row of inputs has a vector at `offset`.
    #[inline(always)]
    unsafe fn fold_column(&mut self, offset: isize) -> [F32s<S>; ROWS] {
        let zero = F32s::zero(self.open[0][0].simd);
        let mut inputs = [zero; MOST_INPUTS];
        for (row, input) in inputs[..Self::INPUTS].iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *input = unsafe { F32s::read(zero.simd, self.inputs[row].wrapping_offset(offset)) };
            if R::AVERAGES && (row < TAPS / 2 || row >= Self::INPUTS - TAPS / 2) {
                *input = F32s::select(self.present[row], *input, zero);
            }
        }
        if R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN {
            for row in 0..Self::INPUTS / 2 {
                self.numbers = self.numbers.and(inputs[2 * row].are_numbers(inputs[2 * row + 1]));
            }
        }
        let mut folded = [zero; ROWS];
        for (row, folded) in folded.iter_mut().enumerate() {
            // A maximum may take its taps in any order, so two neighbours start with those they share.
            let turn = usize::from(!R::AVERAGES && row % 2 == 0);
            *folded = inputs[row + turn];
            for tap in 1..TAPS {
                *folded = R::combine(*folded, inputs[row + (tap + turn) % TAPS]);
            }
        }
        folded
    }

    #[inline(always)]
    fn push(&mut self, column: [F32s<S>; ROWS]) {
        for age in (1..TAPS).rev() {
            for (row, &value) in column.iter().enumerate() {
                self.open[age][row] = R::combine(self.open[age - 1][row], value);
            }
        }
        self.open[0] = column;
    }

    /// Scales, clamps and stores the windows that the last column completed.
    ///
    /// # Safety
    /// Each row of outputs has a vector at `offset`.
    #[inline(always)]
    unsafe fn write(&self, offset: isize, scales: &[f32; ROWS]) {
        let mut results = self.open[TAPS - 1];
        if R::AVERAGES {
            for (result, &scale) in results.iter_mut().zip(scales) {
                *result = *result * scale;
            }
        }
        if let Some(clamp) = self.clamp {
            for result in &mut results {
                *result = result.clamp(clamp.min, clamp.max);
            }
        }
        for (result, row) in results.into_iter().zip(self.outputs) {
            // SAFETY: the caller's promise.
            unsafe { result.write(row.wrapping_offset(offset)) };
        }
    }
}

/// Writes the multipliers in `rows` of windows that count one column, then two, and so on.
#[inline(never)]
fn fill_scales(scales: &mut [f32], job: &Job<'_>, rows: Range<usize>) {
    for (columns, scales) in (1..).zip(scales.chunks_exact_mut(rows.len())) {
        for (scale, row) in scales.iter_mut().zip(rows.clone()) {
            *scale = 1.0 / (job.across.of(row) * columns) as f32;
        }
    }
}
