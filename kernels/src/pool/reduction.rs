//! Folding values into one, and what an average is then divided by.

use std::ops::Range;

use pulp::Simd;

use crate::element::with_element;
use crate::simd::{F32s, MAX_LANES, Vector};
use crate::{Axis, DType, Element, Scratch};

/// A way to fold values into one.
pub(crate) trait Reduction {
    const IDENTITY: f32;
    /// Whether the result is then divided by the number of values.
    const AVERAGES: bool = false;
    /// Whether a NaN can get lost, on a target whose maximum does not keep it.
    const DROPS_NAN: bool = false;

    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S>;
}

pub(crate) struct Sum;

impl Reduction for Sum {
    const IDENTITY: f32 = 0.0;
    const AVERAGES: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        total + value
    }
}

/// The largest value, or NaN if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Max;

impl Reduction for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        total.maximum(value)
    }
}

/// [`Max`] in one instruction, which may drop a NaN in `total`, for a kernel that looks for NaN itself.
pub(super) struct MaxOfNumbers;

impl Reduction for MaxOfNumbers {
    const IDENTITY: f32 = Max::IDENTITY;
    const DROPS_NAN: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(total: F32s<S>, value: F32s<S>) -> F32s<S> {
        value.at_least(total)
    }
}

/// Takes a pixel from `scratch` for padding to point at, with `identity` in each channel.
pub(crate) fn neutral_pixel(
    scratch: &mut Scratch<'_>,
    dtype: DType,
    channels: usize,
    identity: f32,
) -> *const u8 {
    with_element!(dtype, T => {
        let pixel = scratch.take::<T>(channels);
        pixel.fill(T::narrow(identity));
        pixel.as_ptr().cast()
    })
}

/// The taps that count in an average, along one axis.
///
/// Every kernel multiplies a sum by `1 / (rows * columns)`, so that they all round alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counts {
    /// The window as seen from the first position that counts.
    axis: Axis,
    /// The number of positions that count.
    len: usize,
}

impl Counts {
    /// For `axis` on `inputs` positions, with this much padding counted at each end.
    pub fn new(axis: Axis, inputs: usize, [before, after]: [usize; 2]) -> Self {
        Self { axis: Axis { start: axis.start + before as isize, ..axis }, len: before + inputs + after }
    }

    /// The same counts, numbered from `output` on.
    pub fn from(self, output: usize) -> Self {
        Self { axis: Axis { start: self.axis.position(output, 0), ..self.axis }, ..self }
    }

    /// At least 1, so that a window of padding alone gives 0.
    #[inline(always)]
    pub fn of(&self, output: usize) -> usize {
        self.axis.taps(output, self.len).len().max(1)
    }

    /// [`Self::of`] the output in each lane, for a window without dilation.
    #[inline(always)]
    pub fn of_adjacent<S: Simd>(&self, outputs: F32s<S>) -> F32s<S> {
        let first = outputs.mul_add(self.axis.stride as f32, self.axis.start as f32);
        ((first + self.axis.size as f32).at_most(self.len as f32) - first.at_least(0.0)).at_least(1.0)
    }

    /// The count of a window that lies wholly on positions that count.
    #[inline(always)]
    pub fn full(&self) -> usize {
        self.axis.size
    }

    /// Those of the first `outputs` windows that have the [`Self::full`] count.
    #[inline(always)]
    pub fn full_outputs(&self, outputs: usize) -> Range<usize> {
        self.axis.interior(outputs, self.len)
    }

    /// The count in each lane of the vector at element `first` of a row with `unit` elements a pixel.
    #[inline(always)]
    pub fn of_lanes<S: Simd>(&self, simd: S, first: usize, unit: usize) -> F32s<S> {
        let shift = unit.trailing_zeros();
        if self.of(first >> shift).min(self.of((first + S::F32_LANES - 1) >> shift)) == self.full() {
            return F32s::splat(simd, self.full() as f32);
        }
        F32s::load(simd, &self.of_each(first..first + S::F32_LANES, shift))
    }

    #[inline(never)]
    fn of_each(&self, elements: Range<usize>, shift: u32) -> [f32; MAX_LANES] {
        let mut counts = [0.0; MAX_LANES];
        counts.iter_mut().zip(elements).for_each(|(count, at)| *count = self.of(at >> shift) as f32);
        counts
    }
}
