//! Cutting output channels into panels, each as wide as one register tile.

use std::ops::Range;

use super::shapes::best_vectors;
use crate::simd::Target;

/// How the output channels are cut. Each group's last panel may be narrower.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Panels {
    groups: usize,
    outputs: usize,
    /// The channels that one vector serves.
    per_vector: usize,
    pub lanes: usize,
    /// The channels of a full panel.
    pub width: usize,
}

/// Neighbouring output channels of one group.
#[derive(Clone, Debug)]
pub(crate) struct Panel {
    pub group: usize,
    /// Counted over all groups.
    pub channels: Range<usize>,
    /// The elements in one of its packed rows: whole vectors.
    pub pitch: usize,
    /// The sum of the pitches of all earlier panels.
    pub start: usize,
}

impl Panels {
    /// Panels of `vectors` vectors, in which a channel takes two lanes if `paired`.
    pub fn of_vectors([groups, outputs]: [usize; 2], target: Target, paired: bool, vectors: usize) -> Self {
        let lanes = target.lanes();
        let per_vector = lanes >> usize::from(paired);
        Self { groups, outputs, per_vector, lanes, width: vectors * per_vector }
    }

    /// Panels for the best tile, unless that leaves a last one of a single vector, which is slow.
    pub fn new([groups, outputs]: [usize; 2], target: Target, paired: bool) -> Self {
        let [best, other] = [best_vectors(target.capabilities()), 3]
            .map(|n| Self::of_vectors([groups, outputs], target, paired, n));
        let leaves_one = |panels: Self| (1..=panels.per_vector).contains(&(outputs % panels.width));
        if leaves_one(best) && !leaves_one(other) && other.width.is_multiple_of(4) { other } else { best }
    }

    /// Where a range of channels may start.
    pub fn grain(&self) -> usize {
        if self.groups > 1 { self.outputs } else { self.width }
    }

    /// The vectors in a row of the widest panel.
    pub fn vectors(&self) -> usize {
        self.width.min(self.outputs).div_ceil(self.per_vector)
    }

    /// The sum of all pitches.
    #[inline]
    pub fn total_pitch(&self) -> usize {
        self.groups.saturating_mul(self.pitch(self.outputs))
    }

    #[inline(always)]
    fn pitch(&self, channels: usize) -> usize {
        ((channels + self.per_vector - 1) >> self.per_vector.trailing_zeros()) * self.lanes
    }

    #[inline(always)]
    pub fn all(&self) -> impl Iterator<Item = Panel> + Clone + use<> {
        self.within(0..self.groups * self.outputs)
    }

    /// The panels that make up `channels`. Panics unless it starts and ends where panels do.
    #[inline(always)]
    pub fn within(&self, channels: Range<usize>) -> impl Iterator<Item = Panel> + Clone + use<> {
        let (panels, total) = (*self, self.groups * self.outputs);
        assert!(
            channels.end <= total && (channels.start == 0 || channels.start.is_multiple_of(self.grain()))
        );
        assert!(channels.end == total || channels.end.is_multiple_of(self.grain()));
        let mut first = channels.start;
        let mut group = if self.groups == 1 { 0 } else { first / self.outputs };
        let mut start = group * self.pitch(self.outputs) + self.pitch(first - group * self.outputs);
        std::iter::from_fn(move || {
            (first < channels.end).then(|| {
                let group_end = (group + 1) * panels.outputs;
                let end = group_end.min(first + panels.width);
                let panel = Panel { group, channels: first..end, pitch: panels.pitch(end - first), start };
                (group, first, start) = (group + usize::from(end == group_end), end, start + panel.pitch);
                panel
            })
        })
    }
}
