//! What an average is divided by.

use std::ops::Range;

use pulp::Simd;

use crate::base::Axis;
use crate::simd::F32s;

/// The taps that count in an average, along one axis.
///
/// Every kernel multiplies a sum by `1 / (rows * columns)`, so that they all round alike.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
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

    /// Writes the count of each element of a row of outputs, which has `unit` elements a pixel.
    pub fn fill(&self, counts: &mut [f32], unit: usize) {
        let outputs = counts.len().div_ceil(unit);
        let full = self.full_outputs(outputs);
        counts.fill(self.full() as f32);
        for output in (0..full.start).chain(full.end..outputs) {
            let count = self.of(output) as f32;
            counts[output * unit..].iter_mut().take(unit).for_each(|to| *to = count);
        }
    }
}
