//! Choosing a tile for a sweep, and leading it over the outputs.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};

use super::Weights;
use super::tile::{Tile, longest};
use crate::base::{Axis, Float, with_float};
use crate::simd::{Kernel, Target};
use crate::sliding::channelwise::Sweep;

/// The channels that go down a column of tiles together: their rows then stay in the first-level cache.
const BLOCK_CHANNELS: usize = 64;

/// Neighbouring taps of one line of the window, as a tile sees them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    /// The offset of the first tap's input for the tile's first output.
    input: isize,
    /// The offset of the first tap's weights.
    weights: usize,
    /// A bit for each position from there on that the tile needs and the input has.
    pub present: u32,
    taps: u32,
}

/// Computes every output of `sweep`. `segments` has room for a window's taps.
///
/// # Safety
/// That of [`Operator::sweep`](crate::sliding::channelwise::Operator::sweep), and `weights` are the sweep's.
pub(super) unsafe fn run(target: Target, sweep: &Sweep<'_>, weights: Weights, segments: &mut [Segment]) {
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
    let walk = Walk { sweep, weights, segments, phases, spacing: dilation };
    let plain = |walk| Walk { phases: 1, spacing: sweep.along.axis.stride, ..walk };
    with_float!(sweep.input_type, T => match (taps, stride) {
        _ if sweep.width < target.lanes() => plain(walk).with::<T, 1, 1, true>(target),
        _ if !reuses => plain(walk).with::<T, 1, 1, false>(target),
        (Some(3), 1) => walk.with::<T, 3, 1, false>(target),
        (Some(3), _) => walk.with::<T, 3, 2, false>(target),
        (Some(5), 1) => walk.with::<T, 5, 1, false>(target),
        (Some(5), _) => walk.with::<T, 5, 2, false>(target),
        (_, 1) => walk.with::<T, 7, 1, false>(target),
        (_, _) => walk.with::<T, 7, 2, false>(target),
    })
}

/// Made only under the conditions of [`run`].
struct Walk<'a> {
    sweep: &'a Sweep<'a>,
    weights: Weights,
    segments: &'a mut [Segment],
    /// The distance between a tile's outputs, and between its inputs, in positions.
    phases: usize,
    spacing: usize,
}

impl Walk<'_> {
    fn with<T: Float, const TAPS: usize, const STRIDE: usize, const NARROW: bool>(self, target: Target) {
        self.columns(target, [TAPS, STRIDE], |column, target| {
            Tiled::<T, TAPS, STRIDE, NARROW>(column, PhantomData).dispatch(target)
        });
    }

    /// Cuts the sweep into columns of tiles for `compute`, whose segments have at most `taps`.
    #[inline(never)]
    fn columns(mut self, target: Target, [taps, stride]: [usize; 2], compute: fn(&Column<'_>, Target)) {
        let Self { sweep, weights, phases, spacing, .. } = self;
        let steps = sweep.along.steps;
        // Positions that lie whole pages apart share one set of the first-level cache.
        let aliases = (steps.input.unsigned_abs() * sweep.input_type.size()).is_multiple_of(4096);
        let most = longest(target.lanes(), taps, stride).min(if aliases { 8 } else { usize::MAX });
        let has_rows = sweep.across.axis.size > 1;
        let block = if has_rows { (BLOCK_CHANNELS / weights.channels).max(1) } else { sweep.problems };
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
                    compute(
                        &Column {
                            sweep,
                            weights,
                            segments,
                            per_line,
                            problems,
                            output,
                            len,
                            steps: tile_steps,
                        },
                        target,
                    );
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
struct Column<'a> {
    sweep: &'a Sweep<'a>,
    weights: Weights,
    segments: &'a [Segment],
    per_line: usize,
    problems: Range<usize>,
    /// The offset of the first of those outputs.
    output: isize,
    len: usize,
    /// The distance between a tile's inputs, and between its outputs.
    steps: [isize; 2],
}

struct Tiled<'a, T, const TAPS: usize, const STRIDE: usize, const NARROW: bool>(
    &'a Column<'a>,
    PhantomData<T>,
);

impl<T: Float, const TAPS: usize, const STRIDE: usize, const NARROW: bool> WithSimd
    for Tiled<'_, T, TAPS, STRIDE, NARROW>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && (NARROW || size_of::<T>() == 2) } {
            unreachable!("scalar sweeps have one lane of f32");
        }
        let Column { sweep, weights, segments, per_line, ref problems, output, len, steps } = *self.0;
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
                    let mut tile = Tile::<S, TAPS, STRIDE, NARROW>::new(bias);
                    for segment in segments {
                        let from = (input.wrapping_offset(segment.input), steps[0]);
                        let taps = taps.add(channel + segment.weights);
                        if TAPS == 1 || segment.taps > 1 {
                            tile.add::<T, TAPS>(segment, weights.read(simd, taps), from, sweep.width);
                        } else {
                            tile.add::<T, 1>(segment, weights.read(simd, taps), from, sweep.width);
                        }
                    }
                    tile.store::<T>(sweep, (output + problem.output, steps[1]), len, width);
                }
            }
        }
    }
}
