//! The two sides of a copy, whose axes can be put in any order.

use super::nest::{CopyAxis, FROM, TO};
use crate::base::Grid;

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub size: [usize; 3],
    pub from: Grid,
    pub to: Grid,
}

impl Transfer {
    #[inline(always)]
    pub fn axis(&self, axis: usize) -> CopyAxis {
        CopyAxis { len: self.size[axis], strides: [self.from.strides[axis], self.to.strides[axis]] }
    }

    /// The same copy, `offsets` elements further on.
    #[inline(always)]
    pub fn at(&self, offsets: [isize; 2]) -> Self {
        let moved = |grid: Grid, offset: isize| Grid {
            first: grid.first.wrapping_offset(offset * grid.dtype.size() as isize),
            ..grid
        };
        Self { size: self.size, from: moved(self.from, offsets[FROM]), to: moved(self.to, offsets[TO]) }
    }

    /// The same copy with its axes in `order`, which is a permutation.
    #[inline(always)]
    pub fn reordered(self, [a, b, c]: [usize; 3]) -> Self {
        let grid = |grid: Grid| Grid { strides: [grid.strides[a], grid.strides[b], grid.strides[c]], ..grid };
        Self { size: [self.size[a], self.size[b], self.size[c]], from: grid(self.from), to: grid(self.to) }
    }

    /// The same copy in the order of the destination's memory, with axes merged where both sides allow.
    /// Axes of length 1 come first, with strides of 0.
    #[inline]
    pub fn folded(mut self) -> Self {
        for axis in 0..3 {
            if self.size[axis] == 1 {
                self.clear(axis);
            } else if self.to.strides[axis] < 0 {
                let mut last = [0; 3];
                last[axis] = self.size[axis] - 1;
                for grid in [&mut self.from, &mut self.to] {
                    *grid = grid.at(last);
                    grid.strides[axis] = -grid.strides[axis];
                }
            }
        }
        // A stride of 0 wraps to the largest.
        let order = descending(self.to.strides.map(|stride| (stride as usize).wrapping_sub(1)));
        self = self.reordered(order);
        if self.continues(0) {
            self.size[1] *= self.size[0];
            self.clear(0);
        }
        if self.continues(1) {
            self.size[2] *= self.size[1];
            self.clear(1);
            self = self.reordered([1, 0, 2]);
        }
        self
    }

    /// A folded copy of bytes in aligned runs of four, as one of words.
    #[cfg(feature = "int8")]
    #[inline]
    pub fn in_words(&self) -> Option<Self> {
        let words = |Grid { first, dtype, strides: [plane, row, step] }: Grid| {
            let is_aligned = first.addr().is_multiple_of(4) && plane % 4 == 0 && row % 4 == 0;
            let words = Grid { first, dtype: crate::base::DType::I32, strides: [0, plane / 4, row / 4] };
            (dtype.is_byte() && step == 1 && is_aligned).then_some(words)
        };
        let [planes, rows, 4] = self.size else { return None };
        Some(Self { size: [1, planes, rows], from: words(self.from)?, to: words(self.to)? }.folded())
    }

    /// The larger of the two distances between neighbours along each axis.
    #[inline(always)]
    pub fn distances(&self) -> [usize; 3] {
        let along =
            |axis: usize| self.from.strides[axis].unsigned_abs().max(self.to.strides[axis].unsigned_abs());
        [along(0), along(1), along(2)]
    }

    /// Whether `axis` goes on where the next one ends, on both sides.
    #[inline(always)]
    fn continues(&self, axis: usize) -> bool {
        let len = self.size[axis + 1] as isize;
        [self.from, self.to].iter().all(|grid| grid.strides[axis] == grid.strides[axis + 1].wrapping_mul(len))
    }

    #[inline(always)]
    fn clear(&mut self, axis: usize) {
        (self.size[axis], self.from.strides[axis], self.to.strides[axis]) = (1, 0, 0);
    }
}

/// The axes from the largest key to the smallest. Equal ones keep their order.
#[inline(always)]
pub(super) fn descending([a, b, c]: [usize; 3]) -> [usize; 3] {
    match (a >= b, b >= c, a >= c) {
        (true, true, _) => [0, 1, 2],
        (true, false, true) => [0, 2, 1],
        (true, false, false) => [2, 0, 1],
        (false, _, true) => [1, 0, 2],
        (false, true, false) => [1, 2, 0],
        (false, false, false) => [2, 1, 0],
    }
}
