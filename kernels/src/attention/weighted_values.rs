//! The sums of a few queries.
//!
//! A register tile is a few queries, whose weights are broadcast, by a few vectors of each value.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Line;
use super::cache_rows::{prefetch_distance, reads_tails};
use super::few_queries::SCORE_PITCH;
use super::softmax::Running;
use crate::base::order::attention::{KEY_CHAIN, STRIP};
use crate::base::tuning::attention::VALUES_AHEAD;
use crate::base::{CACHE_LINE, Float, Grid, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, opaque, prefetch_far};

/// Multiplies the sums of `rows` queries, each padded to whole lines, by their factors, and adds `count`
/// weighted values. The weights of a query start [`SCORE_PITCH`] lines after the last one's. Panics if a slice
/// is too short.
///
/// # Safety
/// `values` is readable for `count` rows of `width` floats, as [`readable`](super::cache_rows::readable) gives them.
#[inline(always)]
pub(super) unsafe fn add_weighted_values(
    target: Target,
    size @ [rows, count, width]: [usize; 3],
    weights: &[Line],
    values: &Grid,
    running: &[Running],
    sums: &mut [Line],
) {
    debug_assert!(values.strides[2] == 1);
    assert!((rows - 1) * SCORE_PITCH + count.div_ceil(STRIP) <= weights.len());
    assert!(rows * width.div_ceil(STRIP) <= sums.len());
    let (weights, sums) = (weights.as_ptr().cast(), sums.as_mut_ptr().cast());
    let ahead = prefetch_distance(size, values, VALUES_AHEAD);
    with_float!(values.dtype, T => {
        WeightedValues::<T> { size, weights, values, running, ahead, sums, element: PhantomData }.dispatch(target)
    });
}

/// The arguments of [`add_weighted_values`], which alone makes one.
struct WeightedValues<'a, T> {
    size: [usize; 3],
    weights: *const f32,
    values: &'a Grid,
    running: &'a [Running],
    /// The distance from a read to what is prefetched with it, or 0.
    ahead: isize,
    sums: *mut f32,
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for WeightedValues<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target is given f32");
        } else {
            for chain in 0..self.size[1].div_ceil(KEY_CHAIN) {
                let (first, mut row) = (chain * KEY_CHAIN, 0);
                while row < self.size[0] {
                    // SAFETY: each arm has that many queries left.
                    row += unsafe {
                        match self.size[0] - row {
                            _ if const { S::IS_SCALAR } => self.all_columns::<S, 1, 8>(simd, row, first),
                            1 => self.all_columns::<S, 1, 8>(simd, row, first),
                            2 | 3 => self.all_columns::<S, 2, 4>(simd, row, first),
                            _ if const { S::CAPABILITIES.registers < 32 } => {
                                self.all_columns::<S, 4, 2>(simd, row, first)
                            }
                            _ => self.all_columns::<S, 4, 4>(simd, row, first),
                        }
                    };
                }
            }
        }
    }
}

impl<T: Float> WeightedValues<'_, T> {
    /// Takes tiles of `WIDEST` vectors and then narrower ones, and returns their height.
    ///
    /// # Safety
    /// `HEIGHT` queries from `row` on exist, and so does the key `first`, which starts a chain.
    #[inline(always)]
    unsafe fn all_columns<S: Simd, const HEIGHT: usize, const WIDEST: usize>(
        &self,
        simd: S,
        row: usize,
        first: usize,
    ) -> usize {
        let (width, mut column) = (self.size[2], 0);
        while column < width {
            // SAFETY: each arm has that many vectors left, and the last a part of one.
            column += unsafe {
                match (width - column) / S::F32_LANES {
                    8.. if const { WIDEST >= 8 } => self.tile::<S, HEIGHT, 8>(simd, row, first, column),
                    4.. if const { WIDEST >= 4 } => self.tile::<S, HEIGHT, 4>(simd, row, first, column),
                    2.. => self.tile::<S, HEIGHT, 2>(simd, row, first, column),
                    _ => self.tile::<S, HEIGHT, 1>(simd, row, first, column),
                }
            };
        }
        HEIGHT
    }

    /// Returns the number of columns that it spans.
    ///
    /// # Safety
    /// That of [`Self::all_columns`], and `VECTORS` from `column` on exist. A single one may be partial.
    #[inline(always)]
    unsafe fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        simd: S,
        row: usize,
        first: usize,
        column: usize,
    ) -> usize {
        let ([rows, count, width], lanes) = (self.size, S::F32_LANES);
        debug_assert!(
            row + HEIGHT <= rows && column + if VECTORS == 1 { 1 } else { VECTORS * lanes } <= width
        );
        let (stride, pitch) = (self.values.strides[1], width.next_multiple_of(STRIP));
        let fetches = const { HEIGHT > 1 || !T::IS_F32 } || self.ahead != 0;
        let mut sums = [[F32s::zero(simd); VECTORS]; HEIGHT];
        // SAFETY: `add_weighted_values` has checked the weights and the sums, and its caller the values.
        unsafe {
            let weights = self.weights.add(row * SCORE_PITCH * STRIP);
            let (mut key, end) = (first as isize, count.min(first + KEY_CHAIN) as isize);
            let mut value = self.values.first.cast::<T>().offset(key * stride).add(column).cast_const();
            while key < end {
                let mut elements = [F32s::zero(simd); VECTORS];
                for j in 0..VECTORS {
                    elements[j] = if const { VECTORS == 1 && reads_tails(S::CAPABILITIES, T::DTYPE) } {
                        F32s::read_partial(simd, value, lanes.min(width - column))
                    } else {
                        F32s::read(simd, value.add(j * lanes))
                    };
                    if fetches && (j * lanes * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        prefetch_far(value.add(j * lanes).wrapping_offset(self.ahead));
                    }
                }
                for i in 0..HEIGHT {
                    let weight = F32s::splat(simd, weights.add(i * SCORE_PITCH * STRIP).offset(key).read());
                    for j in 0..VECTORS {
                        sums[i][j] = elements[j].mul_add(weight, sums[i][j]);
                    }
                }
                (value, key) = (value.wrapping_offset(stride), opaque(key + 1));
            }
            for i in 0..HEIGHT {
                let factor = if first == 0 { self.running[row + i].factor[0] } else { 1.0 };
                for j in 0..VECTORS {
                    let place = self.sums.add((row + i) * pitch + column + j * lanes);
                    F32s::read(simd, place).mul_add(factor, sums[i][j]).write(place);
                }
            }
        }
        VECTORS * lanes
    }
}
