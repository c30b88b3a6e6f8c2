//! Pooling overlapping windows one direction at a time.
//!
//! The lines at each position along the sweep are folded once. They wait in a small ring, where
//! every window that covers them finds them.
//!
//! At stride 1, [`TILE`] neighbouring windows also share their common middle, in either direction.
//! Four windows of 13 then take 17 steps in place of 48. Tiles start at multiples of four in the
//! whole output, so the order of a sum does not depend on how the work is cut. A running sum would
//! be cheaper still, but it drifts and smears NaN.

use std::convert::identity;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::group::{GROUP, GroupVectors, OutputLine, PoolSweep, ProblemGroup, combine_each};
use crate::base::order::sliding::SHARING_WINDOWS as TILE;
use crate::base::{Axis, DType, Scratch};
use crate::reduce::Reduction;
use crate::simd::{Capable, F32s, Kernel, Mask, Target, Vector, Vouched, opaque};
use crate::sliding::channelwise::Sweep;

/// The windows along `axis` that are computed together.
#[inline(always)]
pub(super) fn tile(axis: Axis) -> usize {
    if axis.stride == 1 && axis.dilation == 1 && axis.size >= TILE - 1 { TILE } else { 1 }
}

/// The elements of the ring, for windows on `inputs` positions along a sweep. Saturates.
pub(super) fn ring_len(target: Target, axis: Axis, inputs: usize) -> usize {
    slots(axis, inputs).saturating_mul(TILE * GROUP * target.lanes())
}

#[inline(always)]
fn slots(axis: Axis, inputs: usize) -> usize {
    axis.span(tile(axis)).min(inputs).next_power_of_two()
}

/// Returns whether the results stand. They do not if `R` may have dropped a NaN.
///
/// # Safety
/// - The sweep is [valid](Sweep#validity) on `target`.
/// - It is interleaved, and its input is `f32`.
pub(super) unsafe fn run<R: Reduction>(
    target: Target,
    pool: PoolSweep<'_>,
    mut scratch: Scratch<'_>,
) -> bool {
    debug_assert!(pool.sweep.suits_lanes(target.lanes()) && pool.sweep.input_type == DType::F32);
    let ring = scratch.take(ring_len(target, pool.sweep.along.axis, pool.sweep.along.inputs));
    // SAFETY: the ring has its length, and the other conditions are this function's.
    PoolOverlapping::<R> { pool, ring, _vouched: unsafe { Vouched::new() } }.dispatch(target)
}

/// Under the conditions of [`run`], with a ring of [`ring_len`].
struct PoolOverlapping<'a, R> {
    pool: PoolSweep<'a>,
    ring: &'a mut [f32],
    _vouched: Vouched<R>,
}

impl<R: Reduction> WithSimd for PoolOverlapping<'_, R> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        if const { S::CAPABILITIES.registers >= 32 } {
            self.pool::<S, GROUP>(simd)
        } else {
            self.pool::<S, 2>(simd)
        }
    }
}

/// The positions across that are pooled together.
struct SeparableBand<'a, S: Simd> {
    /// Those of a tile that the sweep has.
    present: Range<usize>,
    outputs: [OutputLine<S>; TILE],
    source: BandSource<'a>,
}

enum BandSource<'a> {
    /// One window, with these lines counted from this offset.
    Lines(isize, &'a [isize]),
    /// A tile, whose first window starts at this position across.
    Tile(isize),
}

impl<R: Reduction> PoolOverlapping<'_, R> {
    #[inline(always)]
    fn pool<S: Simd, const G: usize>(self, simd: S) -> bool {
        const { assert!(G <= GROUP) };
        let sweep = *self.pool.sweep;
        let (pool, ring) = (PoolSweep { sweep: &sweep, ..self.pool }, self.ring.as_mut_ptr());
        let (across, grouped) = (sweep.across, pool.grouped::<S>(G));
        let size = tile(across.axis);
        let mut first = -((sweep.origin[0] & (size - 1)) as isize);
        while first < across.outputs as isize {
            let present = clip(first, size, across.outputs);
            let mut outputs = [pool.line::<S, R>(simd, first.max(0) as usize); TILE];
            for (i, line) in outputs[..present.end].iter_mut().enumerate().skip(present.start + 1) {
                *line = pool.line::<S, R>(simd, (first + i as isize) as usize);
            }
            let source = if size == TILE {
                BandSource::Tile(across.axis.start + first)
            } else {
                let (taps, offsets) = sweep.taps_across(first as usize);
                BandSource::Lines(offsets.input, &sweep.lines[..taps.len()])
            };
            let (band, mut stands) = (SeparableBand { present, outputs, source }, true);
            // SAFETY: the band is the sweep's, and `run` has made room for the ring.
            unsafe {
                if const { !S::IS_SCALAR } {
                    for problem in (0..grouped).step_by(G) {
                        stands &= Self::pool_band::<S, G>(
                            &pool,
                            ProblemGroup::new(simd, &pool, problem),
                            &band,
                            ring,
                        );
                    }
                }
                for problem in grouped..sweep.problems {
                    stands &=
                        Self::pool_band::<S, 1>(&pool, ProblemGroup::new(simd, &pool, problem), &band, ring);
                }
            }
            if !stands {
                return false;
            }
            first += size as isize;
        }
        true
    }

    /// # Safety
    /// - The sweep meets the conditions of [`run`], and the band and the group are part of it.
    /// - `ring` is writable for [`ring_len`] elements.
    #[inline(always)]
    unsafe fn pool_band<S: Simd, const G: usize>(
        pool: &PoolSweep<'_>,
        group: ProblemGroup<'_, S, R, G>,
        band: &SeparableBand<'_, S>,
        ring: *mut f32,
    ) -> bool {
        debug_assert!(G <= GROUP && band.present.end <= TILE);
        let (sweep, simd) = (pool.sweep, group.simd);
        let (along, axis) = (sweep.along, sweep.along.axis);
        let ring = LineRing::<S, G> { simd, first: ring, last_slot: slots(axis, along.inputs) - 1 };
        let (size, mut ready) = (tile(axis), 0);
        let mut numbers = F32s::zero(simd).equal(0.0);
        let mut first = -((sweep.origin[1] & (size - 1)) as isize);

        while first < along.outputs as isize {
            let start = axis.start + first * axis.stride as isize;
            let end = (start + axis.span(size) as isize).min(along.inputs as isize);
            let fresh = ready.max(start)..end;
            ready = ready.max(end);
            // SAFETY: these positions lie on the input, and the source is the band's.
            unsafe { Self::fill(sweep, &group, &band.source, fresh, ring, &mut numbers) };

            for i in band.present.clone() {
                // SAFETY: the ring holds every position of the input that these windows cover.
                let read = identity(
                    #[inline(always)]
                    |at: isize| unsafe { ring.read(at, i) },
                );
                let mut totals = if size == TILE {
                    Self::fold_tile(&group, start, axis.size, along.inputs, read)
                } else {
                    let (output, taps) = (first as usize, axis.taps(first as usize, along.inputs));
                    [Self::fold(
                        &group,
                        taps,
                        #[inline(always)]
                        |tap| read(axis.position(output, tap)),
                    ); TILE]
                };
                // The totals move up in turn, so that the code which finishes them exists once.
                for output in first..(first + size as isize).min(along.outputs as isize) {
                    if output >= 0 {
                        // SAFETY: the sweep has this output.
                        unsafe { group.finish(totals[0], &band.outputs[i], output as usize) };
                    }
                    totals = [totals[1], totals[2], totals[3], totals[3]];
                }
            }
            first = opaque(first + size as isize);
        }
        numbers.all()
    }

    /// Folds the lines at `positions` into the ring. Lanes that meet a NaN leave `numbers`.
    ///
    /// # Safety
    /// - The sweep meets the conditions of [`run`], and has the group, the source's lines and the positions.
    /// - The ring's memory is writable.
    #[inline(always)]
    unsafe fn fill<S: Simd, const G: usize>(
        sweep: &Sweep<'_>,
        group: &ProblemGroup<'_, S, R, G>,
        source: &BandSource<'_>,
        positions: Range<isize>,
        ring: LineRing<S, G>,
        numbers: &mut <F32s<S> as Vector>::Mask,
    ) {
        let Sweep { along, across, .. } = *sweep;
        debug_assert!(positions.is_empty() || positions.start >= 0 && positions.end <= along.inputs as isize);
        for position in positions {
            let column = opaque(position * along.steps.input);
            let mut read = identity(
                #[inline(always)]
                |offset: isize| {
                    // SAFETY: the callers below keep to lines of the input.
                    let values = unsafe { group.read::<f32>(column + offset) };
                    if const { R::DROPS_NAN && !F32s::<S>::BOUNDS_KEEP_NAN } {
                        let mut all = values[0].are_numbers(values[G - 1]);
                        for i in 1..G / 2 {
                            all = all.and(values[i].are_numbers(values[G - 1 - i]));
                        }
                        *numbers = numbers.and(all);
                    }
                    values
                },
            );
            match *source {
                BandSource::Lines(top, lines) => {
                    let line = identity(
                        #[inline(always)]
                        |i: usize| read(top + lines[i]),
                    );
                    // SAFETY: line 0 is below `TILE`.
                    unsafe { ring.write(position, 0, Self::fold(group, 0..lines.len(), line)) };
                }
                BandSource::Tile(top) => {
                    let line = identity(
                        #[inline(always)]
                        |at: isize| read(at * across.steps.input),
                    );
                    let totals = Self::fold_tile(group, top, across.axis.size, across.inputs, line);
                    for (i, &totals) in totals.iter().enumerate() {
                        // SAFETY: there are `TILE` totals.
                        unsafe { ring.write(position, i, totals) };
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn fold<S: Simd, const G: usize>(
        group: &ProblemGroup<'_, S, R, G>,
        mut indices: Range<usize>,
        mut read: impl FnMut(usize) -> GroupVectors<S, G>,
    ) -> GroupVectors<S, G> {
        let Some(first) = indices.next() else { return group.identity() };
        let mut totals = read(first);
        for index in indices {
            totals = combine_each::<S, R, G>(totals, read(index));
        }
        totals
    }

    /// Folds the windows of `size` that start at `start` and at the next positions. Those outside
    /// `0..len` are not read.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]
    fn fold_tile<S: Simd, const G: usize>(
        group: &ProblemGroup<'_, S, R, G>,
        start: isize,
        size: usize,
        len: usize,
        mut read: impl FnMut(isize) -> GroupVectors<S, G>,
    ) -> [GroupVectors<S, G>; TILE] {
        let (middle, end) = (start + TILE as isize - 1, start + size as isize);
        let common = middle.max(0) as usize..end.clamp(0, len as isize) as usize;
        let mut totals = [Self::fold(
            group,
            common,
            #[inline(always)]
            |at| read(at as isize),
        ); TILE];
        let mut read_or_pad = identity(
            #[inline(always)]
            |at: isize| if (at as usize) < len { read(at) } else { group.identity() },
        );
        for i in (0..TILE - 1).rev() {
            totals[i] = combine_each::<S, R, G>(totals[i + 1], read_or_pad(start + i as isize));
        }
        let mut beyond = read_or_pad(end);
        for i in 1..TILE {
            totals[i] = combine_each::<S, R, G>(totals[i], beyond);
            if i + 1 < TILE {
                beyond = combine_each::<S, R, G>(beyond, read_or_pad(end + i as isize));
            }
        }
        totals
    }
}

/// The `i` below `size` for which `first + i` lies in `0..len`.
#[inline(always)]
fn clip(first: isize, size: usize, len: usize) -> Range<usize> {
    (-first).max(0) as usize..size.min((len as isize - first) as usize)
}

/// The folded lines of a band, at the latest positions along the sweep.
#[derive(Clone, Copy)]
struct LineRing<S, const G: usize> {
    simd: S,
    first: *mut f32,
    /// One less than a power of two.
    last_slot: usize,
}

impl<S: Simd, const G: usize> LineRing<S, G> {
    #[inline(always)]
    fn place(self, position: isize, line: usize) -> *mut f32 {
        let slot = line * (self.last_slot + 1) + (position as usize & self.last_slot);
        self.first.wrapping_add(slot * G * S::F32_LANES)
    }

    /// # Safety
    /// The ring's memory is readable, and `line` is below [`TILE`].
    #[inline(always)]
    unsafe fn read(self, position: isize, line: usize) -> GroupVectors<S, G> {
        debug_assert!(line < TILE);
        let (from, mut values) = (self.place(position, line), [F32s::zero(self.simd); G]);
        for (i, value) in values.iter_mut().enumerate() {
            // SAFETY: each slot of each line holds `G` vectors.
            *value = unsafe { F32s::read(self.simd, from.add(i * S::F32_LANES)) };
        }
        values
    }

    /// # Safety
    /// The ring's memory is writable, and `line` is below [`TILE`].
    #[inline(always)]
    unsafe fn write(self, position: isize, line: usize, values: GroupVectors<S, G>) {
        debug_assert!(line < TILE);
        let to = self.place(position, line);
        for (i, value) in values.into_iter().enumerate() {
            // SAFETY: each slot of each line holds `G` vectors.
            unsafe { value.write(to.add(i * S::F32_LANES)) };
        }
    }
}
