//! Pooling small windows on NCHW and NCHW4 planes where they lie.
//!
//! A few planes are read side by side, each from front to back. The rows under a vector of outputs
//! are folded first. The taps along the row then come from that result and the one before it, by
//! moving lanes, and those that fall on padding are masked. Sums thus go in the order of
//! [`any_window`](super::any_window) on interleaved pixels, which serves the planes that a target cannot
//! [reach](reaches).
//!
//! Where the output is as wide as the input at stride 1, a whole plane is one run, so that short
//! rows leave no lanes idle. Otherwise each row is.

mod lane_pixels;
mod plane_lines;
mod row_taps;

use pulp::{Simd, WithSimd};

use self::lane_pixels::LanePixels;
use self::plane_lines::PlaneLines;
use self::row_taps::RowTaps;
use super::counts::Counts;
use super::group::{GroupOutputs, GroupVectors};
use crate::base::order::sliding::{FEWEST_INTERLEAVED_PLANES, SMALL_POOL_SIDES};
use crate::base::{Arrangement, Clamp, Image, ImageMut, Window, with_float};
use crate::reduce::Reduction;
use crate::simd::{F32s, Kernel, Target, Vouched, opaque, shortest_row};

/// Lanes hold their coordinates as f32, in which sums of a few numbers below this are exact.
const FURTHEST: usize = 1 << 22;

/// Whether there is a kernel for `window` in `layout`.
pub(super) fn suits(Window { y, x }: Window, layout: Arrangement) -> bool {
    let known = match (x.stride, x.size) {
        (1, _) | (2, 2 | 3) => layout != Arrangement::Interleaved,
        (4, 4 | 5) => layout == Arrangement::Planar,
        _ => false,
    };
    known && y.size + x.size <= SMALL_POOL_SIDES && (y.dilation, x.dilation) == (1, 1)
}

/// Whether `target` can read the planes of `input`, and would fill enough lanes with those of `output`.
pub(super) fn reaches(target: Target, window: Window, layout: Arrangement, images: [Image<'_>; 2]) -> bool {
    let ([input, output], Window { y, x }, unit) = (images, window, layout.unit());
    let readable = input.can_flatten()
        && input.flatten().is(layout)
        && input.height() * input.width() * unit >= shortest_row(target, input.dtype());
    let near = [(y, output.height()), (x, output.width())]
        .iter()
        .all(|(axis, outputs)| axis.span(*outputs).max(axis.start.unsigned_abs()) < FURTHEST);
    // Rows of padding have offsets too.
    let rows = y.span(output.height()) + y.start.unsigned_abs();
    let addressable = rows.saturating_mul(input.width()).saturating_mul(unit) <= isize::MAX as usize / 2;
    // Short runs spend their time at the edges, and lose to interleaving unless the planes are few.
    let filled = match is_one_run(window, images) {
        true => output.height() * output.width() * unit > 4 * target.lanes(),
        false => 2 * output.width() * unit > target.lanes(),
    } || input.channels() < FEWEST_INTERLEAVED_PLANES;
    !target.is_scalar()
        && readable
        && near
        && addressable
        && filled
        && (x.size - x.stride) * unit <= target.lanes()
}

fn is_one_run(Window { y, x }: Window, [input, output]: [Image<'_>; 2]) -> bool {
    let unbroken = output.width() > 1 && output.height() > 1 && output.can_flatten();
    (y.stride, x.stride) == (1, 1) && input.width() == output.width() && unbroken
}

/// A block of the output, and the same channels of the input.
pub(super) struct PoolPlanes<'a> {
    pub arrangement: Arrangement,
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
    /// As the block sees it, like the counts down and along its rows.
    pub window: Window,
    pub counts: [Counts; 2],
    pub clamp: Clamp,
}

/// # Safety
/// - This kernel [`suits`] the window, and [`reaches`] the images of the call that the block is part of.
/// - The output is in the arrangement, is not empty, and has the input's channels.
pub(super) unsafe fn run<R: Reduction>(target: Target, planes: PoolPlanes<'_>) {
    let PoolPlanes { arrangement, input, ref output, window, .. } = planes;
    debug_assert!(suits(window, arrangement) && input.flatten().is(arrangement));
    debug_assert!(output.is(arrangement) && !output.is_empty() && output.channels() == input.channels());
    // SAFETY: each arm names the window's stride.
    unsafe {
        match window.x.stride {
            1 => PoolNchwSmall::<R, 1, 4>(planes, Vouched::new()).dispatch(target),
            2 => PoolNchwSmall::<R, 2, 4>(planes, Vouched::new()).dispatch(target),
            _ => PoolNchwSmall::<R, 4, 2>(planes, Vouched::new()).dispatch(target),
        }
    }
}

impl PoolPlanes<'_> {
    /// Divides and clamps the results at `places`.
    #[inline(always)]
    fn finish<S: Simd, R: Reduction, const G: usize>(
        &self,
        results: &mut GroupVectors<S, G>,
        places: &LanePixels<S>,
    ) {
        if const { R::AVERAGES } {
            let count = self.counts[0].of_adjacent(places.rows) * self.counts[1].of_adjacent(places.columns);
            let scale = count.reciprocal_of_count();
            for result in &mut *results {
                *result = *result * scale;
            }
        }
        if self.clamp != Clamp::NONE {
            for result in results {
                *result = result.clamp(self.clamp.min, self.clamp.max);
            }
        }
    }
}

/// Pools `G` planes at a time at `STRIDE`, under the conditions of [`run`].
struct PoolNchwSmall<'a, R, const STRIDE: usize, const G: usize>(PoolPlanes<'a>, Vouched<R>);

impl<R: Reduction, const STRIDE: usize, const G: usize> WithSimd for PoolNchwSmall<'_, R, STRIDE, G> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        let planes = self.0;
        let (input, output, window @ Window { y, x }) = (planes.input, planes.output.view(), planes.window);
        let (unit, lanes, [height, width, channels]) =
            (planes.arrangement.unit(), S::F32_LANES, output.size());
        let one_run = STRIDE == 1 && is_one_run(window, [input, output]);
        let (runs, len) = if one_run { (1, height * width * unit) } else { (height, width * unit) };
        let taps = RowTaps::new(simd, x.size - STRIDE, unit, input.width());
        let (places, pitch) = (LanePixels::new(simd, unit, width, one_run), input.width() * unit);
        // The first column that a run reads for its first vector. The earlier taps lie in the one before.
        let first_column = x.start + taps.earlier as isize;
        let lead = if taps.earlier > 0 && (one_run || first_column > 0) { lanes as isize } else { 0 };
        let mut lines = PlaneLines {
            first: input.first_byte(),
            planes: [0; G],
            len: input.height() * pitch,
            pitch,
            count: 0,
        };
        let mut sink = GroupOutputs { first: output.first_byte(), dtype: output.dtype(), offsets: [0; G] };

        for first in (0..channels).step_by(G * unit) {
            for i in 0..G {
                let channel = (first + i * unit).min(channels - unit);
                (lines.planes[i], sink.offsets[i]) =
                    (input.channel_offset(channel), output.channel_offset(channel));
            }
            for run in 0..runs {
                let rows = if one_run { 0..y.size } else { y.taps(run, input.height()) };
                lines.count = rows.len();
                let start = y.position(run, rows.start) * pitch as isize + first_column * unit as isize;
                let mut places = LanePixels { rows: places.rows + run as f32, ..places };
                let (mut previous, mut at) = ([F32s::zero(simd); G], -lead);
                while at < len as isize {
                    let mut folded = [[F32s::splat(simd, R::IDENTITY); G]; STRIDE];
                    // SAFETY: these are planes of the input, which `reaches` found long enough for a span.
                    with_float!(input.dtype(), T => unsafe {
                        lines.fold::<S, R, T, STRIDE>(&mut folded, start + at * STRIDE as isize)
                    });
                    let phases = if const { STRIDE == 2 } && unit == 4 {
                        Self::deal::<S, true>(folded)
                    } else {
                        Self::deal::<S, false>(folded)
                    };
                    if at >= 0 {
                        let columns = places.columns.mul_add(STRIDE as f32, x.start as f32);
                        let mut results = taps.fold::<R, STRIDE, G>(columns, previous, phases);
                        planes.finish::<S, R, G>(&mut results, &places);
                        let row = run as isize * output.strides().row;
                        // SAFETY: part of a run in each of the output's planes.
                        unsafe { sink.write(results, row + at, lanes.min(len - at as usize)) };
                        places.advance::<STRIDE>();
                    }
                    (previous, at) = (phases[STRIDE - 1], opaque(at + lanes as isize));
                }
            }
        }
    }
}

impl<R, const STRIDE: usize, const G: usize> PoolNchwSmall<'_, R, STRIDE, G> {
    /// Deals the pixels of consecutive vectors out to the phases of the stride.
    #[inline(always)]
    fn deal<S: Simd, const QUADS: bool>(
        mut vectors: [GroupVectors<S, G>; STRIDE],
    ) -> [GroupVectors<S, G>; STRIDE] {
        for plane in 0..G {
            let mut phases = [vectors[0][plane]; STRIDE];
            for (phase, vectors) in phases.iter_mut().zip(&vectors) {
                *phase = vectors[plane];
            }
            for (vectors, phase) in vectors.iter_mut().zip(F32s::deal::<STRIDE, QUADS>(phases)) {
                vectors[plane] = phase;
            }
        }
        vectors
    }
}
