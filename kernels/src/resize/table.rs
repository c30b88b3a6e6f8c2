//! The taps of a stretch of outputs along one axis, in scratch.

use std::ops::Range;

use super::Sampling;
use crate::base::Scratch;

/// Holds the taps of some outputs, and computes others when they are asked for.
pub(super) struct Table<'a> {
    sampling: &'a Sampling,
    held: Range<usize>,
    /// The first input of each output, and the one after its last.
    bounds: &'a mut [[usize; 2]],
    /// `sampling.taps` for each output.
    weights: &'a mut [f32],
}

impl<'a> Table<'a> {
    /// The scratch for `capacity` outputs. Saturates.
    pub fn bytes(sampling: &Sampling, capacity: usize) -> usize {
        let weights = Scratch::bytes_for::<f32>(capacity.saturating_mul(sampling.taps));
        Scratch::bytes_for::<[usize; 2]>(capacity).saturating_add(weights)
    }

    pub fn new(sampling: &'a Sampling, capacity: usize, scratch: &mut Scratch<'a>) -> Self {
        let (bounds, weights) = (scratch.take(capacity), scratch.take(capacity * sampling.taps));
        Self { sampling, held: 0..0, bounds, weights }
    }

    /// The taps of the first of `remaining`, and of as many more as both limits allow.
    pub fn next(&mut self, remaining: Range<usize>, most_outputs: usize, most_inputs: usize) -> Taps<'_> {
        let (start, pitch) = (remaining.start, self.sampling.taps);
        let wanted = remaining.len().min(most_outputs);
        if start < self.held.start || self.held.end < start + wanted {
            self.held = start..remaining.end.min(start + self.bounds.len());
            let entries = self.bounds.iter_mut().zip(self.weights.chunks_exact_mut(pitch));
            for (output, (bounds, weights)) in self.held.clone().zip(entries) {
                let inputs = self.sampling.taps_of(output, weights);
                *bounds = [inputs.start, inputs.end];
            }
        }
        let skipped = start - self.held.start;
        let bounds = &self.bounds[skipped..][..wanted];
        // An output that drops taps of weight zero can start later than the next one, or end sooner than the last.
        let ([mut low, mut high], mut count) = (bounds[0], 0);
        for &[first, end] in bounds {
            if high.max(end) - low.min(first) > most_inputs {
                break;
            }
            (low, high, count) = (low.min(first), high.max(end), count + 1);
        }
        let weights = &self.weights[skipped * pitch..][..count * pitch];
        Taps { outputs: start..start + count, inputs: low..high, pitch, bounds: &bounds[..count], weights }
    }
}

/// The taps of a piece along one axis.
pub(super) struct Taps<'a> {
    outputs: Range<usize>,
    inputs: Range<usize>,
    pitch: usize,
    bounds: &'a [[usize; 2]],
    weights: &'a [f32],
}

impl Taps<'_> {
    #[inline(always)]
    pub fn outputs(&self) -> Range<usize> {
        self.outputs.clone()
    }

    /// The inputs that hold every tap.
    #[inline(always)]
    pub fn inputs(&self) -> Range<usize> {
        self.inputs.clone()
    }

    /// The first tap of the piece's output `index`, counted from the piece's first input.
    #[inline(always)]
    pub fn first(&self, index: usize) -> usize {
        self.bounds[index][0] - self.inputs.start
    }

    /// The weights of the piece's output `index`.
    #[inline(always)]
    pub fn weights(&self, index: usize) -> &[f32] {
        let [first, end] = self.bounds[index];
        &self.weights[index * self.pitch..][..end - first]
    }
}
