//! The taps of a stretch of outputs along one axis, in scratch.

use std::ops::Range;

use super::Sampling;
use crate::base::Scratch;

/// Holds the taps of some outputs, and computes others when they are asked for.
pub(super) struct Table<'a> {
    sampling: &'a Sampling,
    /// The outputs that the entries were computed for.
    held: Range<usize>,
    /// The first input of each output, and the one after its last.
    bounds: &'a mut [[usize; 2]],
    /// `sampling.taps` for each output.
    weights: &'a mut [f32],
    /// The entries that were last asked for, and their inputs.
    last: (Range<usize>, Range<usize>),
}

impl<'a> Table<'a> {
    /// The scratch for `capacity` outputs. Saturates.
    pub fn bytes(sampling: &Sampling, capacity: usize) -> usize {
        let weights = Scratch::bytes_for::<f32>(capacity.saturating_mul(sampling.taps));
        Scratch::bytes_for::<[usize; 2]>(capacity).saturating_add(weights)
    }

    pub fn new(sampling: &'a Sampling, capacity: usize, scratch: &mut Scratch<'a>) -> Self {
        let (bounds, weights) = (scratch.take(capacity), scratch.take(capacity * sampling.taps));
        Self { sampling, held: 0..0, bounds, weights, last: (0..0, 0..0) }
    }

    /// The taps of the first of `remaining`, and of as many more as both limits allow.
    pub fn next(&mut self, remaining: Range<usize>, most_outputs: usize, most_inputs: usize) -> Taps<'_> {
        let (pitch, wanted) = (self.sampling.taps, remaining.len().min(most_outputs));
        let (like, shift) = self.find(remaining.start, wanted).unwrap_or_else(|| {
            self.held = remaining.start..remaining.end.min(remaining.start + self.bounds.len());
            self.last.0 = 0..0;
            self.sampling.tabulate(self.held.clone(), self.bounds, self.weights);
            (remaining.start, 0)
        });
        let skipped = like - self.held.start;
        let mut count = wanted;
        while self.inputs_of(skipped..skipped + count).len() > most_inputs {
            count -= count.div_ceil(8);
        }
        let (inputs, bounds) = (self.inputs_of(skipped..skipped + count), &self.bounds[skipped..][..count]);
        let weights = &self.weights[skipped * pitch..][..count * pitch];
        Taps { like: like..like + count, inputs, shift, pitch, bounds, weights }
    }

    /// A held output from which on `count` have the taps of those from `start` on, and by how many inputs the
    /// latter are shifted. A long axis is seldom computed twice, as most ratios repeat.
    fn find(&mut self, start: usize, count: usize) -> Option<(usize, usize)> {
        let beyond = start.checked_sub(self.held.start)?;
        if beyond + count <= self.held.len() {
            return Some((start, 0));
        }
        let [outputs, inputs] = self.sampling.period?;
        let (skipped, shift) = (beyond % outputs, beyond / outputs * inputs);
        if skipped + count > self.held.len() {
            return None;
        }
        // The edges change the taps near them.
        let (read, margin) = (self.inputs_of(skipped..skipped + count), self.sampling.taps);
        let is_inside = margin <= read.start && read.end + shift + margin <= self.sampling.inputs;
        is_inside.then_some((self.held.start + skipped, shift))
    }

    /// The inputs of some `entries`, which are not quite in order, as they drop taps of weight zero.
    fn inputs_of(&mut self, entries: Range<usize>) -> Range<usize> {
        if self.last.0 != entries {
            let widen = |[low, high]: [usize; 2], &[first, end]: &[usize; 2]| [low.min(first), high.max(end)];
            let [low, high] = self.bounds[entries.clone()].iter().fold([usize::MAX, 0], widen);
            self.last = (entries, low..high);
        }
        self.last.1.clone()
    }
}

/// The taps of a piece along one axis.
pub(super) struct Taps<'a> {
    like: Range<usize>,
    /// The inputs of those outputs, and how far those of the piece lie beyond them.
    inputs: Range<usize>,
    shift: usize,
    pitch: usize,
    bounds: &'a [[usize; 2]],
    weights: &'a [f32],
}

impl Taps<'_> {
    /// Outputs that have the same taps as the piece, but for a shift.
    #[inline(always)]
    pub fn like(&self) -> Range<usize> {
        self.like.clone()
    }

    #[inline(always)]
    pub fn outputs(&self) -> usize {
        self.bounds.len()
    }

    /// The inputs that hold every tap.
    #[inline(always)]
    pub fn inputs(&self) -> Range<usize> {
        self.inputs.start + self.shift..self.inputs.end + self.shift
    }

    /// Whether an output can have more than one tap.
    #[inline(always)]
    pub fn has_several(&self) -> bool {
        self.pitch > 1
    }

    /// [`Self::first`] and [`Self::weights`] of each output.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[f32])> {
        let (low, pitch, weights) = (self.inputs.start, self.pitch, self.weights);
        self.bounds
            .iter()
            .enumerate()
            .map(move |(i, &[first, end])| (first - low, &weights[i * pitch..][..end - first]))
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
