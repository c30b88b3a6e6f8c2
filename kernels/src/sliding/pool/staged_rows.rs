//! Pooling rows that were copied to padded runs, one direction at a time.
//!
//! The rows under a row of outputs are folded into one, in which each tap is then a plain load. Small sums
//! thus go in the order of [`any_window`](super::any_window) on interleaved pixels. In larger ones and in a
//! maximum, a band of windows shares its middle rows, as in [`overlapping`](super::overlapping).

use pulp::{Simd, WithSimd};

use super::counts::Counts;
use super::group::{GROUP, GroupOutputs, GroupVectors, combine_each};
use super::overlapping;
use crate::base::order::sliding::{SHARING_WINDOWS as BAND_ROWS, SMALL_POOL_SIDES};
use crate::base::{Clamp, DType, MAX_LANES, Scratch, Window};
use crate::reduce::Reduction;
use crate::simd::{F32s, Kernel, Target, Vouched, opaque, vectorised};
use crate::sliding::channelwise::{Direction, Steps, Sweep, VectorLanes};

/// The scratch that [`run`] needs for staged rows of `len` elements. Saturates.
pub(super) fn scratch_bytes(len: usize) -> usize {
    Scratch::bytes_for::<f32>(len.saturating_add(MAX_LANES)).saturating_mul(BAND_ROWS + 2)
}

/// Whether the input of `sweep` holds a NaN.
///
/// # Safety
/// That of [`run`].
pub(super) unsafe fn has_nan(target: Target, sweep: &Sweep<'_>) -> bool {
    debug_assert!(sweep.lanes != VectorLanes::Channels);
    let len = sweep.problems * sweep.problem_steps.input as usize;
    // SAFETY: staged rows are `f32`, and follow each other without gaps.
    let values = unsafe { std::slice::from_raw_parts(sweep.input.cast::<f32>(), len) };
    let (low, high) = (&values[..len.div_ceil(2)], &values[len / 2..]);
    let mut found = 0;
    vectorised(
        target,
        #[inline(always)]
        || found = low.iter().zip(high).fold(0, |found, (a, b)| found | u32::from(a.is_nan() | b.is_nan())),
    );
    found != 0
}

/// The window is the call's, and its counts are those down the rows and along them.
///
/// # Safety
/// The sweep is [valid](Sweep#validity) on `target`, and describes staged rows.
pub(super) unsafe fn run<R: Reduction>(
    target: Target,
    Window { y, x }: Window,
    sweep: &Sweep<'_>,
    [down, right]: [Counts; 2],
    mut scratch: Scratch<'_>,
) {
    debug_assert!(sweep.suits_lanes(target.lanes()) && sweep.input_type == DType::F32);
    let VectorLanes::Row { unit } = sweep.lanes else { unreachable!("the sweep is interleaved") };
    let folded = scratch.take::<f32>(BAND_ROWS * sweep.along.steps.input as usize + target.lanes());
    // The spare lanes of a row's last read reach into the next.
    for row in folded.chunks_mut(sweep.along.steps.input as usize).skip(1) {
        row[..target.lanes()].fill(0.0);
    }
    let len = if R::AVERAGES { sweep.across.outputs * target.lanes() } else { 0 };
    let (columns, scales) = (scratch.take::<f32>(len), scratch.take::<f32>(len));
    right.fill(columns, unit);
    let shares = overlapping::tile(y) > 1 && (!R::AVERAGES || y.size + x.size > SMALL_POOL_SIDES);
    // SAFETY: the buffers have their lengths, and the other conditions are this function's.
    PoolStagedRows::<R> { sweep, shares, down, folded, columns, scales, _vouched: unsafe { Vouched::new() } }
        .dispatch(target);
}

/// Under the conditions of [`run`].
struct PoolStagedRows<'a, R> {
    sweep: &'a Sweep<'a>,
    /// Whether a band shares its middle rows. They then have a stride and a dilation of 1.
    shares: bool,
    down: Counts,
    /// Room for a band of staged rows and a vector.
    folded: &'a mut [f32],
    /// For an average, the columns that count in each element of a row, and room for its multiplier.
    columns: &'a [f32],
    scales: &'a mut [f32],
    _vouched: Vouched<R>,
}

impl<R: Reduction> WithSimd for PoolStagedRows<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (sweep, lanes, folded) = (self.sweep, S::F32_LANES, self.folded.as_mut_ptr());
        let (along, mut scaled_for) = (sweep.along, 0);
        for problem in (0..sweep.problems).map(|index| sweep.problem(index)) {
            let plane = sweep.input.cast::<f32>().wrapping_offset(problem.input);
            // Bands start at multiples of their size in the whole output, so no cut changes a sum.
            for top in (-((sweep.origin[0] % BAND_ROWS) as isize)..along.outputs as isize).step_by(BAND_ROWS)
            {
                let band = top.max(0) as usize..along.outputs.min((top + BAND_ROWS as isize) as usize);
                let place = |row: usize| folded.wrapping_offset((row as isize - top) * along.steps.input);
                // SAFETY: the plane and the band's rows are the sweep's, and `folded` has room for a band.
                unsafe {
                    if self.shares && (R::AVERAGES || band.len() > 1) {
                        self.share_rows(simd, plane, along.axis.start + top, folded);
                    } else {
                        for row in band.clone() {
                            self.fold_rows(simd, plane, row, place(row));
                        }
                    }
                }
                for row in band {
                    if const { R::AVERAGES } && scaled_for != self.down.of(row) {
                        scaled_for = self.down.of(row);
                        for (scales, columns) in
                            self.scales.chunks_exact_mut(lanes).zip(self.columns.chunks_exact(lanes))
                        {
                            (F32s::splat(simd, 1.0) / (F32s::load(simd, columns) * scaled_for as f32))
                                .store(scales);
                        }
                    }
                    let (vectors, to) =
                        (sweep.across.outputs, problem.output + row as isize * along.steps.output);
                    let grouped = vectors - vectors % GROUP;
                    // SAFETY: the row has been folded, and the sweep has these outputs.
                    unsafe {
                        for vector in (0..grouped).step_by(GROUP) {
                            self.fold_taps::<S, GROUP>(simd, place(row), vector, to);
                        }
                        for vector in grouped..vectors {
                            self.fold_taps::<S, 1>(simd, place(row), vector, to);
                        }
                    }
                }
            }
        }
    }
}

impl<R: Reduction> PoolStagedRows<'_, R> {
    /// Folds the rows of a band of windows, of which the first starts at row `top` of `plane`.
    ///
    /// # Safety
    /// The plane is the sweep's, and `to` is writable for a band.
    #[inline(always)]
    unsafe fn share_rows<S: Simd>(&self, simd: S, plane: *const f32, top: isize, to: *mut f32) {
        let Direction { axis, inputs, steps: Steps { input: step, .. }, .. } = self.sweep.along;
        debug_assert!(overlapping::tile(axis) == BAND_ROWS);
        let (end, identity) = (top + axis.size as isize, F32s::splat(simd, R::IDENTITY));
        let shared = (top + BAND_ROWS as isize - 1).max(0)..end.min(inputs as isize);
        for at in (0..step).step_by(S::F32_LANES) {
            let from = plane.wrapping_offset(opaque(at));
            // SAFETY: only rows of the input are read, and each has a vector at `at`.
            unsafe {
                let read = std::convert::identity(
                    #[inline(always)]
                    |row: isize| {
                        if (row as usize) < inputs {
                            F32s::read(simd, from.offset(row * step))
                        } else {
                            identity
                        }
                    },
                );
                let mut totals =
                    [Self::fold::<S, 1>(simd, from, shared.clone().map(|row| row * step))[0]; BAND_ROWS];
                for row in (0..BAND_ROWS - 1).rev() {
                    totals[row] = R::combine(totals[row + 1], read(top + row as isize));
                }
                totals[0].write(to.offset(at));
                let mut below = identity;
                for row in 1..BAND_ROWS as isize {
                    below = R::combine(below, read(end + row - 1));
                    R::combine(totals[row as usize], below).write(to.offset(at + row * step));
                }
            }
        }
    }

    /// Folds the rows of `plane` under one `row` of outputs.
    ///
    /// # Safety
    /// The plane and the row are the sweep's, and `to` is writable for a staged row.
    #[inline(always)]
    unsafe fn fold_rows<S: Simd>(&self, simd: S, plane: *const f32, row: usize, to: *mut f32) {
        let Direction { axis, inputs, outputs, steps } = self.sweep.along;
        let (len, lanes, mut at) = (steps.input as usize, S::F32_LANES, 0);
        debug_assert!(row < outputs && len.is_multiple_of(lanes));
        let rows = axis.taps(row, inputs).map(|tap| axis.position(row, tap) * steps.input);
        // SAFETY: a row is of whole vectors, and these lie within it.
        unsafe {
            while at + GROUP * lanes <= len {
                let totals = Self::fold::<S, GROUP>(simd, plane.wrapping_add(at), rows.clone());
                for (i, total) in totals.into_iter().enumerate() {
                    total.write(to.add(at + i * lanes));
                }
                at += GROUP * lanes;
            }
            while at < len {
                Self::fold::<S, 1>(simd, plane.wrapping_add(at), rows.clone())[0].write(to.add(at));
                at += lanes;
            }
        }
    }

    /// Computes `G` vectors from `first` on, of the row of outputs at offset `to`.
    ///
    /// # Safety
    /// The sweep has those outputs, and `folded` is their row of the band.
    #[inline(always)]
    unsafe fn fold_taps<S: Simd, const G: usize>(
        &self,
        simd: S,
        folded: *const f32,
        first: usize,
        to: isize,
    ) {
        let (sweep, lanes) = (self.sweep, S::F32_LANES);
        debug_assert!(first + G <= sweep.across.outputs);
        // SAFETY: a tap reads within the row, or within the vector that follows it.
        let mut results =
            unsafe { Self::fold::<S, G>(simd, folded.add(first * lanes), sweep.lines.iter().copied()) };
        for (vector, result) in (first..).zip(&mut results) {
            if const { R::AVERAGES } {
                *result = *result * F32s::load(simd, &self.scales[vector * lanes..]);
            }
            if sweep.clamp != Clamp::NONE {
                *result = result.clamp(sweep.clamp.min, sweep.clamp.max);
            }
        }
        let sink = GroupOutputs { first: sweep.output, dtype: sweep.output_type, offsets: [to] };
        for (i, result) in results.into_iter().enumerate() {
            let width = if i + 1 < G { lanes } else { sweep.output_width(first + i) };
            // SAFETY: one of the sweep's outputs, with its width.
            unsafe { sink.write([result], ((first + i) * lanes) as isize, width) };
        }
    }

    /// # Safety
    /// `G` adjacent vectors are readable at each of the `offsets` from `from`.
    #[inline(always)]
    unsafe fn fold<S: Simd, const G: usize>(
        simd: S,
        from: *const f32,
        mut offsets: impl Iterator<Item = isize>,
    ) -> GroupVectors<S, G> {
        let mut totals = [F32s::splat(simd, R::IDENTITY); G];
        // SAFETY: each offset is one of the caller's.
        unsafe {
            if let Some(first) = offsets.next() {
                totals = read(simd, from.offset(first));
            }
            for offset in offsets {
                totals = combine_each::<S, R, G>(totals, read(simd, from.offset(opaque(offset))));
            }
        }
        totals
    }
}

/// # Safety
/// `G` adjacent vectors are readable.
#[inline(always)]
unsafe fn read<S: Simd, const G: usize>(simd: S, from: *const f32) -> GroupVectors<S, G> {
    let mut vectors = [F32s::zero(simd); G];
    for (i, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: one of those vectors.
        *vector = unsafe { F32s::read(simd, from.add(i * S::F32_LANES)) };
    }
    vectors
}
