//! Any number of axes of a copy, as nested loops.

use std::ops::Deref;

/// The most axes that a copy has.
const MAX_AXES: usize = 6;

/// One axis of a copy.
#[derive(Clone, Copy, Debug)]
pub struct CopyAxis {
    /// Its length.
    pub len: usize,
    /// The distances in elements between neighbours, in the source and in the destination.
    pub strides: [isize; 2],
}

/// The source's index in a pair of strides or offsets.
pub(super) const FROM: usize = 0;
/// The destination's.
pub(super) const TO: usize = 1;

impl CopyAxis {
    pub(super) const ABSENT: Self = Self { len: 1, strides: [0; 2] };
}

/// Axes of more than one element, the innermost first. It dereferences to them.
#[derive(Clone, Copy)]
pub(super) struct Nest {
    axes: [CopyAxis; MAX_AXES],
    count: usize,
}

impl Nest {
    pub const EMPTY: Self = Self { axes: [CopyAxis::ABSENT; MAX_AXES], count: 0 };

    /// Adds an outermost axis, unless it has one element.
    #[inline]
    pub fn push(&mut self, axis: CopyAxis) {
        if axis.len > 1 {
            self.axes[self.count] = axis;
            self.count += 1;
        }
    }

    /// Adds an axis where it lies in the order of the destination's memory, unless it has one element.
    #[inline]
    pub fn insert(&mut self, axis: CopyAxis) {
        self.push(axis);
        let mut at = self.count.saturating_sub(1);
        while at > 0 && self.axes[at - 1].strides[TO].abs() > self.axes[at].strides[TO].abs() {
            self.axes.swap(at - 1, at);
            at -= 1;
        }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) -> CopyAxis {
        let axis = self[index];
        for at in index..MAX_AXES {
            self.axes[at] = self.axes.get(at + 1).copied().unwrap_or(CopyAxis::ABSENT);
        }
        self.count -= 1;
        axis
    }

    /// Removes the axis that has `stride` on one `side`, if there is one.
    #[inline]
    pub fn take(&mut self, side: usize, stride: isize) -> Option<CopyAxis> {
        self.iter().position(|axis| axis.strides[side] == stride).map(|index| self.remove(index))
    }

    /// Removes the first axis that has the least `key`.
    #[inline]
    pub fn take_least(&mut self, key: impl Fn(&CopyAxis) -> usize) -> CopyAxis {
        let least = (0..self.count).min_by_key(|&index| key(&self[index]));
        least.map_or(CopyAxis::ABSENT, |index| self.remove(index))
    }

    /// The product of the lengths.
    #[inline]
    pub fn places(&self) -> usize {
        self.iter().map(|axis| axis.len).product()
    }

    /// Calls `visit` with the two offsets of each place, in order.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "an iterator's adapters stay out of line")]
    pub fn for_each(&self, mut visit: impl FnMut([isize; 2])) {
        let moved = |[from, to]: [isize; 2], axis: &CopyAxis, steps: isize| {
            [from + steps * axis.strides[FROM], to + steps * axis.strides[TO]]
        };
        let (innermost, mut indices, mut offsets) = (self.axes[0], [0; MAX_AXES], [0; 2]);
        'places: loop {
            for step in 0..innermost.len {
                visit(moved(offsets, &innermost, step as isize));
            }
            for level in 1..self.count {
                let (axis, index) = (&self.axes[level], indices[level]);
                if index + 1 < axis.len {
                    (offsets, indices[level]) = (moved(offsets, axis, 1), index + 1);
                    continue 'places;
                }
                (offsets, indices[level]) = (moved(offsets, axis, -(index as isize)), 0);
            }
            return;
        }
    }
}

impl Deref for Nest {
    type Target = [CopyAxis];

    #[inline(always)]
    fn deref(&self) -> &[CopyAxis] {
        &self.axes[..self.count]
    }
}
