//! Folding the taps along a row, by moving lanes.

use pulp::Simd;

use crate::reduce::Reduction;
use crate::simd::{F32s, Mask, Vector};
use crate::sliding::pool::group::{GroupVectors, combine_each};

/// The taps along a row.
pub(super) struct RowTaps<S: Simd> {
    /// Those that precede the phases. Each is the last phase, some pixels earlier.
    pub earlier: usize,
    unit: usize,
    /// Of the input.
    width: F32s<S>,
}

impl<S: Simd> RowTaps<S> {
    #[inline(always)]
    pub fn new(simd: S, earlier: usize, unit: usize, width: usize) -> Self {
        Self { earlier, unit, width: F32s::splat(simd, width as f32) }
    }

    /// Folds the windows that start at `columns`. `previous` is the last phase of the vector before.
    #[inline(always)]
    pub fn fold<R: Reduction, const STRIDE: usize, const G: usize>(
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
