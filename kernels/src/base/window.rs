//! Where a sliding window lies on its input.

use std::ops::Range;

/// A sliding window along one axis. Taps that fall outside the input are padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of taps.
    pub size: usize,
    /// The distance between neighbouring windows.
    pub stride: usize,
    /// The distance between neighbouring taps.
    pub dilation: usize,
    /// The input position of the first window's first tap: minus the padding before the input.
    pub start: isize,
}

impl Axis {
    /// A window of one tap that visits every position.
    pub const POINT: Self = Self { size: 1, stride: 1, dilation: 1, start: 0 };

    /// The most that a window spans, strides or pads.
    pub const LIMIT: usize = 1 << 24;

    /// Whether the window keeps to [`Self::LIMIT`], and `outputs` of them span so little that no
    /// position overflows, on 32 bits too. The other methods assume it.
    #[inline]
    pub fn is_in_range(&self, outputs: usize) -> bool {
        let Self { size, stride, dilation, start } = *self;
        [size, stride, dilation].iter().all(|value| (1..=Self::LIMIT).contains(value))
            && (size - 1).saturating_mul(dilation) < Self::LIMIT
            && start.unsigned_abs() <= Self::LIMIT
            && outputs.saturating_sub(1).saturating_mul(stride) <= isize::MAX as usize / 2
    }

    /// The number of input positions from a window's first tap to its last, inclusive.
    #[inline(always)]
    pub fn extent(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// The input position under `tap` of window `output`.
    #[inline(always)]
    pub fn position(&self, output: usize, tap: usize) -> isize {
        self.start + (output * self.stride + tap * self.dilation) as isize
    }

    /// The taps of window `output` that fall on an input of length `len`.
    #[inline]
    pub fn taps(&self, output: usize, len: usize) -> Range<usize> {
        steps_within(self.position(output, 0), self.dilation, self.size, len)
    }

    /// Those of the first `outputs` windows whose `tap` falls on an input of length `len`.
    #[inline]
    pub fn outputs(&self, tap: usize, outputs: usize, len: usize) -> Range<usize> {
        steps_within(self.position(0, tap), self.stride, outputs, len)
    }

    /// Those of the first `outputs` windows that touch no padding.
    #[inline]
    pub fn interior(&self, outputs: usize, len: usize) -> Range<usize> {
        let first = self.outputs(0, outputs, len).start;
        first..self.outputs(self.size - 1, outputs, len).end.max(first)
    }

    /// The number of input positions, padding included, that `outputs` adjacent windows span.
    #[inline]
    pub fn span(&self, outputs: usize) -> usize {
        outputs.saturating_sub(1) * self.stride + self.extent()
    }

    /// The furthest that `outputs` windows reach beyond either end of an input of length `len`.
    #[inline]
    pub fn margin(&self, outputs: usize, len: usize) -> usize {
        let after = self.start + self.span(outputs) as isize - len as isize;
        self.start.unsigned_abs().max(after.max(0).unsigned_abs())
    }

    /// Restricts the problem to the windows `outputs`: the part of the input that they read,
    /// and this axis as seen from that part.
    #[inline]
    pub fn crop(&self, outputs: Range<usize>, len: usize) -> (Range<usize>, Self) {
        let first = self.position(outputs.start, 0);
        let end = first + self.span(outputs.len()) as isize;
        let [from, to] = [first, end].map(|at| at.clamp(0, len as isize));
        (from as usize..to as usize, Self { start: first - from, ..*self })
    }
}

/// The `i` below `count` for which `first + i * step` lies in `0..len`.
#[inline]
fn steps_within(first: isize, step: usize, count: usize, len: usize) -> Range<usize> {
    let steps_to = |bound: isize| {
        let distance = (bound - first).max(0) as usize;
        // A division takes as long as a small tile, and most steps are 1.
        if step == 1 { distance } else { distance.div_ceil(step) }.min(count)
    };
    steps_to(0)..steps_to(len as isize)
}

/// A sliding window over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Down the rows.
    pub y: Axis,
    /// Along a row.
    pub x: Axis,
}

impl Window {
    /// A window of one tap that visits every pixel.
    pub const POINT: Self = Self { y: Axis::POINT, x: Axis::POINT };

    /// The number of taps. Saturates, as a pool's window need not fit in memory.
    #[inline(always)]
    pub fn taps(&self) -> usize {
        self.y.size.saturating_mul(self.x.size)
    }

    /// The window as it lies on a transposed image.
    #[inline]
    pub fn transposed(&self) -> Self {
        Self { y: self.x, x: self.y }
    }

    /// The window for the outputs from row `y` and column `x` on.
    #[inline]
    pub fn from(&self, y: usize, x: usize) -> Self {
        let from = |axis: Axis, output| Axis { start: axis.position(output, 0), ..axis };
        Self { y: from(self.y, y), x: from(self.x, x) }
    }
}
