//! Axes that all operands of a call share.

use std::ops::{Deref, Range};

use super::call::OPERANDS;

const MAX_AXES: usize = 6;

/// For each operand, a distance in elements.
pub(super) type Offsets = [isize; OPERANDS];

/// One axis of a call.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Its length, which is not zero.
    pub len: usize,
    /// Those of the output, the input, the residual, the scale and the bias.
    pub strides: Offsets,
}

impl Axis {
    pub(super) const UNIT: Self = Self { len: 1, strides: [0; OPERANDS] };

    /// Moves `offsets` by `steps` along the axis.
    #[inline]
    pub(super) fn advance(&self, mut offsets: Offsets, steps: usize) -> Offsets {
        for (operand, offset) in offsets.iter_mut().enumerate() {
            *offset += steps as isize * self.strides[operand];
        }
        offsets
    }
}

/// Up to six axes, outermost first. None has length 1, and no two could be one.
#[derive(Clone, Debug)]
pub struct Axes {
    axes: [Axis; MAX_AXES],
    count: usize,
}

impl Axes {
    /// No axis, and so one element.
    pub const NONE: Self = Self { axes: [Axis::UNIT; MAX_AXES], count: 0 };

    /// Adds an innermost axis. Panics if it is the seventh.
    #[inline]
    pub fn push(&mut self, inner: Axis) {
        if inner.len == 1 {
            return;
        }
        let continues = |outer: &Axis| {
            (0..OPERANDS).all(|at| outer.strides[at] == inner.strides[at].wrapping_mul(inner.len as isize))
        };
        match self.axes[..self.count].last_mut() {
            Some(outer) if continues(outer) => *outer = Axis { len: outer.len * inner.len, ..inner },
            _ => {
                self.axes[self.count] = inner;
                self.count += 1;
            }
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> Axis {
        let axis = self[index];
        self.count -= 1;
        (index..self.count).for_each(|at| self.axes[at] = self.axes[at + 1]);
        axis
    }

    #[inline]
    pub(super) fn elements(&self) -> usize {
        self.iter().map(|axis| axis.len).product()
    }

    /// The distance from each element of `operand` to the next, if it is always the same.
    #[inline]
    pub(super) fn step_of(&self, operand: usize) -> Option<isize> {
        let [outer @ .., innermost] = &**self else { return Some(1) };
        let mut span = innermost.len;
        for axis in outer.iter().rev() {
            if axis.strides[operand] != innermost.strides[operand].wrapping_mul(span as isize) {
                return None;
            }
            span *= axis.len;
        }
        Some(innermost.strides[operand])
    }

    /// Where the element lies that comes at `index` in row-major order.
    #[inline]
    pub(super) fn offsets_of(&self, mut index: usize) -> Offsets {
        let mut offsets = [0; OPERANDS];
        for axis in self.iter().rev() {
            if index < axis.len {
                return axis.advance(offsets, index);
            }
            (offsets, index) = (axis.advance(offsets, index % axis.len), index / axis.len);
        }
        offsets
    }

    /// Covers a range of the elements with rectangles of the two innermost axes. `visit` gets the index
    /// of a rectangle's first element, its offsets, and its two axes.
    #[inline]
    pub(super) fn for_each_rectangle(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut(usize, Offsets, [Axis; 2]),
    ) {
        let (rows, row) = match **self {
            [.., rows, row] => (rows, row),
            _ => (Axis::UNIT, self.axes[0]),
        };
        let mut at = range.start;
        while at < range.end {
            let left = range.end - at;
            let [count, len] = if rows.len == 1 {
                [1, left]
            } else if at.is_multiple_of(row.len) && left >= row.len {
                [(left / row.len).min(rows.len - at / row.len % rows.len), row.len]
            } else {
                [1, left.min(row.len - at % row.len)]
            };
            visit(at, self.offsets_of(at), [Axis { len: count, ..rows }, Axis { len, ..row }]);
            at += count * len;
        }
    }
}

impl Deref for Axes {
    type Target = [Axis];

    #[inline]
    fn deref(&self) -> &[Axis] {
        &self.axes[..self.count]
    }
}
