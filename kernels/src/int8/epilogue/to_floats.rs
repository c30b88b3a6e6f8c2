//! Scaling sums to floats. Plain `f32` results go straight to the output. Any others replace their sums,
//! take their residual and their activation there, and are rounded once on their way out.

use pulp::{Simd, WithSimd};

use super::{Epilogue, Place, Sums};
use crate::base::{Arrangement, Clamp, DType, ImageMut, with_float};
use crate::elementwise::activate;
use crate::simd::{Bytes, F32s, I32s};

/// [`Epilogue::finish`] for an output of floats, with its conditions.
pub(super) struct ToFloats<'a>(pub &'a Epilogue<'a>, pub Sums<'a>);

impl WithSimd for ToFloats<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(&epilogue, mut sums) = self;
        let Epilogue { output, residual, rescaling, .. } = epilogue;
        let (Clamp { min, max }, activation) = rescaling.activation.split();
        let is_plain = output.dtype == DType::F32 && residual.is_none() && activation.is_none();
        let (has_bias, channels) = (epilogue.parameters.float_bias.is_some(), sums.channels.clone());
        // SAFETY: each closure is given a vector of the sums, and `len` elements of the output and of the residual.
        unsafe {
            for first in channels.clone().step_by(S::F32_LANES) {
                let (multipliers, bias) =
                    (epilogue.multipliers(simd, first), epilogue.float_bias(simd, first));
                sums.down::<S>(
                    first,
                    #[inline(always)]
                    |sum, at, len| {
                        let value = I32s::read(simd, sum.cast()).to_f32() * multipliers;
                        let value = if has_bias { value + bias } else { value };
                        match is_plain {
                            true => value
                                .clamp(min, max)
                                .write_partial(output.first.cast::<f32>().offset(at), len),
                            false => value.write(sum),
                        }
                    },
                );
                if let Some(residual) = residual {
                    sums.down::<S>(
                        first,
                        #[inline(always)]
                        |sum, at, len| {
                            (F32s::read(simd, sum) + epilogue.read_residual(simd, residual, at, len))
                                .write(sum)
                        },
                    );
                }
            }
            if is_plain {
                return;
            }
            if let Some(activation) = activation {
                let size = [1, sums.rows.len(), sums.pitch];
                let values = ImageMut::dense::<f32>(
                    bytemuck::cast_slice_mut(sums.values),
                    size,
                    Arrangement::Interleaved,
                );
                activate(
                    epilogue.target,
                    activation,
                    values.select(0..channels.len().next_multiple_of(S::F32_LANES)),
                );
            }
            for first in channels.step_by(S::F32_LANES) {
                with_float!(output.dtype, T => sums.down::<S>(
                    first,
                    #[inline(always)]
                    |sum, at, len| F32s::read(simd, sum).clamp(min, max).write_partial(output.first.cast::<T>().offset(at), len),
                ));
            }
        }
    }
}

impl Sums<'_> {
    /// Visits each row's vector of the channels from `first` on, with its offset in the output and its length.
    #[inline(always)]
    fn down<S: Simd>(&mut self, first: usize, mut visit: impl FnMut(*mut f32, isize, usize)) {
        let len = S::F32_LANES.min(self.channels.end - first);
        let mut sum = self.values.as_mut_ptr().wrapping_add(first - self.channels.start).cast::<f32>();
        for row in self.rows {
            visit(sum, row[1] + first as isize, len);
            sum = sum.wrapping_add(self.pitch);
        }
    }
}

impl Epilogue<'_> {
    /// # Safety
    /// `len` is from 1 to the lane count, and `residual` has that many elements `at` that offset.
    #[inline(always)]
    unsafe fn read_residual<S: Simd>(&self, simd: S, residual: Place, at: isize, len: usize) -> F32s<S> {
        // SAFETY: either branch reads `len` elements.
        unsafe {
            if residual.dtype.is_byte() {
                let stored = Bytes::read_quarters::<1>(simd, residual.at(at), len);
                self.rescaling.residual.steps(simd, stored)[0] * self.rescaling.residual.scale
            } else {
                with_float!(residual.dtype, T => F32s::read_partial(simd, residual.at(at).cast::<T>(), len))
            }
        }
    }
}
