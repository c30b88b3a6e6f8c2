//! The elements that are reduced to one result.

use std::ops::Range;

use crate::base::Grid;
use crate::elementwise::copy_grid;
use crate::simd::Target;

const MAX_AXES: usize = 6;

/// The reduced axes, merged where their strides allow. Their elements count in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// The length and the stride of each axis, innermost first.
    axes: [(usize, isize); MAX_AXES],
    rank: usize,
    len: usize,
    is_innermost: bool,
}

impl Line {
    /// The axes of a tensor that are `reduced`. Panics if there are over six, or if a slice is too short.
    #[inline]
    pub fn new(shape: &[usize], strides: &[isize], reduced: &[bool]) -> Self {
        let mut line = Self { axes: [(1, 0); MAX_AXES], rank: 0, len: 1, is_innermost: true };
        for axis in (0..shape.len()).rev() {
            let (len, stride) = (shape[axis], strides[axis]);
            if len == 1 || !reduced[axis] {
                line.is_innermost &= len == 1 || line.rank > 0;
                continue;
            }
            line.len *= len;
            match line.axes[..line.rank].last_mut() {
                Some((inner, step)) if step.wrapping_mul(*inner as isize) == stride => *inner *= len,
                _ => {
                    line.axes[line.rank] = (len, stride);
                    line.rank += 1;
                }
            }
        }
        line
    }

    /// Whether the tensor's last axis is reduced, not counting those of length 1.
    pub(super) fn is_innermost(&self) -> bool {
        self.is_innermost
    }

    /// The number of elements.
    #[inline]
    pub fn elements(&self) -> usize {
        self.len
    }

    /// The length of the innermost axis.
    pub(super) fn run(&self) -> usize {
        self.axes[0].0
    }

    /// The stride of the innermost axis.
    pub(super) fn step(&self) -> isize {
        self.axes[0].1
    }

    /// Whether all elements are one [`step`](Self::step) apart.
    pub(super) fn is_even(&self) -> bool {
        self.rank <= 1
    }

    /// The distance from the first element to the one at `index`.
    fn offset(&self, mut index: usize) -> isize {
        let mut offset = 0;
        for &(len, stride) in &self.axes[..self.rank] {
            offset += (index % len) as isize * stride;
            index /= len;
        }
        offset
    }

    /// Copies the elements `piece` of planes of lines. The last stride of `from` is [`Self::step`].
    ///
    /// # Safety
    /// - There are planes and lines, and `piece` is a range of a line that is not empty.
    /// - The lines are readable. `to` is writable for the piece, and shares no element with them.
    pub(super) unsafe fn gather(
        &self,
        target: Target,
        [planes, lines]: [usize; 2],
        piece: Range<usize>,
        from: Grid,
        to: Grid,
    ) {
        debug_assert!(piece.start < piece.end && piece.end <= self.len && from.strides[2] == self.step());
        if self.is_even() {
            // SAFETY: the grid is that piece of the lines.
            return unsafe {
                copy_grid(target, [planes, lines, piece.len()], from.at([0, 0, piece.start]), to)
            };
        }
        let [(run, step), (outer, outer_step), ..] = self.axes;
        let mut at = piece.start;
        while at < piece.end {
            // Either part of one run, or whole runs along the second axis.
            let len = (run - at % run).min(piece.end - at);
            let runs = if len < run { 1 } else { ((piece.end - at) / run).min(outer - at / run % outer) };
            let first = from.first.wrapping_offset(self.offset(at) * from.dtype.size() as isize);
            // A grid has room for the runs or for the planes, so a loop takes those that are fewer.
            let mut axes =
                [(planes, from.strides[0], to.strides[0]), (runs, outer_step, run as isize * to.strides[2])];
            if runs < planes {
                axes.swap(0, 1);
            }
            let [(steps, from_step, to_step), (count, from_stride, to_stride)] = axes;
            let mut from = Grid { first, strides: [from_stride, from.strides[1], step], ..from };
            let mut to = Grid {
                strides: [to_stride, to.strides[1], to.strides[2]],
                ..to.at([0, 0, at - piece.start])
            };
            for _ in 0..steps {
                // SAFETY: the grids are some of those runs, and their places in the piece.
                unsafe { copy_grid(target, [count, lines, len], from, to) };
                from.first = from.first.wrapping_offset(from_step * from.dtype.size() as isize);
                to.first = to.first.wrapping_offset(to_step * to.dtype.size() as isize);
            }
            at += runs * len;
        }
    }
}
