//! Pooling 3x3 and 5x5 windows at stride 1, and 3x3 at stride 2, on interleaved pixels, in registers.
//!
//! A strip is a few output rows of one vector of channels, and slides along them. Each column of
//! inputs is loaded and folded once, and then joins every window that holds it. Sums go in the order
//! of [`any_window`](super::any_window), which serves the sweeps that a strip does not [fit](fits).

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::PoolSweep;
use crate::base::tuning::sliding::POOL_STRIP_COLUMNS;
use crate::base::{Axis, Clamp, DType, Float, Window, even_part, with_float};
use crate::reduce::Reduction;
use crate::simd::{Capabilities, Capable, F32s, Kernel, Mask, Target, Vector, Vouched, opaque, prefetch};
use crate::sliding::channelwise::BlockShape;

/// The output rows of a strip, where the registers allow.
pub(super) const STRIP_ROWS: usize = 4;
/// The input rows of the tallest strip.
const MOST_INPUTS: usize = STRIP_ROWS + 4;

/// Whether there is a kernel for `window`.
pub(super) fn suits(Window { y, x }: Window) -> bool {
    let square = (y.size, y.stride) == (x.size, x.stride) && (y.dilation, x.dilation) == (1, 1);
    square && matches!((x.size, x.stride), (3 | 5, 1) | (3, 2))
}

/// Whether a strip takes any part of a vector. With a stride it waits for its loads, so masks are free.
const fn masks(capabilities: Capabilities, stride: usize) -> bool {
    capabilities.cheap_masks && stride > 1
}

/// Whether strips can compute a block. Only their outer rows may be padding.
pub(super) fn fits(target: Target, shape: &BlockShape) -> bool {
    let BlockShape { window: window @ Window { y, .. }, input: [inputs, _], output: [rows, _, channels] } =
        *shape;
    let narrow_padding = y.position(0, y.size / 2) >= 0 && y.position(rows - 1, y.size / 2) < inputs as isize;
    let fills = channels >= target.lanes() || masks(target.capabilities(), y.stride);
    !target.is_scalar() && suits(window) && fills && rows >= STRIP_ROWS && narrow_padding
}

/// Computes the first `rows`, and returns whether the results stand. They do not if `R` may have
/// dropped a NaN.
///
/// # Safety
/// - The sweep is [valid](crate::sliding::channelwise::Sweep#validity) on `target`.
/// - It is interleaved, [`fits`], and has one type, which for 5x5 and for a stride is `f32`.
/// - `rows` is at least [`STRIP_ROWS`], and at most the sweep's.
pub(super) unsafe fn run<R: Reduction>(target: Target, pool: PoolSweep<'_>, rows: usize) -> bool {
    let (sweep, Axis { size, stride, .. }) = (pool.sweep, pool.sweep.along.axis);
    debug_assert!(sweep.is_interleaved(if (size, stride) == (3, 1) { sweep.input_type } else { DType::F32 }));
    debug_assert!(fits(target, &sweep.shape()) && (STRIP_ROWS..=sweep.across.outputs).contains(&rows));
    // SAFETY: each arm names the sweep's type and window.
    unsafe {
        match (size, stride) {
            (3, 2) => {
                PoolNhwcSquare::<R, f32, 3, 2> { pool, rows, _vouched: Vouched::new() }.dispatch(target)
            }
            (3, _) => with_float!(sweep.input_type, T => {
                PoolNhwcSquare::<R, T, 3, 1> { pool, rows, _vouched: Vouched::new() }.dispatch(target)
            }),
            _ => PoolNhwcSquare::<R, f32, 5, 1> { pool, rows, _vouched: Vouched::new() }.dispatch(target),
        }
    }
}

/// A sweep of `T` whose window is `TAPS` square at `STRIDE`, under the conditions of [`run`].
struct PoolNhwcSquare<'a, R, T, const TAPS: usize, const STRIDE: usize> {
    pool: PoolSweep<'a>,
    rows: usize,
    _vouched: Vouched<(R, T)>,
}

impl<R: Reduction, T: Float, const TAPS: usize, const STRIDE: usize> WithSimd
    for PoolNhwcSquare<'_, R, T, TAPS, STRIDE>
{
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        // A tall strip of 5x5 averages spills its masks, unless they have registers of their own.
        if const {
            let Capabilities { registers, costly_copies, .. } = S::CAPABILITIES;
            STRIDE == 1 && (TAPS == 3 || registers >= 32 && !(R::AVERAGES && costly_copies))
        } {
            self.pool::<S, STRIP_ROWS>(simd)
        } else {
            self.pool::<S, 2>(simd)
        }
    }
}

impl<R: Reduction, T: Float, const TAPS: usize, const STRIDE: usize> PoolNhwcSquare<'_, R, T, TAPS, STRIDE> {
    #[inline(always)]
    fn pool<S: Simd, const ROWS: usize>(&self, simd: S) -> bool {
        const { assert!(ROWS <= STRIP_ROWS) };
        let (sweep, along) = (self.pool.sweep, self.pool.sweep.along);
        let (band, interior) = (
            even_part(along.outputs, POOL_STRIP_COLUMNS, 1),
            along.axis.interior(along.outputs, along.inputs),
        );
        for top in (0..self.rows).step_by(ROWS) {
            // The last strip may overlap the one before, and likewise the last vector of channels.
            let (top, mut scales) = (top.min(self.rows - ROWS), [[0.0; ROWS]; TAPS]);
            if const { R::AVERAGES } {
                fill_scales(scales.as_flattened_mut(), &self.pool, top..top + ROWS);
            }
            let mut strip = PoolStrip::<S, R, T, TAPS, STRIDE, ROWS>::new(simd, &self.pool, top);
            for left in (0..along.outputs).step_by(band) {
                let columns = left..along.outputs.min(left + band);
                for problem in 0..sweep.problems {
                    let channel = sweep.problem(problem).input;
                    // SAFETY: the strip's rows, the columns and the problem are the sweep's.
                    unsafe { strip.slide(&self.pool, channel, &columns, &interior, &scales) };
                }
            }
            if !strip.numbers.all() {
                return false;
            }
        }
        true
    }
}

struct PoolStrip<S: Simd, R, T, const TAPS: usize, const STRIDE: usize, const ROWS: usize> {
    /// Its rows of inputs. Padding repeats the nearest row, which leaves a maximum as it is.
    inputs: [*const T; MOST_INPUTS],
    /// For a sum, all lanes of the rows that are no padding.
    present: [<F32s<S> as Vector>::Mask; MOST_INPUTS],
    outputs: [*mut T; ROWS],
    /// The lanes that exist.
    width: usize,
    clamp: Option<Clamp>,
    /// For each output row, the last column, the last two folded together, and so on.
    open: [[F32s<S>; ROWS]; TAPS],
    /// The lanes that have met no NaN, if `R` could drop one.
    numbers: <F32s<S> as Vector>::Mask,
    reduction: PhantomData<R>,
}

impl<S: Simd, R: Reduction, T: Float, const TAPS: usize, const STRIDE: usize, const ROWS: usize>
    PoolStrip<S, R, T, TAPS, STRIDE, ROWS>
{
    const INPUTS: usize = (ROWS - 1) * STRIDE + TAPS;

    /// For the output rows from `top` on.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]
    fn new(simd: S, pool: &PoolSweep<'_>, top: usize) -> Self {
        let (sweep, across, zero) = (pool.sweep, pool.sweep.across, F32s::zero(simd));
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
        Self {
            inputs,
            present,
            outputs,
            width: sweep.width,
            clamp,
            open,
            numbers: zero.equal(0.0),
            reduction: PhantomData,
        }
    }

    /// Computes `columns` of the output. The windows of `interior` hold no column of padding.
    ///
    /// # Safety
    /// - The strip was made for rows of `pool`, which meets the conditions of [`run`].
    /// - That has the columns and a vector from `channel` on, and `interior` is its own.
    #[inline(always)]
    unsafe fn slide(
        &mut self,
        pool: &PoolSweep<'_>,
        channel: isize,
        columns: &Range<usize>,
        interior: &Range<usize>,
        scales: &[[f32; ROWS]; TAPS],
    ) {
        debug_assert!(columns.end <= pool.sweep.along.outputs);
        debug_assert!(channel as usize + self.width <= pool.sweep.channels());
        let (along, steps) = (pool.sweep.along, pool.sweep.along.steps);
        let (first, end) = (columns.start as isize, columns.end as isize);
        let plain = first.max(interior.start as isize)..end.min(interior.end as isize);
        // Each step takes in the last columns of output `index`. The first few only fill a window.
        let mut index = opaque(first + 1 - TAPS.div_ceil(STRIDE) as isize);
        while index < end {
            let column = along.axis.start + index * STRIDE as isize + (TAPS - STRIDE) as isize;
            let mut from = column.wrapping_mul(steps.input).wrapping_add(channel);
            let mut to = index.wrapping_mul(steps.output).wrapping_add(channel);
            // SAFETY: only columns of the input are read, and only `columns` are written.
            unsafe {
                if plain.contains(&index) {
                    let scales = scales[TAPS - 1];
                    while index < plain.end {
                        // Stores retire in order, so one that misses the cache holds up the rest. One that
                        // straddles two lines finds the first there already.
                        let later = opaque(
                            to.wrapping_add(steps.output.wrapping_mul(2))
                                .wrapping_add(S::F32_LANES as isize - 1),
                        );
                        for row in self.outputs {
                            prefetch(row.wrapping_offset(later));
                        }
                        if const { STRIDE == 2 } {
                            self.take_in(Some(from));
                            from = from.wrapping_add(steps.input);
                        }
                        self.take_in(Some(from));
                        self.write(to, &scales);
                        (from, to) =
                            (opaque(from.wrapping_add(steps.input)), opaque(to.wrapping_add(steps.output)));
                        index += 1;
                    }
                    continue;
                }
                self.take_in(((column as usize) < along.inputs).then_some(from));
                if const { STRIDE == 2 } {
                    self.take_in(
                        (((column + 1) as usize) < along.inputs).then_some(from.wrapping_add(steps.input)),
                    );
                }
                if index >= first {
                    let count =
                        if const { R::AVERAGES } { pool.along.of(index as usize).min(TAPS) } else { TAPS };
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
            let from = self.inputs[row].wrapping_offset(offset);
            // SAFETY: this row of inputs has a vector at `offset`.
            *input = unsafe {
                if const { masks(S::CAPABILITIES, STRIDE) } {
                    F32s::read_narrow(zero.simd, from, self.width)
                } else {
                    F32s::read(zero.simd, from)
                }
            };
            if const { R::AVERAGES } && (row < TAPS / 2 || row >= Self::INPUTS - TAPS / 2) {
                *input = F32s::select(self.present[row], *input, zero);
            }
        }
        if const { R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN } {
            for row in 0..Self::INPUTS.div_ceil(2) {
                let next = (2 * row + 1).min(Self::INPUTS - 1);
                self.numbers = self.numbers.and(inputs[2 * row].are_numbers(inputs[next]));
            }
        }
        let mut folded = [zero; ROWS];
        for (row, folded) in folded.iter_mut().enumerate() {
            // A maximum may take its taps in any order, so two neighbours start with those they share.
            let turn = usize::from(!R::AVERAGES && row % 2 == 0);
            *folded = inputs[STRIDE * row + turn];
            for tap in 1..TAPS {
                *folded = R::combine(*folded, inputs[STRIDE * row + (tap + turn) % TAPS]);
            }
        }
        folded
    }

    /// Joins the column at `offset`, or one of padding, to the windows that hold it.
    ///
    /// # Safety
    /// That of [`Self::fold_column`], if there is an offset.
    #[inline(always)]
    unsafe fn take_in(&mut self, offset: Option<isize>) {
        let column = match offset {
            // SAFETY: the conditions are this function's.
            Some(offset) => unsafe { self.fold_column(offset) },
            None => [F32s::splat(self.open[0][0].simd, R::IDENTITY); ROWS],
        };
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
        if const { R::AVERAGES } {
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
            let to = row.wrapping_offset(offset);
            // SAFETY: this row of outputs has a vector at `offset`.
            unsafe {
                if const { masks(S::CAPABILITIES, STRIDE) } {
                    result.write_narrow(to, self.width)
                } else {
                    result.write(to)
                }
            };
        }
    }
}

/// Writes the multipliers in `rows` of windows that count one column, then two, and so on.
#[inline(never)]
fn fill_scales(scales: &mut [f32], pool: &PoolSweep<'_>, rows: Range<usize>) {
    for (columns, scales) in (1..).zip(scales.chunks_exact_mut(rows.len())) {
        for (scale, row) in scales.iter_mut().zip(rows.clone()) {
            *scale = 1.0 / (pool.across.of(row) * columns) as f32;
        }
    }
}
