//! Visiting the elements of several tensors together, in the order that suits their memory.

use std::cmp::Reverse;

use kernlet_kernels::elementwise::Grid;
use kernlet_kernels::{DType, Scratch};

use super::{AnyMut, AnyRef, MAX_RANK};
use crate::schedule::{share, workers_for};
use crate::{Context, Result};

/// The most operands: an output and three inputs.
const OPERANDS: usize = 4;
/// Threads share the innermost axis in runs of this many elements, which are whole cache lines.
const GRAIN: usize = 64;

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
    /// The number of axes, from the outermost on, that threads may share.
    divisible: usize,
}

// SAFETY: a walk only computes addresses.
unsafe impl Sync for Walk {}

impl Walk {
    /// Walks an `output` that is not empty, and `inputs` that broadcast to it. The axis `whole` of
    /// the output, if any, becomes the innermost and is never merged or cut.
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
        if !output.is_contiguous() {
            order[..rank].sort_unstable_by_key(|&index| Reverse(output.strides()[index].abs()));
        }
        // The strides of an axis that would continue the last one.
        let (mut slot, mut onward) = (self.divisible, None);
        for &index in order[..rank].iter().rev() {
            if output.shape()[index] == 1 || Some(index) == whole {
                continue;
            }
            let Axis { len, strides: [y, a, b, c] } = self.forwards(axis_at(index));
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

    /// If an input is adjacent along another axis than the output, puts that axis next to the
    /// innermost, where kernels can transpose tiles.
    fn pair_transposed(&mut self) {
        let [outer @ .., inner] = &mut self.axes;
        if let Some(input) = inner.strides.iter().position(|stride| stride.abs() > 1)
            && let Some(axis) = outer.iter().position(|axis| axis.strides[input] == 1)
        {
            outer[axis..].rotate_left(1);
        }
    }

    fn advance(&mut self, axis: &Axis, steps: usize) {
        for ((first, dtype), stride) in self.origins.iter_mut().zip(axis.strides) {
            *first = first.wrapping_offset(steps as isize * stride * dtype.size() as isize);
        }
    }

    /// The size of the three innermost axes, and each operand's first grid over them.
    #[inline(always)]
    pub fn inner(&self) -> ([usize; 3], [Grid; OPERANDS]) {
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

    /// Calls `task` on grids that cover every element once, on as many threads as `cycles` for
    /// each element keep busy.
    pub fn for_each(
        &self,
        cx: &mut Context,
        cycles: f32,
        scratch_bytes: usize,
        task: impl Fn([usize; 3], &[Grid; OPERANDS], Scratch<'_>) + Sync,
    ) -> Result<()> {
        let elements: usize = self.axes.iter().map(|axis| axis.len).product();
        let workers = workers_for(elements as f32 * cycles, cx.threads());
        if workers == 1 && scratch_bytes == 0 {
            self.visit(0, &mut Scratch::new(&mut []), &task);
            return Ok(());
        }

        // The outermost axis that divides about evenly, or else the one with the most pieces.
        let grain = |axis: usize| if self.axes[axis].strides[0] == 1 { GRAIN } else { 1 };
        let pieces = |axis: usize| self.axes[axis].len.div_ceil(grain(axis));
        let even = |&axis: &usize| pieces(axis) >= 8 * workers || pieces(axis).is_multiple_of(workers);
        let most = (0..self.divisible).max_by_key(|&axis| pieces(axis));
        let cut = (0..self.divisible).find(even).or(most).unwrap_or(0);
        let tasks = workers.min(pieces(cut));
        cx.for_each(workers, tasks, scratch_bytes, |index, mut scratch| {
            let (mut part, range) = (*self, share(pieces(cut), tasks, index));
            let start = range.start * grain(cut);
            part.advance(&self.axes[cut], start);
            part.axes[cut].len = self.axes[cut].len.min(range.end * grain(cut)) - start;
            part.visit(0, &mut scratch, &task);
        })
    }

    /// Loops over the outer axes from `from` on.
    fn visit(
        &self,
        from: usize,
        scratch: &mut Scratch<'_>,
        task: &impl Fn([usize; 3], &[Grid; OPERANDS], Scratch<'_>),
    ) {
        let Some(outer) = (from..MAX_RANK - 3).find(|&axis| self.axes[axis].len > 1) else {
            let (size, grids) = self.inner();
            return task(size, &grids, scratch.reborrow());
        };
        let mut part = *self;
        for _ in 0..self.axes[outer].len {
            part.visit(outer + 1, scratch, task);
            part.advance(&self.axes[outer], 1);
        }
    }
}
