//! Visiting the elements of several tensors together, in the order that suits their memory.

use std::cmp::Reverse;
use std::ops::Range;

use kernlet_kernels::base::{DType, Grid};
use kernlet_kernels::elementwise::CopyAxis;

use super::{AnyMut, AnyRef, MAX_RANK};

/// The most operands: an output and three inputs.
const OPERANDS: usize = 4;

/// The elements that take about as long as a call to a kernel for strided operands.
const SMALL_GRID: usize = 512;

/// One grid for each operand, the output first.
pub(crate) type Grids = [Grid; OPERANDS];

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    strides: [isize; OPERANDS],
}

/// The axes of an output and its inputs, outermost first, merged where their strides allow.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    /// Those that are not needed come first, with length 1.
    axes: [Axis; MAX_RANK],
    /// The first element of each operand. The output is operand 0.
    origins: [(*mut u8, DType); OPERANDS],
    /// The number of axes, from the outermost on, that may be cut.
    divisible: usize,
}

// SAFETY: a walk only computes addresses.
unsafe impl Sync for Walk {}

impl Walk {
    /// Walks an `output` that is not empty, and `inputs` that broadcast to it. Along an axis where the
    /// output has length 1, an input of any length stays at its start. The axis `whole` of the output,
    /// if any, becomes the innermost and is never merged or cut.
    #[inline(always)]
    pub fn new(output: &AnyMut<'_>, inputs: &[AnyRef<'_>], whole: Option<usize>) -> Self {
        let unused = Axis { len: 1, strides: [0; OPERANDS] };
        let origins = [(output.first(), output.dtype()); OPERANDS];
        let mut walk = Self { axes: [unused; MAX_RANK], origins, divisible: MAX_RANK };
        walk.find_axes(output, inputs, whole);
        walk
    }

    #[inline(always)]
    fn find_axes(&mut self, output: &AnyMut<'_>, inputs: &[AnyRef<'_>], whole: Option<usize>) {
        let rank = output.shape().len();
        for (origin, input) in self.origins[1..].iter_mut().zip(inputs) {
            *origin = (input.first(), input.dtype());
        }
        let axis_at = |index: usize| {
            let stride =
                |input: usize| inputs.get(input).map_or(0, |view| view.broadcast_stride(index, rank));
            let strides = [output.broadcast_stride(index, rank), stride(0), stride(1), stride(2)];
            Axis { len: output.shape()[index], strides }
        };
        if let Some(index) = whole {
            self.divisible -= 1;
            self.axes[self.divisible] = axis_at(index);
        }

        let mut order: [usize; MAX_RANK] = std::array::from_fn(|index| index);
        // Two plain inputs outvote the output, so that only one operand has to be rearranged.
        let is_plain = |input: &&AnyRef<'_>| input.is_contiguous() && input.shape().equals(output.shape());
        let follows_output = !output.is_contiguous() && inputs.iter().filter(is_plain).count() < 2;
        if follows_output {
            order[..rank].sort_unstable_by_key(|&index| Reverse(output.strides()[index].abs()));
        }
        // The strides of an axis that would continue the last one.
        let (mut slot, mut onward) = (self.divisible, None);
        for &index in order[..rank].iter().rev() {
            if output.shape()[index] == 1 || Some(index) == whole {
                continue;
            }
            let axis = axis_at(index);
            let Axis { len, strides: [y, a, b, c] } = if follows_output { self.forwards(axis) } else { axis };
            if onward == Some((y, a, b, c)) {
                self.axes[slot].len *= len;
            } else {
                slot -= 1;
                self.axes[slot] = Axis { len, strides: [y, a, b, c] };
            }
            let past = |stride: isize| stride.wrapping_mul(len as isize);
            onward = Some((past(y), past(a), past(b), past(c)));
        }
        if whole.is_none() && !inputs.iter().all(|input| input.is_contiguous() && output.is_contiguous()) {
            self.pair_transposed();
        }
        if slot < MAX_RANK - 3 {
            self.enlarge_grids();
        }
    }

    /// Reverses `axis` if the output runs backwards along it.
    #[inline(always)]
    fn forwards(&mut self, axis: Axis) -> Axis {
        if axis.strides[0] >= 0 {
            return axis;
        }
        self.advance(&axis, axis.len - 1);
        Axis { strides: axis.strides.map(|stride| -stride), ..axis }
    }

    /// If an operand is adjacent along another axis than the innermost, puts that axis next to it,
    /// where kernels can transpose tiles.
    fn pair_transposed(&mut self) {
        let [outer @ .., inner] = &mut self.axes;
        if let Some(input) = inner.strides.iter().position(|stride| stride.abs() > 1)
            && let Some(axis) = outer.iter().position(|axis| axis.strides[input] == 1)
        {
            outer[axis..].rotate_left(1);
        }
    }

    /// If the three innermost axes hold too little to repay a call, makes the longest of the others
    /// their planes.
    fn enlarge_grids(&mut self) {
        let [.., planes, rows, row] = self.axes.map(|axis| axis.len);
        if planes * rows * row < SMALL_GRID {
            let outer = &mut self.axes[..MAX_RANK - 2];
            let longest = (0..outer.len()).max_by_key(|&axis| outer[axis].len).unwrap_or(0);
            outer[longest..].rotate_left(1);
        }
    }

    fn advance(&mut self, axis: &Axis, steps: usize) {
        for ((first, dtype), stride) in self.origins.iter_mut().zip(axis.strides) {
            *first = first.wrapping_offset(steps as isize * stride * dtype.size() as isize);
        }
    }

    /// The size of the three innermost axes, and each operand's first grid over them.
    #[inline(always)]
    pub fn inner(&self) -> ([usize; 3], Grids) {
        let [.., planes, rows, row] = &self.axes;
        let grid = |operand: usize| {
            let (first, dtype) = self.origins[operand];
            Grid {
                first,
                dtype,
                strides: [planes.strides[operand], rows.strides[operand], row.strides[operand]],
            }
        };
        ([planes.len, rows.len, row.len], [grid(0), grid(1), grid(2), grid(3)])
    }

    /// Whether it takes more than one grid.
    #[inline]
    pub fn has_outer_axes(&self) -> bool {
        self.axes[..MAX_RANK - 3].iter().any(|axis| axis.len > 1)
    }

    /// The axes and the first elements of a copy from the first input to the output.
    #[inline]
    pub fn as_copy(&self) -> ([CopyAxis; MAX_RANK], [(*mut u8, DType); 2]) {
        let axis = |index: usize| {
            let Axis { len, strides: [to, from, ..] } = self.axes[index];
            CopyAxis { len, strides: [from, to] }
        };
        (std::array::from_fn(axis), [self.origins[1], self.origins[0]])
    }

    #[inline]
    pub fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// The axes that [`narrow`](Self::narrow) may cut, outermost first.
    #[inline]
    pub fn divisible_axes(&self) -> Range<usize> {
        0..self.divisible
    }

    #[inline]
    pub fn len_of(&self, axis: usize) -> usize {
        self.axes[axis].len
    }

    /// Whether the output's elements are adjacent along `axis`.
    #[inline]
    pub fn is_dense(&self, axis: usize) -> bool {
        self.axes[axis].strides[0] == 1
    }

    /// The part of the walk that lies in `range` of a divisible axis.
    #[inline]
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Self {
        assert!(axis < self.divisible && range.end <= self.len_of(axis));
        let mut part = *self;
        part.advance(&self.axes[axis], range.start);
        part.axes[axis].len = range.len();
        part
    }

    /// Calls `visitor` on grids that cover every element once.
    #[inline]
    pub fn visit(&self, mut visitor: impl FnMut([usize; 3], &Grids)) {
        self.visit_from(0, &mut visitor);
    }

    /// Loops over the outer axes from `from` on.
    fn visit_from(&self, from: usize, visitor: &mut impl FnMut([usize; 3], &Grids)) {
        let Some(outer) = (from..MAX_RANK - 3).find(|&axis| self.axes[axis].len > 1) else {
            let (size, grids) = self.inner();
            return visitor(size, &grids);
        };
        let mut part = *self;
        for _ in 0..self.axes[outer].len {
            part.visit_from(outer + 1, visitor);
            part.advance(&self.axes[outer], 1);
        }
    }
}
