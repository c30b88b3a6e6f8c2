//! Finishing sums as floats, by the [formula](crate::int8::layer) of all layers. It goes row by row, as each may have
//! a scale and a zero point of its own, and takes both kinds of zero point from the sums on its way.
//!
//! Whole vectors of `f32` go straight to the output. Any other results replace their sums first.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::base::{Activation, Arrangement, DType, Image, ImageMut, with_float};
use crate::elementwise::{activate, copy_activated, copy_image};
use crate::int8::epilogue::RowScale;
use crate::int8::task::lies_like;
use crate::int8::{Parameters, Rescaling};
use crate::simd::{Bytes, F32s, I32s, Target};

/// A strip of rows, and some of their outputs.
pub(super) struct ToFloats<'a> {
    pub target: Target,
    pub parameters: Parameters<'a>,
    pub rescaling: &'a Rescaling,
    /// The sum of the weights of each output.
    pub weight_totals: &'a [i32],
    /// Of each row, unless they share the input's quantisation, whose zero point the sums have then lost already.
    pub scales: Option<&'a [RowScale]>,
    /// The sum of the inputs of each row, if the weights have zero points.
    pub totals: &'a [i32],
    /// Whole vectors for each row.
    pub sums: &'a mut [i32],
    pub residual: Option<Image<'a>>,
    pub output: ImageMut<'a>,
}

impl WithSimd for ToFloats<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let ([height, rows, len], is_f32) = (self.output.size(), self.output.dtype() == DType::F32);
        let (vectors, curve) = (len.div_ceil(S::F32_LANES), self.rescaling.activation.split().1);
        let pitch = vectors * S::F32_LANES;
        assert!(height == 1 && self.output.is(Arrangement::Interleaved) && self.sums.len() == rows * pitch);
        assert!(self.residual.is_none_or(|own| lies_like(&own, &self.output.view())));
        let is_direct = is_f32 && curve.is_none() && len == pitch;
        for first in (0..len).step_by(4 * S::F32_LANES) {
            let columns = first..len.min(first + 4 * S::F32_LANES);
            match columns.len().div_ceil(S::F32_LANES) {
                1 => self.columns::<S, 1>(simd, columns, is_direct),
                2 => self.columns::<S, 2>(simd, columns, is_direct),
                3 => self.columns::<S, 3>(simd, columns, is_direct),
                _ => self.columns::<S, 4>(simd, columns, is_direct),
            }
        }
        if is_direct {
            return;
        }
        let (values, curve) = (bytemuck::cast_slice_mut(self.sums), curve.unwrap_or(Activation::NONE));
        let mut values = ImageMut::dense::<f32>(values, [1, rows, pitch], Arrangement::Interleaved);
        if is_f32 {
            copy_activated(self.target, curve, values.view().select(0..len), self.output);
        } else {
            activate(self.target, curve, values.reborrow());
            copy_image(self.target, values.view().select(0..len), self.output);
        }
    }
}

impl ToFloats<'_> {
    /// Computes all but an activation that is no clamp. The operands have been checked, and the `columns` take `VECTORS`.
    #[inline(always)]
    fn columns<S: Simd, const VECTORS: usize>(&mut self, simd: S, columns: Range<usize>, is_direct: bool) {
        let Parameters { scales, zero_points, float_bias, .. } = self.parameters;
        let (lanes, rows, len) = (S::F32_LANES, self.output.width(), columns.len());
        let pitch = self.output.channels().next_multiple_of(lanes);
        let (clamp, input_scale) = (self.rescaling.activation.split().0, self.rescaling.input.scale);
        let clamps = clamp.min > f32::NEG_INFINITY || clamp.max < f32::INFINITY;
        let [mut multipliers, mut bias] = [[F32s::splat(simd, -0.0); VECTORS]; 2];
        let [mut weight_totals, mut points] = [[I32s::zero(simd); VECTORS]; 2];
        for j in 0..VECTORS {
            let own = columns.start + j * lanes..columns.end.min(columns.start + (j + 1) * lanes);
            // SAFETY: each slice has that length, which is from 1 to the lane count.
            unsafe {
                let scales = F32s::read_partial(simd, scales[own.clone()].as_ptr(), own.len());
                multipliers[j] = (scales * input_scale).at_most(f32::MAX);
                weight_totals[j] =
                    I32s::read_partial(simd, self.weight_totals[own.clone()].as_ptr(), own.len());
                if let Some(values) = float_bias {
                    bias[j] = F32s::read_partial(simd, values[own.clone()].as_ptr(), own.len());
                }
                if let Some(values) = zero_points {
                    points[j] = I32s::read_partial(simd, values[own.clone()].as_ptr(), own.len());
                }
            }
        }
        let (row_scales, totals) = (self.scales, self.totals);
        let residual = self.residual.map(|residual| residual.select(columns.clone()));
        let adds_vectors = residual.is_some_and(|own| own.dtype() == DType::F32 && len == VECTORS * lanes);
        let (output, stride) = (
            self.output.first_byte().cast::<f32>().wrapping_add(columns.start),
            self.output.strides().column,
        );
        let (first_sum, first_residual) =
            (self.sums[columns.start..].as_mut_ptr(), residual.map(|own| own.first_byte()));
        for row in 0..rows {
            let (mut sums, mut values) = ([I32s::zero(simd); VECTORS], multipliers);
            let at = stride.wrapping_mul(row as isize);
            // SAFETY: the row of sums holds whole vectors, and both images have `len` elements `at` that offset.
            unsafe {
                let own_sums = first_sum.add(row * pitch);
                for j in 0..VECTORS {
                    sums[j] = I32s::read(simd, own_sums.add(j * lanes));
                }
                if zero_points.is_some() {
                    for j in 0..VECTORS {
                        sums[j] = sums[j] - points[j] * I32s::splat(simd, totals[row]);
                    }
                }
                if let Some(scales) = row_scales {
                    for j in 0..VECTORS {
                        sums[j] = sums[j] - weight_totals[j] * I32s::splat(simd, scales[row].zero_point);
                        values[j] = values[j] * scales[row].scale;
                    }
                }
                for j in 0..VECTORS {
                    values[j] = sums[j].to_f32() * values[j] + bias[j];
                }
                if let (true, Some(first)) = (adds_vectors, first_residual) {
                    for j in 0..VECTORS {
                        values[j] =
                            values[j] + F32s::read(simd, first.cast::<f32>().offset(at).add(j * lanes));
                    }
                } else if let Some(residual) = &residual {
                    self.add_residual(simd, residual, at, &mut values);
                }
                if clamps {
                    for j in 0..VECTORS {
                        values[j] = values[j].clamp(clamp.min, clamp.max);
                    }
                }
                let to = if is_direct { output.offset(at) } else { own_sums.cast() };
                for j in 0..VECTORS {
                    values[j].write(to.add(j * lanes));
                }
            }
        }
    }

    /// # Safety
    /// A row of `residual` starts `at` that offset, and its channels take `VECTORS`.
    #[inline(always)]
    unsafe fn add_residual<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        residual: &Image<'_>,
        at: isize,
        values: &mut [F32s<S>; VECTORS],
    ) {
        let (dtype, len, quantization) = (residual.dtype(), residual.channels(), self.rescaling.residual);
        // SAFETY: either branch reads the row's channels.
        unsafe {
            let row = residual.first_byte().offset(at * dtype.size() as isize);
            if dtype.is_byte() {
                let steps = quantization.steps(simd, Bytes::read_quarters::<VECTORS>(simd, row, len));
                for j in 0..VECTORS {
                    values[j] = values[j] + steps[j] * quantization.scale;
                }
                return;
            }
            with_float!(dtype, T => for j in 0..VECTORS {
                let first = j * S::F32_LANES;
                let len = S::F32_LANES.min(len - first);
                values[j] = values[j] + F32s::read_partial(simd, row.cast::<T>().add(first), len);
            });
        }
    }
}
