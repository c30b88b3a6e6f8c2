//! From sums in `i32` to a layer's output, by the [formula](super::layer) that all layers share.

mod columns;
mod scaled_rows;
mod to_bytes;
mod to_floats;

use std::ops::Range;

use pulp::{Simd, WithSimd};

pub(crate) use self::columns::{Columns, Finish};
pub(crate) use self::scaled_rows::{RowScale, ScaledRows};
use super::quantization::Rounding;
use super::{Parameters, Quantization, Rescaling};
use crate::base::{DType, Image, ImageMut};
use crate::gemm::Row;
use crate::simd::{F32s, I32s, Kernel, Target};

/// The first element of a tensor whose channels are adjacent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub first: *mut u8,
    pub dtype: DType,
}

impl Place {
    #[inline(always)]
    fn at(self, elements: isize) -> *mut u8 {
        self.first.wrapping_offset(elements.wrapping_mul(self.dtype.size() as isize))
    }
}

/// Sums to finish, which are overwritten.
pub(crate) struct Sums<'a> {
    /// A row of `pitch` for each of `rows`.
    pub values: &'a mut [i32],
    /// At least the channels, rounded up to whole vectors.
    pub pitch: usize,
    /// Only the offsets of their outputs are used, which count elements, in the residual too.
    pub rows: &'a [Row],
    /// Those of the epilogue's parameters and of its output that the columns stand for.
    pub channels: Range<usize>,
}

/// All that follows the sums of a task. They already include the integer bias.
#[derive(Clone, Copy)]
pub(crate) struct Epilogue<'a> {
    target: Target,
    parameters: Parameters<'a>,
    rescaling: Rescaling,
    rounding: Rounding,
    /// The factors of the scales, of the float bias and of the residual. They are bounded, and so are their
    /// products, so that a value is never NaN.
    ratios: [f32; 3],
    /// Whether bytes are only scaled and saturated, and no value reaches 2^31.
    is_plain: bool,
    output: Place,
    residual: Option<Place>,
}

impl<'a> Epilogue<'a> {
    /// The first of `parameters` belong to the first channel of `output`.
    #[inline]
    pub fn new(
        target: Target,
        parameters: Parameters<'a>,
        rescaling: &Rescaling,
        output: Place,
        residual: Option<Place>,
    ) -> Self {
        let Rescaling { input, output: Quantization { scale, .. }, activation, .. } = *rescaling;
        let ratios = [
            (input.scale / scale).min(f32::MAX),
            (1.0 / scale).min(f32::MAX),
            (rescaling.residual.scale / scale).min(f32::MAX / 256.0),
        ];
        let rounding = Rounding::new(rescaling.output, activation.split().0);
        let is_plain = output.dtype.is_byte()
            && rounding.only_saturates()
            && parameters.float_bias.is_none()
            && residual.is_none()
            && parameters.scales.iter().map(|scale| u32::from(scale * ratios[0] > 0.5)).sum::<u32>() == 0;
        Self { target, parameters, rescaling: *rescaling, rounding, ratios, is_plain, output, residual }
    }

    /// [`Self::new`] for interleaved images.
    #[inline]
    pub fn of_images(
        target: Target,
        parameters: Parameters<'a>,
        rescaling: &Rescaling,
        output: &mut ImageMut<'_>,
        residual: Option<Image<'_>>,
    ) -> Self {
        let place = |image: Image<'_>| Place { first: image.first_byte(), dtype: image.dtype() };
        Self::new(target, parameters, rescaling, place(output.view()), residual.map(place))
    }

    /// The same for offsets that count from so many `elements` further on.
    #[inline(always)]
    pub fn moved(&self, elements: isize) -> Self {
        let moved = |place: Place| Place { first: place.at(elements), ..place };
        Self { output: moved(self.output), residual: self.residual.map(moved), ..*self }
    }

    /// Writes the outputs for `sums`.
    ///
    /// # Safety
    /// At each row's offset, the channels of `sums` are writable in the output and readable in the residual.
    #[inline(always)]
    pub unsafe fn finish<S: Simd>(&self, simd: S, sums: Sums<'_>) {
        assert!(sums.channels.len().next_multiple_of(S::F32_LANES) <= sums.pitch);
        assert!(sums.rows.len() * sums.pitch <= sums.values.len());
        match self.output.dtype {
            DType::U8 | DType::I8 => to_bytes::ToBytes(self, sums).call(simd),
            DType::I32 => Unscaled(self, sums).call(simd),
            _ => to_floats::ToFloats(self, sums).call(simd),
        }
    }

    /// What the sums are multiplied by, for a vector of channels from `first` on.
    #[inline(always)]
    fn multipliers<S: Simd>(&self, simd: S, first: usize) -> F32s<S> {
        (load(simd, &self.parameters.scales[first..]) * self.ratios[0]).at_most(f32::MAX)
    }

    /// The same for what is then added.
    #[inline(always)]
    fn float_bias<S: Simd>(&self, simd: S, first: usize) -> F32s<S> {
        match self.parameters.float_bias {
            Some(bias) => (load(simd, &bias[first..]) * self.ratios[1]).clamp(f32::MIN, f32::MAX),
            None => F32s::zero(simd),
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> F32s<S> {
    if values.len() >= S::F32_LANES { F32s::load(simd, values) } else { F32s::load_partial(simd, values) }
}

/// [`Epilogue::finish`] for an output of `i32`, with its conditions.
struct Unscaled<'a>(&'a Epilogue<'a>, Sums<'a>);

impl WithSimd for Unscaled<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(epilogue, Sums { values, pitch, rows, channels }) = self;
        for (row, sums) in rows.iter().zip(values.chunks_exact(pitch)) {
            let to = epilogue.output.at(row[1] + channels.start as isize).cast::<i32>();
            for column in (0..channels.len()).step_by(S::F32_LANES) {
                // SAFETY: the row of sums holds whole vectors, and the output has the channels.
                unsafe {
                    I32s::read(simd, sums.as_ptr().add(column))
                        .write_partial(to.add(column), S::F32_LANES.min(channels.len() - column));
                }
            }
        }
    }
}
