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

use pulp::{Simd, WithSimd};

use super::counts::Counts;
use super::group::{GroupOutputs, GroupVectors, combine_each};
use crate::base::order::sliding::{FEWEST_INTERLEAVED_PLANES, SMALL_POOL_SIDES};
use crate::base::{Arrangement, Clamp, Float, Image, ImageMut, MAX_LANES, Window, with_float};
use crate::reduce::Reduction;
use crate::simd::{F32s, Kernel, Mask, Span, Target, Vector, Vouched, counting, opaque, shortest_row};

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

/// The `count` rows under a run, in `G` planes of `len` elements.
struct PlaneLines<const G: usize> {
    first: *const u8,
    /// Their offsets, in elements.
    planes: [isize; G],
    len: usize,
    pitch: usize,
    count: usize,
}

impl<const G: usize> PlaneLines<G> {
    /// Folds `N` vectors from element `start` on with those below them, into `totals`. Elements outside
    /// the planes are padding.
    ///
    /// # Safety
    /// The planes are readable as `T`, and long enough for a [`Span`].
    #[inline(always)]
    unsafe fn fold<S: Simd, R: Reduction, T: Float, const N: usize>(
        &self,
        totals: &mut [GroupVectors<S, G>; N],
        start: isize,
    ) {
        let (simd, lanes, pitch) = (totals[0][0].simd, S::F32_LANES as isize, self.pitch as isize);
        let last = start + (self.count as isize - 1) * pitch;
        if self.count > 0 && start >= 0 && last + N as isize * lanes <= self.len as isize {
            let mut at = start;
            // SAFETY: every vector from `start` to `last` lies within the planes.
            unsafe {
                *totals = self.read::<S, T, N>(simd, at);
                while at < last {
                    at = opaque(at + pitch);
                    let values = self.read::<S, T, N>(simd, at);
                    for i in 0..N {
                        totals[i] = combine_each::<S, R, G>(totals[i], values[i]);
                    }
                }
            }
            return;
        }
        // The totals move up in turn, so that the code for an edge exists once.
        for vector in 0..if N == 1 { 1 } else { opaque(N as isize) } {
            let (mut folded, mut at) = ([F32s::splat(simd, R::IDENTITY); G], start + vector * lanes);
            for _ in 0..self.count {
                // SAFETY: the planes are readable, and long enough for a span.
                folded = combine_each::<S, R, G>(folded, unsafe { self.read_edge::<S, R, T>(simd, at) });
                at = opaque(at + pitch);
            }
            for i in 1..N {
                totals[i - 1] = totals[i];
            }
            totals[N - 1] = folded;
        }
    }

    /// # Safety
    /// The planes have `N` vectors of `T` from element `at` on.
    #[inline(always)]
    unsafe fn read<S: Simd, T: Float, const N: usize>(&self, simd: S, at: isize) -> [GroupVectors<S, G>; N] {
        debug_assert!(at >= 0 && at as usize + N * S::F32_LANES <= self.len);
        let (from, mut values) = (self.first.cast::<T>().wrapping_offset(at), [[F32s::zero(simd); G]; N]);
        for (vector, values) in values.iter_mut().enumerate() {
            for (value, plane) in values.iter_mut().zip(self.planes) {
                // SAFETY: this is one of the `N` vectors from `at` on.
                *value = unsafe { F32s::read(simd, from.wrapping_offset(plane).add(vector * S::F32_LANES)) };
            }
        }
        values
    }

    /// Reads a vector that may overhang the planes.
    ///
    /// # Safety
    /// The planes are readable as `T`, and long enough for a [`Span`].
    #[inline(always)]
    unsafe fn read_edge<S: Simd, R: Reduction, T: Float>(&self, simd: S, at: isize) -> GroupVectors<S, G> {
        let (lanes, identity) = (S::F32_LANES as isize, F32s::splat(simd, R::IDENTITY));
        let (first, end) = ((-at).clamp(0, lanes), (self.len as isize - at).clamp(0, lanes));
        let mut values = [identity; G];
        if first < end {
            let span = Span::<S, T>::new(simd, at, self.len);
            let padding = identity.splice(first as usize, F32s::zero(simd).splice(end as usize, identity));
            for (value, plane) in values.iter_mut().zip(self.planes) {
                // SAFETY: a span reads only within its plane.
                *value = unsafe { span.read(self.first.cast::<T>().wrapping_offset(plane)) };
                if const { R::IDENTITY != 0.0 } {
                    *value = value.or_bits(padding);
                }
            }
        }
        values
    }
}

/// The taps along a row.
struct RowTaps<S: Simd> {
    /// Those that precede the phases. Each is the last phase, some pixels earlier.
    earlier: usize,
    unit: usize,
    /// Of the input.
    width: F32s<S>,
}

impl<S: Simd> RowTaps<S> {
    #[inline(always)]
    fn new(simd: S, earlier: usize, unit: usize, width: usize) -> Self {
        Self { earlier, unit, width: F32s::splat(simd, width as f32) }
    }

    /// Folds the windows that start at `columns`. `previous` is the last phase of the vector before.
    #[inline(always)]
    fn fold<R: Reduction, const STRIDE: usize, const G: usize>(
        &self,
        mut columns: F32s<S>,
        previous: GroupVectors<S, G>,
        phases: [GroupVectors<S, G>; STRIDE],
    ) -> GroupVectors<S, G> {
        let mut totals = phases[0];
        if self.earlier > 0 {
            totals = self.pad::<R, G>(self.delay(previous, phases[STRIDE - 1], self.earlier), &mut columns);
            let mut pixels = if STRIDE == 1 { self.earlier - 1 } else { 0 };
            while pixels > 0 {
                let tap = self.pad::<R, G>(self.delay(previous, phases[0], pixels), &mut columns);
                (totals, pixels) = (combine_each::<S, R, G>(totals, tap), pixels - 1);
            }
            totals = combine_each::<S, R, G>(totals, self.pad::<R, G>(phases[0], &mut columns));
        } else {
            totals = self.pad::<R, G>(totals, &mut columns);
        }
        for &phase in &phases[1..] {
            totals = combine_each::<S, R, G>(totals, self.pad::<R, G>(phase, &mut columns));
        }
        totals
    }

    /// The vectors that start `pixels` before `current`, which is at most a whole one.
    #[inline(always)]
    fn delay<const G: usize>(
        &self,
        previous: GroupVectors<S, G>,
        mut current: GroupVectors<S, G>,
        pixels: usize,
    ) -> GroupVectors<S, G> {
        for (current, previous) in current.iter_mut().zip(previous) {
            *current = current.delayed(previous, pixels * self.unit);
        }
        current
    }

    /// Puts padding where `columns` lie outside the input, and moves them on to the next tap.
    #[inline(always)]
    fn pad<R: Reduction, const G: usize>(
        &self,
        mut tap: GroupVectors<S, G>,
        columns: &mut F32s<S>,
    ) -> GroupVectors<S, G> {
        let simd = columns.simd;
        let inside = F32s::splat(simd, -1.0).less(*columns).and(columns.less(self.width));
        for value in &mut tap {
            *value = F32s::select(inside, *value, F32s::splat(simd, R::IDENTITY));
        }
        *columns = *columns + 1.0;
        tap
    }
}

/// The output pixel in each lane, as a run goes by.
#[derive(Clone, Copy)]
struct LanePixels<S: Simd> {
    rows: F32s<S>,
    columns: F32s<S>,
    /// The rows and the columns from one vector to the next.
    steps: [f32; 2],
    /// The column at which a run enters the next row.
    wrap: f32,
}

impl<S: Simd> LanePixels<S> {
    #[inline(always)]
    fn new(simd: S, unit: usize, width: usize, one_run: bool) -> Self {
        let wrap = if one_run { width as f32 } else { 2.0 * FURTHEST as f32 };
        let lanes = F32s::load(simd, bytemuck::cast_slice::<_, f32>(&const { counting::<MAX_LANES>(0, 1) }));
        let pixels = (lanes.bits_to_number() / unit as f32).floor();
        let (rows, step) = ((pixels / wrap).floor(), (S::F32_LANES / unit) as f32);
        let whole_rows = (step / wrap).floor();
        Self { rows, columns: pixels - rows * wrap, steps: [whole_rows, step - whole_rows * wrap], wrap }
    }

    #[inline(always)]
    fn advance<const STRIDE: usize>(&mut self) {
        self.columns = self.columns + self.steps[1];
        if STRIDE == 1 {
            let (stays, rows) = (self.columns.less(self.wrap), self.rows + self.steps[0]);
            self.columns = F32s::select(stays, self.columns, self.columns - self.wrap);
            self.rows = F32s::select(stays, rows, rows + 1.0);
        }
    }
}
