//! Folding a row of `f32` pixels into one value for each channel.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::lines::{AdjacentLines, AllLanes, Breadth, ColumnLines, FirstLanes};
use super::ordered::fold;
use super::reduction::Reduction;
use crate::base::{Arrangement, Image};
use crate::simd::{F32s, Kernel, Pair, Target};

/// Panics unless `row` is one row of `f32` in `arrangement`, not empty, with a channel for each total.
/// The scalar target cannot fold quads.
pub(super) fn fold_pixels<R: Reduction>(
    target: Target,
    row: Image<'_>,
    arrangement: Arrangement,
    totals: &mut [f32],
) {
    let reduction = PhantomData::<R>;
    match arrangement {
        Arrangement::Interleaved => FoldInterleaved { row, totals, reduction }.dispatch(target),
        Arrangement::Planar => FoldPlanes::<R, 1> { row, totals, reduction }.dispatch(target),
        Arrangement::Quads => FoldPlanes::<R, 4> { row, totals, reduction }.dispatch(target),
    }
}

struct FoldInterleaved<'a, R> {
    row: Image<'a>,
    totals: &'a mut [f32],
    reduction: PhantomData<R>,
}

impl<R: Reduction> WithSimd for FoldInterleaved<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (channels, lanes, mut channel) = (self.totals.len(), S::F32_LANES, 0);
        assert!(self.row.is_interleaved_f32() && !self.row.is_empty() && self.row.channels() == channels);
        // SAFETY: each call names channels that the row and the totals have.
        unsafe {
            while const { !S::IS_SCALAR } && channel + 8 * lanes <= channels {
                self.fold_channels(AllLanes::<Pair<Pair<Pair<F32s<S>>>>>(simd), channel);
                channel += 8 * lanes;
            }
            while const { !S::IS_SCALAR } && channel + 2 * lanes <= channels {
                self.fold_channels(AllLanes::<Pair<F32s<S>>>(simd), channel);
                channel += 2 * lanes;
            }
            while channel < channels {
                self.fold_channels(FirstLanes::up_to(simd, channels - channel), channel);
                channel += lanes;
            }
        }
    }
}

impl<R: Reduction> FoldInterleaved<'_, R> {
    /// # Safety
    /// - The row is interleaved, and not empty.
    /// - It and the totals have `breadth` channels from `first` on.
    #[inline(always)]
    unsafe fn fold_channels(&mut self, breadth: impl Breadth, first: usize) {
        let Self { row, totals, .. } = self;
        debug_assert!(row.is_interleaved_f32() && !row.is_empty() && first < totals.len());
        // SAFETY: those channels are adjacent in every pixel.
        unsafe {
            let pixel = row.first_byte().cast::<f32>().add(first);
            let lines = ColumnLines::new(breadth, pixel, row.strides().column, row.width());
            breadth.write(fold::<R, _>(lines), totals.as_mut_ptr().add(first));
        }
    }
}

/// For planes of `UNIT` channels.
struct FoldPlanes<'a, R, const UNIT: usize> {
    row: Image<'a>,
    totals: &'a mut [f32],
    reduction: PhantomData<R>,
}

impl<R: Reduction, const UNIT: usize> WithSimd for FoldPlanes<'_, R, UNIT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { row, totals, .. } = self;
        assert!(UNIT <= S::F32_LANES);
        let arrangement = if UNIT == 1 { Arrangement::Planar } else { Arrangement::Quads };
        assert!(row.is(arrangement) && !row.is_empty() && row.channels() == totals.len());
        let first = row.address::<f32>(0, 0, 0);
        for (plane, totals) in totals.as_chunks_mut::<UNIT>().0.iter_mut().enumerate() {
            let start = first.wrapping_offset(row.channel_offset(plane * UNIT));
            // SAFETY: the plane's elements are adjacent.
            let values = unsafe { std::slice::from_raw_parts(start, row.width() * UNIT) };
            if const { UNIT <= S::F32_LANES } {
                fold::<R, _>(AdjacentLines::<S, UNIT>::new(simd, values)).store_partial(totals);
            }
        }
    }
}
