//! The sums of a few queries.
//!
//! A register tile is a few queries, whose weights are broadcast, by a few vectors of each value.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::Line;
use super::few_queries::{SCORE_PITCH, prefetch_distance};
use super::softmax::Running;
use crate::base::order::attention::STRIP;
use crate::base::tuning::attention::VALUES_AHEAD;
use crate::base::{CACHE_LINE, Float, Grid, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, opaque, prefetch_far};

/// Adds `count` weighted values to the sums of `rows` queries, which are padded to whole lines. With
/// `running`, the sums are first multiplied by its factors. The weights of a query start [`SCORE_PITCH`]
/// lines after the last one's. Panics if a slice is too short.
///
/// # Safety
/// `values` is readable for `count` rows of `width` adjacent floats, which on the scalar target are `f32`s.
#[inline(always)]
pub(super) unsafe fn add_weighted_values(
    target: Target,
    size @ [rows, count, width]: [usize; 3],
    weights: &[Line],
    values: Grid,
    running: Option<&[Running]>,
    sums: &mut [Line],
) {
    debug_assert!(values.strides[2] == 1);
    assert!((rows - 1) * SCORE_PITCH + count.div_ceil(STRIP) <= weights.len());
    assert!(rows * width.div_ceil(STRIP) <= sums.len());
    let (weights, sums) = (weights.as_ptr().cast(), sums.as_mut_ptr().cast());
    with_float!(values.dtype, T => {
        WeightedValues::<T> { size, weights, values, running, sums, element: PhantomData }.dispatch(target)
    });
}

/// The arguments of [`add_weighted_values`], which alone makes one.
struct WeightedValues<'a, T> {
    size: [usize; 3],
    weights: *const f32,
    values: Grid,
    running: Option<&'a [Running]>,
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
            let mut row = 0;
            while row < self.size[0] {
                // SAFETY: each arm has that many queries left.
                row += unsafe {
                    match self.size[0] - row {
                        _ if const { S::IS_SCALAR } => self.all_columns::<S, 1, 8>(simd, row),
                        1 => self.all_columns::<S, 1, 8>(simd, row),
                        2 | 3 => self.all_columns::<S, 2, 4>(simd, row),
                        _ if const { S::CAPABILITIES.registers < 32 } => {
                            self.all_columns::<S, 4, 2>(simd, row)
                        }
                        _ => self.all_columns::<S, 4, 4>(simd, row),
                    }
                };
            }
        }
    }
}

impl<T: Float> WeightedValues<'_, T> {
    /// Takes tiles of `WIDEST` vectors and then narrower ones, and returns their height.
    ///
    /// # Safety
    /// `HEIGHT` queries from `row` on exist.
    #[inline(always)]
    unsafe fn all_columns<S: Simd, const HEIGHT: usize, const WIDEST: usize>(
        &self,
        simd: S,
        row: usize,
    ) -> usize {
        let (width, mut column) = (self.size[2], 0);
        while column < width {
            // SAFETY: each arm has that many vectors left, and the last a part of one.
            column += unsafe {
                match (width - column) / S::F32_LANES {
                    8.. if const { WIDEST >= 8 } => self.tile::<S, HEIGHT, 8>(simd, row, column),
                    4.. if const { WIDEST >= 4 } => self.tile::<S, HEIGHT, 4>(simd, row, column),
                    2.. => self.tile::<S, HEIGHT, 2>(simd, row, column),
                    _ => self.tile::<S, HEIGHT, 1>(simd, row, column),
                }
            };
        }
        HEIGHT
    }

    /// Returns the number of columns that it spans.
    ///
    /// # Safety
    /// `HEIGHT` queries from `row` on exist, and so do `VECTORS` from `column` on. A single one may be partial.
    #[inline(always)]
    unsafe fn tile<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let ([rows, count, width], lanes) = (self.size, S::F32_LANES);
        debug_assert!(
            row + HEIGHT <= rows && column + if VECTORS == 1 { 1 } else { VECTORS * lanes } <= width
        );
        let (stride, pitch) = (self.values.strides[1], width.next_multiple_of(STRIP));
        let ahead = prefetch_distance(self.size, &self.values, VALUES_AHEAD);
        let mut sums = [[F32s::zero(simd); VECTORS]; HEIGHT];
        // SAFETY: `add_weighted_values` has checked the weights and the sums, and its caller the values.
        unsafe {
            let weights = self.weights.add(row * SCORE_PITCH * STRIP);
            let (mut value, mut key) = (self.values.first.cast::<T>().add(column).cast_const(), 0);
            while key < count as isize {
                let mut elements = [F32s::zero(simd); VECTORS];
                for j in 0..VECTORS {
                    elements[j] = match VECTORS {
                        1 => F32s::read_partial(simd, value, lanes.min(width - column)),
                        _ => F32s::read(simd, value.add(j * lanes)),
                    };
                    if ahead != 0 && (j * lanes * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        prefetch_far(value.add(j * lanes).wrapping_offset(ahead));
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
                let factor = self.running.map_or(1.0, |running| running[row + i].factor[0]);
                for j in 0..VECTORS {
                    let place = self.sums.add((row + i) * pitch + column + j * lanes);
                    F32s::read(simd, place).mul_add(factor, sums[i][j]).write(place);
                }
            }
        }
        VECTORS * lanes
    }
}
