//! Any window on any sweep: choosing a [tile](super::any_window_tile), and leading it over the outputs.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::any_window_tile::{Segment, WindowTile, longest};
use super::weights::SweepWeights;
use crate::base::tuning::sliding::{ALIASED_TILE_OUTPUTS, TILE_COLUMN_CHANNELS, aliases_pages};
use crate::base::{Arrangement, Axis, DType, Float, with_float};
use crate::simd::{Kernel, Target, Vouched};
use crate::sliding::channelwise::Sweep;

/// Computes every output of `sweep`. `segments` has room for a window's taps.
///
/// # Safety
/// The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights, segments: &mut [Segment]) {
    debug_assert!(sweep.suits_lanes(target.lanes()));
    // Outputs that lie `phases` apart share inputs, and see a window without dilation.
    let Axis { size, stride, dilation, .. } = sweep.along.axis;
    let (stride, phases) = match dilation {
        1 => (stride, 1),
        _ if dilation.is_multiple_of(stride) => (1, dilation / stride),
        _ if (2 * dilation).is_multiple_of(stride) => (2, 2 * dilation / stride),
        _ => (0, 1),
    };
    let reuses =
        (stride == 1 || stride == 2) && size >= 3 && (phases == 1 || sweep.along.outputs >= 3 * phases);
    let pieces = |taps: usize| size / taps + size % taps;
    let taps = [7, 5, 3].into_iter().filter(|&taps| taps <= size).min_by_key(|&taps| pieces(taps));
    let walk = TileWalk { sweep, weights, segments, phases, spacing: dilation };
    let plain = |walk| TileWalk { phases: 1, spacing: sweep.along.axis.stride, ..walk };
    // SAFETY: each tile has the input's type and the stride that `phases` leaves, or takes one tap at a time.
    unsafe {
        match (taps, stride) {
            // Only the plainest tile reads part of a vector or a half type.
            _ if sweep.width < target.lanes() || sweep.input_type != DType::F32 => {
                with_float!(sweep.input_type, T => plain(walk).with::<T, 1, 1, true>(target))
            }
            _ if !reuses => plain(walk).with::<f32, 1, 1, false>(target),
            (Some(3), 1) => walk.with::<f32, 3, 1, false>(target),
            (Some(3), _) => walk.with::<f32, 3, 2, false>(target),
            (Some(5), 1) => walk.with::<f32, 5, 1, false>(target),
            (Some(5), _) => walk.with::<f32, 5, 2, false>(target),
            (_, 1) => walk.with::<f32, 7, 1, false>(target),
            (_, _) => walk.with::<f32, 7, 2, false>(target),
        }
    }
}

/// Like [`run`], but goes along the rows of staged planes. A column would offer no input to reuse, and in
/// a 1-D layer only one sum at a time.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It describes staged planes, and its window is one row without stride or padding down the columns.
pub(super) unsafe fn run_along_rows(
    target: Target,
    sweep: &Sweep<'_>,
    weights: SweepWeights,
    segments: &mut [Segment],
) {
    debug_assert!(sweep.arrangement != Arrangement::Interleaved && sweep.along.axis.size == 1);
    let (down, right, vectors) = (sweep.along.steps, sweep.across.steps, sweep.across.outputs);
    let whole = vectors - usize::from(sweep.last_width < sweep.width);
    for row in 0..sweep.along.outputs {
        for (part, last_width) in [(0..whole, sweep.width), (whole..vectors, sweep.last_width)] {
            if part.is_empty() {
                continue;
            }
            let (mut turned, y, x) = (*sweep, row as isize, part.start as isize);
            let input = (y * down.input + x * right.input) * sweep.input_type.size() as isize;
            let output = (y * down.output + x * right.output) * sweep.output_type.size() as isize;
            (turned.input, turned.output) =
                (sweep.input.wrapping_offset(input), sweep.output.wrapping_offset(output));
            turned.along.axis = Axis::POINT;
            turned.along.inputs = if row < sweep.along.inputs { part.len() } else { 0 };
            (turned.along.outputs, turned.along.steps) = (part.len(), right);
            (turned.across.outputs, turned.last_width) = (1, last_width);
            // SAFETY: `turned` describes some vectors of one of the sweep's rows, with the same problems.
            unsafe { run(target, &turned, weights, segments) };
        }
    }
}

/// A sweep, and how its tiles lie on it.
struct TileWalk<'a> {
    sweep: &'a Sweep<'a>,
    weights: SweepWeights,
    segments: &'a mut [Segment],
    /// The distance between a tile's outputs, and between its inputs, in positions.
    phases: usize,
    spacing: usize,
}

impl TileWalk<'_> {
    /// # Safety
    /// - The sweep and the weights meet the conditions of [`run`], and the input is of `T`.
    /// - Outputs `phases` apart have inputs `STRIDE * spacing` apart.
    /// - Taps lie `spacing` apart, unless `TAPS` is 1.
    /// - The tile is `NARROW` if the sweep's vectors are.
    unsafe fn with<T: Float, const TAPS: usize, const STRIDE: usize, const NARROW: bool>(
        self,
        target: Target,
    ) {
        debug_assert!(self.sweep.input_type == T::DTYPE && (NARROW || self.sweep.width == target.lanes()));
        debug_assert!(self.phases * self.sweep.along.axis.stride == STRIDE * self.spacing);
        // SAFETY: each column is cut from this sweep for a tile of the kernel's shape.
        unsafe {
            self.columns(target, [TAPS, STRIDE], |column, target| {
                DepthwiseAnyWindow::<T, TAPS, STRIDE, NARROW>(column, Vouched::new()).dispatch(target)
            });
        }
    }

    /// Cuts the sweep into columns of tiles for `compute`, whose segments have at most `taps`.
    ///
    /// # Safety
    /// `compute` is sound for any column of this sweep whose tiles have `taps` and `stride`.
    #[inline(never)]
    unsafe fn columns(
        mut self,
        target: Target,
        [taps, stride]: [usize; 2],
        compute: unsafe fn(&TileColumn<'_>, Target),
    ) {
        let Self { sweep, weights, phases, spacing, .. } = self;
        let steps = sweep.along.steps;
        let aliases = aliases_pages(steps.input, sweep.input_type.size());
        let most = longest(target.capabilities(), taps, stride);
        let most = if aliases { most.min(ALIASED_TILE_OUTPUTS) } else { most };
        let has_rows = sweep.across.axis.size > 1;
        let block = if has_rows { (TILE_COLUMN_CHANNELS / weights.channels).max(1) } else { sweep.problems };
        let tile_steps =
            [steps.input.wrapping_mul(spacing as isize), steps.output.wrapping_mul(phases as isize)];
        for first_problem in (0..sweep.problems).step_by(block) {
            for phase in 0..phases {
                let (mut first, mut left) = (phase, (sweep.along.outputs - phase).div_ceil(phases));
                let even = left.div_ceil(left.div_ceil(most));
                while left > 0 {
                    let (len, output) = (even.min(left), first as isize * steps.output);
                    let per_line = self.list_segments([first, len], [taps, stride]);
                    let (segments, problems) =
                        (&*self.segments, first_problem..sweep.problems.min(first_problem + block));
                    let column = TileColumn {
                        sweep,
                        weights,
                        segments,
                        per_line,
                        problems,
                        output,
                        len,
                        steps: tile_steps,
                    };
                    // SAFETY: the column's outputs and problems are the sweep's, and its segments have
                    // just been listed.
                    unsafe { compute(&column, target) };
                    (first, left) = (first + len * phases, left - len);
                }
            }
        }
    }

    /// Lists the segments of a tile of `len` outputs from `first` on, and counts those in a line.
    fn list_segments(&mut self, [first, len]: [usize; 2], [most_taps, stride]: [usize; 2]) -> usize {
        let (along, lines) = (&self.sweep.along, self.sweep.lines);
        let (mut tap, mut count) = (0, 0);
        while tap < along.axis.size {
            let taps = if along.axis.size - tap >= most_taps { most_taps } else { 1 };
            let start = along.axis.position(first, tap);
            let positions =
                Axis { size: (len - 1) * stride + taps, stride: 1, dilation: self.spacing, start };
            let inside = positions.taps(0, along.inputs);
            let present = ((1u64 << inside.end) - (1u64 << inside.start)) as u32;
            if present != 0 {
                let (input, weights) = (start.wrapping_mul(along.steps.input), tap * self.weights.along);
                self.segments[count] = Segment { input, weights, present, taps: taps as u32 };
                count += 1;
            }
            tap += taps;
        }
        for (line, offset) in lines.iter().enumerate().rev() {
            for index in 0..count {
                let segment = self.segments[index];
                let (input, weights) =
                    (segment.input.wrapping_add(*offset), segment.weights + line * self.weights.across);
                self.segments[line * count + index] = Segment { input, weights, ..segment };
            }
        }
        count
    }
}

/// The tiles of some problems that have the same `len` outputs along the sweep.
struct TileColumn<'a> {
    sweep: &'a Sweep<'a>,
    weights: SweepWeights,
    segments: &'a [Segment],
    per_line: usize,
    problems: Range<usize>,
    /// The offset of the first of those outputs.
    output: isize,
    len: usize,
    /// The distance between a tile's inputs, and between its outputs.
    steps: [isize; 2],
}

/// A column that was cut under the conditions of [`TileWalk::with`].
struct DepthwiseAnyWindow<'a, T, const TAPS: usize, const STRIDE: usize, const NARROW: bool>(
    &'a TileColumn<'a>,
    Vouched<T>,
);

impl<T: Float, const TAPS: usize, const STRIDE: usize, const NARROW: bool> WithSimd
    for DepthwiseAnyWindow<'_, T, TAPS, STRIDE, NARROW>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && NARROW } {
            unreachable!("scalar sweeps have one lane of f32");
        }
        let TileColumn { sweep, weights, segments, per_line, ref problems, output, len, steps } = *self.0;
        for across in 0..sweep.across.outputs {
            let (lines, at) = sweep.taps_across(across);
            let segments = &segments[..lines.len() * per_line];
            let (width, output) = (sweep.output_width(across), at.output + output);
            let taps = weights.taps.wrapping_add(lines.start * weights.across);
            for index in problems.start..problems.end {
                let problem = sweep.problem(index);
                let channel =
                    index * weights.channels - if index + 1 == sweep.problems { sweep.overlap } else { 0 };
                let input = sweep.input.cast::<T>().wrapping_offset(at.input.wrapping_add(problem.input));
                // SAFETY: the segments mark inputs of the sweep, and name its weights.
                unsafe {
                    let [bias] = weights.read(simd, weights.bias.add(channel));
                    let mut tile = WindowTile::<S, TAPS, STRIDE, NARROW>::new(bias);
                    for segment in segments {
                        let from = (input.wrapping_offset(segment.input), steps[0]);
                        let taps = taps.add(channel + segment.weights);
                        if const { TAPS == 1 } || segment.taps > 1 {
                            tile.add::<T, TAPS>(segment, weights.read(simd, taps), from, sweep.width);
                        } else {
                            tile.add::<T, 1>(segment, weights.read(simd, taps), from, sweep.width);
                        }
                    }
                    tile.store(sweep, (output + problem.output, steps[1]), len, width);
                }
            }
        }
    }
}
