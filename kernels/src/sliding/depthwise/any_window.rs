//! Any window on any sweep: choosing a [tile](super::any_window_tile), and leading it over the outputs.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::any_window_tile::{ADDRESS_GROUP, Segment, WindowTile, longest, optional_positions};
use super::weights::SweepWeights;
use crate::base::tuning::sliding::{
    ALIASED_TILE_OUTPUTS, STREAMED_TILE_ROWS, aliases_pages, cached_input_bytes, tile_column_channels,
};
use crate::base::{Axis, DType, Float, even_part, parts, with_float};
use crate::simd::{Kernel, Target, Vouched, seldom};
use crate::sliding::channelwise::{Steps, Sweep, VectorLanes};

/// Computes every output of `sweep`. `segments` has room for a window's taps.
///
/// # Safety
/// The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: SweepWeights, segments: &mut [Segment]) {
    // SAFETY: the one slice is the sweep's input.
    unsafe { run_through(target, sweep, Slices::ONE, weights, segments) }
}

/// The slices of a window that has a depth. The first is the sweep's input.
#[derive(Clone, Copy)]
pub(super) struct Slices {
    pub count: usize,
    /// From one to the next.
    pub input: isize,
    pub weights: usize,
}

impl Slices {
    const ONE: Self = Self { count: 1, input: 0, weights: 0 };
}

/// [`run`] with a window through several `slices`. Each line of it is taken in all of them before the next.
///
/// # Safety
/// That of [`run`], for the input and the weights of each slice.
pub(super) unsafe fn run_through(
    target: Target,
    sweep: &Sweep<'_>,
    slices: Slices,
    weights: SweepWeights,
    segments: &mut [Segment],
) {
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
    let taps = [9, 7, 5, 3]
        .into_iter()
        .filter(|&taps| taps <= size && (taps < 9 || stride == 1))
        .min_by_key(|&taps| pieces(taps));
    let walk = TileWalk { sweep, slices, weights, segments, phases, spacing: dilation, by_taps: false };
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
            (Some(7), 1) => walk.with::<f32, 7, 1, false>(target),
            (Some(7), _) => walk.with::<f32, 7, 2, false>(target),
            (_, _) => walk.with::<f32, 9, 1, false>(target),
        }
    }
}

/// Like [`run`], but a sum on staged rows takes its taps row by row. No input then serves two of them.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It describes staged rows.
pub(super) unsafe fn run_row_by_row(
    target: Target,
    sweep: &Sweep<'_>,
    weights: SweepWeights,
    segments: &mut [Segment],
) {
    debug_assert!(sweep.lanes != VectorLanes::Channels && sweep.suits_lanes(target.lanes()));
    let walk = TileWalk {
        sweep,
        slices: Slices::ONE,
        weights,
        segments,
        phases: 1,
        spacing: sweep.along.axis.stride,
        by_taps: true,
    };
    // SAFETY: staged rows are whole vectors of `f32`, and the tile takes one tap at a time.
    unsafe { walk.with::<f32, 1, 1, false>(target) }
}

/// Like [`run`], but goes along staged rows. A column would offer no input to reuse, and in
/// a 1-D layer only one sum at a time.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`, and `weights` are its own.
/// - It describes staged rows, and its window is one row without stride or padding down the columns.
pub(super) unsafe fn run_along_rows(
    target: Target,
    sweep: &Sweep<'_>,
    weights: SweepWeights,
    segments: &mut [Segment],
) {
    debug_assert!(sweep.lanes != VectorLanes::Channels && sweep.along.axis.size == 1);
    let (down, right, vectors) = (sweep.along.steps, sweep.across.steps, sweep.across.outputs);
    let whole = vectors - usize::from(sweep.last_width < sweep.width);
    // The vectors of a tile lie so far apart that they start at the same channel.
    let gap = weights.period >> weights.period.trailing_zeros().min(sweep.width.trailing_zeros());
    let steps = Steps { input: right.input * gap as isize, output: right.output * gap as isize };
    for row in 0..sweep.along.outputs {
        let phases = (0..gap.min(whole)).map(|first| (first..whole, sweep.width));
        for (part, last_width) in
            phases.chain((whole < vectors).then_some((whole..vectors, sweep.last_width)))
        {
            let (mut turned, y, x, len) =
                (*sweep, row as isize, part.start as isize, part.len().div_ceil(gap));
            let input = (y * down.input + x * right.input) * sweep.input_type.size() as isize;
            let output = (y * down.output + x * right.output) * sweep.output_type.size() as isize;
            (turned.input, turned.output) =
                (sweep.input.wrapping_offset(input), sweep.output.wrapping_offset(output));
            turned.along.axis = Axis::POINT;
            turned.along.inputs = if row < sweep.along.inputs { len } else { 0 };
            (turned.along.outputs, turned.along.steps) = (len, steps);
            (turned.across.outputs, turned.last_width) = (1, last_width);
            let weights = weights.from(part.start * sweep.width % weights.period);
            // SAFETY: `turned` describes some vectors of one of the sweep's rows, with the same problems.
            unsafe { run(target, &turned, weights, segments) };
        }
    }
}

/// A sweep, and how its tiles lie on it.
struct TileWalk<'a> {
    sweep: &'a Sweep<'a>,
    slices: Slices,
    weights: SweepWeights,
    segments: &'a mut [Segment],
    /// The distance between a tile's outputs, and between its inputs, in positions.
    phases: usize,
    spacing: usize,
    /// Whether the segments go tap by tap, not line by line. No line may then be padding.
    by_taps: bool,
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
        let (Sweep { along, across, .. }, steps) = (sweep, sweep.along.steps);
        let sums = longest(target.capabilities(), taps, stride);
        let aliases = aliases_pages(steps.input, sweep.input_type.size());
        let most = if aliases { sums.min(ALIASED_TILE_OUTPUTS) } else { sums };
        let block = match across.axis.size * self.slices.count {
            0 | 1 => sweep.problems,
            lines => (tile_column_channels(lines * along.axis.size) / weights.channels).max(1),
        };
        let is_streamed = sweep.lanes == VectorLanes::Channels
            && sweep.shape().input_bytes(sweep.input_type) > cached_input_bytes(target.caches());
        let band = match is_streamed {
            true => even_part(across.outputs, STREAMED_TILE_ROWS * across.axis.dilation, 1),
            false => across.outputs,
        };
        let steps = [steps.input.wrapping_mul(spacing as isize), steps.output.wrapping_mul(phases as isize)];
        for band in parts(across.outputs, band) {
            for phase in 0..phases {
                let (mut first, mut left) = (phase, (along.outputs - phase).div_ceil(phases));
                let even = even_part(left, most, 1);
                while left > 0 {
                    let (len, output) = (even.min(left), first as isize * along.steps.output);
                    let per_line = self.list_segments([first, len, sums], [taps, stride]);
                    let (segments, band) = (&*self.segments, band.clone());
                    let column =
                        TileColumn { sweep, weights, segments, per_line, band, block, output, len, steps };
                    // SAFETY: the column's outputs are the sweep's, and its segments have just been listed.
                    unsafe { compute(&column, target) };
                    (first, left) = (first + len * phases, left - len);
                }
            }
        }
    }

    /// Lists the segments of `len` outputs from `first` on, in a tile of `sums`, and counts those in a line.
    fn list_segments(&mut self, [first, len, sums]: [usize; 3], [most_taps, stride]: [usize; 2]) -> usize {
        let (along, lines, spacing) = (&self.sweep.along, self.sweep.lines, self.spacing);
        let (mut tap, mut count, unused) = (0, 0, (sums - len) * stride);
        while tap < along.axis.size {
            let start = along.axis.position(first, tap);
            let positions =
                |taps: usize| Axis { size: (len - 1) * stride + taps, stride: 1, dilation: spacing, start };
            let mut taps = if along.axis.size - tap >= most_taps { most_taps } else { 1 };
            let mut present = positions(taps).taps(0, along.inputs);
            if !present.is_empty() && present.end + optional_positions(taps) < positions(taps).size {
                (taps, present) = (1, positions(1).taps(0, along.inputs));
            }
            if !present.is_empty() {
                let group = present.start as isize - ((unused + present.start) % ADDRESS_GROUP) as isize;
                self.segments[count] = Segment {
                    input: (start + group * spacing as isize).wrapping_mul(along.steps.input),
                    weights: tap * self.weights.along,
                    first: (unused + present.start) as u16,
                    end: (unused + present.end) as u16,
                    taps: taps as u32,
                };
                count += 1;
            }
            tap += taps;
        }
        for index in count..count * self.slices.count {
            let segment = self.segments[index - count];
            let (input, weights) =
                (segment.input.wrapping_add(self.slices.input), segment.weights + self.slices.weights);
            self.segments[index] = Segment { input, weights, ..segment };
        }
        let count = count * self.slices.count;
        let [line_step, tap_step] = if self.by_taps { [1, lines.len()] } else { [count, 1] };
        for index in (0..count).rev() {
            let segment = self.segments[index];
            for (line, offset) in lines.iter().enumerate() {
                let (input, weights) =
                    (segment.input.wrapping_add(*offset), segment.weights + line * self.weights.across);
                self.segments[line * line_step + index * tap_step] = Segment { input, weights, ..segment };
            }
        }
        count
    }
}

/// The tiles of a band of positions across that have the same `len` outputs along the sweep.
struct TileColumn<'a> {
    sweep: &'a Sweep<'a>,
    weights: SweepWeights,
    segments: &'a [Segment],
    per_line: usize,
    band: Range<usize>,
    /// The problems that pass the band together.
    block: usize,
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
        let TileColumn { sweep, weights, ref band, block, .. } = *self.0;
        for problems in parts(sweep.problems, block) {
            for across in band.clone() {
                let first = if weights.period == 1 { 0 } else { across * S::F32_LANES % weights.period };
                // SAFETY: the position and the problems are the column's.
                unsafe { self.tiles(simd, across, problems.clone(), weights.from(first)) };
            }
        }
    }
}

impl<T: Float, const TAPS: usize, const STRIDE: usize, const NARROW: bool>
    DepthwiseAnyWindow<'_, T, TAPS, STRIDE, NARROW>
{
    /// # Safety
    /// The sweep has `problems` and the position `across`, and `weights` are those of its vectors.
    #[inline(always)]
    unsafe fn tiles<S: Simd>(&self, simd: S, across: usize, problems: Range<usize>, weights: SweepWeights) {
        let TileColumn { sweep, segments, per_line, output, len, steps, .. } = *self.0;
        debug_assert!(across < sweep.across.outputs && problems.end <= sweep.problems);
        let (lines, at) = sweep.taps_across(across);
        let segments = &segments[..lines.len() * per_line];
        let (width, output) = (sweep.output_width(across), at.output + output);
        let taps = weights.taps.wrapping_add(lines.start * weights.across);
        for index in problems {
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
                        seldom();
                        tile.add::<T, 1>(segment, weights.read(simd, taps), from, sweep.width);
                    }
                }
                tile.store(sweep, (output + problem.output, steps[1]), len, width);
            }
        }
    }
}
