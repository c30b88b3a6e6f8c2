//! Pooling small square windows on interleaved pixels, in registers.
//!
//! A strip is a few output rows of one vector of channels, and slides along them. Each column of
//! inputs is loaded and folded once, and then joins every window that holds it. Sums go in the order
//! of [`direct`](super::direct), which serves the sweeps that a strip does not [fit].

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::Job;
use super::reduction::Reduction;
use crate::channelwise::Sweep;
use crate::conv::even_part;
use crate::element::with_element;
use crate::simd::{F32s, Kernel, Mask, Vector};
use crate::{Arrangement, Clamp, Element, Target, Window};

/// The columns that a strip passes before the next channels take their turn. Overlapping windows
/// want a long slide. Strided ones wait for memory, which is faster the closer it is read in order.
const fn band(stride: usize) -> usize {
    if stride == 1 { 40 } else { 4 }
}

/// Whether there is a kernel for `window`.
pub(super) fn suit(Window { y, x }: Window) -> bool {
    let square = (y.size, y.stride, y.dilation) == (x.size, x.stride, x.dilation);
    square && matches!((x.size, x.stride, x.dilation), (3 | 5, 1, 1) | (2 | 3, 2, 1))
}

/// Whether strips can compute `sweep`. Only their outer rows may be padding.
pub(super) fn fit(target: Target, sweep: &Sweep<'_>) -> bool {
    let (y, rows) = (sweep.across.axis, sweep.across.outputs);
    let narrow_padding = y.position(0, y.size / 2) >= 0
        && y.position(rows - 1, (y.size - 1) / 2) < sweep.across.inputs as isize;
    suit(Window { y, x: sweep.along.axis })
        && sweep.arrangement == Arrangement::Interleaved
        && sweep.input_type == sweep.output_type
        && target != Target::Scalar
        && sweep.width == target.lanes()
        && rows >= 2
        && narrow_padding
}

/// Returns whether the results stand. They do not if `R` may have dropped a NaN.
///
/// # Safety
/// Strips [`fit`] the job's sweep.
pub(super) unsafe fn run<R: Reduction>(target: Target, job: Job<'_>) -> bool {
    let axis = job.sweep.along.axis;
    with_element!(job.sweep.input_type, T => match (axis.size, axis.stride) {
        (3, 1) => Squares::<R, T, 3, 1>(job, PhantomData).dispatch(target),
        (_, 1) => Squares::<R, T, 5, 1>(job, PhantomData).dispatch(target),
        (2, _) => Squares::<R, T, 2, 2>(job, PhantomData).dispatch(target),
        (_, _) => Squares::<R, T, 3, 2>(job, PhantomData).dispatch(target),
    })
}

struct Squares<'a, R, T, const TAPS: usize, const STRIDE: usize>(Job<'a>, PhantomData<(R, T)>);

impl<R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize> WithSimd
    for Squares<'_, R, T, TAPS, STRIDE>
{
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        assert!(!S::IS_SCALAR);
        let (rows, mut top, mut stands) = (self.0.sweep.across.outputs, 0, true);
        while stands && top < rows {
            // The last strip may overlap the one before.
            if const { STRIDE == 1 && (TAPS == 3 || S::REGISTER_COUNT >= 32) } && rows >= 4 && rows - top > 2
            {
                stands = self.pool_rows::<S, 4>(simd, top.min(rows - 4));
                top += 4;
            } else {
                stands = self.pool_rows::<S, 2>(simd, top.min(rows - 2));
                top += 2;
            }
        }
        stands
    }
}

impl<R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize> Squares<'_, R, T, TAPS, STRIDE> {
    /// Computes `ROWS` of the sweep's output rows from `top` on.
    #[inline(always)]
    fn pool_rows<S: Simd, const ROWS: usize>(&self, simd: S, top: usize) -> bool {
        let (job, sweep) = (&self.0, self.0.sweep);
        let (along, across, first_row) = (sweep.along, sweep.across, sweep.across.axis.position(top, 0));
        let mut scales = [[0.0; ROWS]; TAPS];
        if R::AVERAGES {
            for row in 0..ROWS {
                let rows = job.across.of(top + row);
                for (columns, scales) in (1..).zip(&mut scales) {
                    scales[row] = 1.0 / (rows * columns) as f32;
                }
            }
        }
        let mut strip = Strip::<S, R, T, TAPS, STRIDE, ROWS> {
            rows: (-first_row).max(0) as usize..(across.inputs as isize - first_row) as usize,
            row_step: across.steps.input,
            open: [[F32s::zero(simd); ROWS]; TAPS],
            numbers: F32s::zero(simd).equal(0.0),
            types: PhantomData,
        };
        let input = sweep.input.cast::<T>().wrapping_offset(first_row.wrapping_mul(across.steps.input));
        let output = sweep.output.cast::<T>().wrapping_offset(top as isize * across.steps.output);
        let (band, clamp) = (even_part(along.outputs, band(STRIDE), 1), sweep.clamp);
        let (clamps, full) = (clamp != Clamp::NONE, job.full);
        let last_channel = sweep.problem(sweep.problems - 1).input;

        let mut left = 0;
        while left < along.outputs {
            let (outputs, first_column) =
                (left..along.outputs.min(left + band), along.axis.position(left, 0));
            for problem in 0..sweep.problems {
                let channel = last_channel.min((problem * S::F32_LANES) as isize);
                let mut column = first_column;
                let mut from =
                    input.wrapping_offset(column.wrapping_mul(along.steps.input).wrapping_add(channel));
                let mut to = output.wrapping_offset(left as isize * along.steps.output + channel);
                let mut advance = std::convert::identity(
                    #[inline(always)]
                    |columns: usize| {
                        for _ in 0..columns {
                            // SAFETY: the promise of `run`, for a column of the input.
                            unsafe { strip.push(((column as usize) < along.inputs).then_some(from)) };
                            (column, from) = (column + 1, from.wrapping_offset(along.steps.input));
                        }
                        strip.open[TAPS - 1]
                    },
                );
                advance(TAPS - STRIDE);
                for index in outputs.clone() {
                    let mut results = advance(STRIDE);
                    if R::AVERAGES {
                        let is_full = index.wrapping_sub(full[0]) < full[1];
                        let scales = &scales[if is_full { TAPS } else { job.along.of(index).min(TAPS) } - 1];
                        for (result, &scale) in results.iter_mut().zip(scales) {
                            *result = *result * scale;
                        }
                    }
                    if clamps {
                        for result in &mut results {
                            *result = result.clamp(clamp.min, clamp.max);
                        }
                    }
                    for (row, result) in (0..).zip(results) {
                        // SAFETY: one of the sweep's outputs.
                        unsafe { result.write(to.offset(row * across.steps.output)) };
                    }
                    to = to.wrapping_offset(along.steps.output);
                }
            }
            left += band;
        }
        strip.numbers.all()
    }
}

struct Strip<S: Simd, R, T, const TAPS: usize, const STRIDE: usize, const ROWS: usize> {
    /// Those of its rows of inputs that are no padding.
    rows: Range<usize>,
    row_step: isize,
    /// For each output row, the last column, the last two folded together, and so on.
    open: [[F32s<S>; ROWS]; TAPS],
    /// The lanes that have met no NaN, if `R` could drop one.
    numbers: <F32s<S> as Vector>::Mask,
    types: PhantomData<(R, T)>,
}

impl<S: Simd, R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize, const ROWS: usize>
    Strip<S, R, T, TAPS, STRIDE, ROWS>
{
    const INPUTS: usize = (ROWS - 1) * STRIDE + TAPS;

    /// Moves on by a column of the input, or else by one of padding.
    ///
    /// # Safety
    /// `self.rows` are readable below `top`, and only the outer `TAPS / 2` are not among them.
    #[inline(always)]
    unsafe fn push(&mut self, top: Option<*const T>) {
        let column = match top {
            // SAFETY: the caller's promise.
            Some(top) => unsafe { self.fold_column(top) },
            None => [F32s::splat(self.open[0][0].simd, R::IDENTITY); ROWS],
        };
        for age in (1..TAPS).rev() {
            for (row, &value) in column.iter().enumerate() {
                self.open[age][row] = R::combine(self.open[age - 1][row], value);
            }
        }
        self.open[0] = column;
    }

    /// # Safety
    /// That of [`Self::push`].
    #[inline(always)]
    unsafe fn fold_column(&mut self, top: *const T) -> [F32s<S>; ROWS] {
        let simd = self.open[0][0].simd;
        let mut inputs = [F32s::splat(simd, R::IDENTITY); 8];
        for (row, input) in inputs[..Self::INPUTS].iter_mut().enumerate() {
            let below_top = row >= TAPS / 2 || row >= self.rows.start;
            if below_top && (row < Self::INPUTS - TAPS / 2 || row < self.rows.end) {
                // SAFETY: the caller's promise.
                *input = unsafe {
                    F32s::read(simd, top.wrapping_offset(self.row_step.wrapping_mul(row as isize)))
                };
            }
        }
        if R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN {
            for row in 0..Self::INPUTS.div_ceil(2) {
                self.numbers = self.numbers.and(inputs[row].are_numbers(inputs[Self::INPUTS - 1 - row]));
            }
        }
        let mut folded = [inputs[0]; ROWS];
        for (row, folded) in folded.iter_mut().enumerate() {
            // A maximum may take its taps in any order, so two neighbours start with those they share.
            let turn = usize::from(!R::AVERAGES && STRIDE == 1 && row % 2 == 0);
            *folded = inputs[row * STRIDE + turn];
            for tap in 1..TAPS {
                *folded = R::combine(*folded, inputs[row * STRIDE + (tap + turn) % TAPS]);
            }
        }
        folded
    }
}
