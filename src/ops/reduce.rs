//! Reductions over axes, and the indices of extremes.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use kernlet_kernels::base::Grid;
use kernlet_kernels::reduce::{Line, ReducePlan, Sections, Statistic};

use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, MAX_RANK, Walk};
use crate::{Context, Float, Result, Shape, TensorMut, TensorRef};

/// What [`reduce`] computes of the `n` elements behind each result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// `Σ x`, which is 0 for no elements.
    Sum,
    /// `Σ x / n`, which is NaN for no elements.
    Mean,
    /// The largest element, or -inf for none. The sign of a zero is unspecified.
    Max,
    /// The smallest element, or +inf for none. The sign of a zero is unspecified.
    Min,
    /// `Σ x²`, with the squares formed in `f32`.
    SumOfSquares,
    /// `Σ |x|`.
    L1,
    /// `sqrt(Σ x²)`, with the squares formed in `f32`, so it overflows from about 1.8e19.
    L2,
    /// `log(Σ exp(x))`, without overflow. It is infinite where the maximum is, and -inf for no elements.
    LogSumExp,
}

impl ReduceOp {
    /// The name of the function that computes it, and the kernels' term for it.
    fn lower(self) -> (&'static str, Statistic) {
        match self {
            Self::Sum => ("reduce_sum", Statistic::Sum),
            Self::Mean => ("reduce_mean", Statistic::Mean),
            Self::Max => ("reduce_max", Statistic::Max),
            Self::Min => ("reduce_min", Statistic::Min),
            Self::SumOfSquares => ("reduce_sum_of_squares", Statistic::SumOfSquares),
            Self::L1 => ("reduce_l1", Statistic::L1),
            Self::L2 => ("reduce_l2", Statistic::L2),
            Self::LogSumExp => ("reduce_log_sum_exp", Statistic::LogSumExp),
        }
    }
}

/// Which of several equal extremes [`argmax`] and [`argmin`] report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tie {
    /// The one with the lowest index.
    #[default]
    First,
    /// The one with the highest index.
    Last,
}

/// Reduces `axes` of `input`, which may be listed in any order.
///
/// The output has those axes with length 1, or lacks them: see [`reduced_shape`]. With no axes each
/// element is reduced alone, so it is still squared or made positive. NaN propagates.
///
/// Sums are pairwise above runs of at most 128 terms. Their order follows from the shape and the axes, so
/// the values depend neither on strides nor on threads. The half types are computed in `f32` and rounded once.
///
/// ```
/// use kernlet::ops::{self, ReduceOp};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let tokens = TensorRef::new(&[1.0f32, 2.0, 3.0, 5.0, 8.0, 13.0], &[1, 2, 3])?;
/// let mut pooled = Tensor::zeros(&ops::reduced_shape(tokens.shape(), &[1], false)?)?;
/// ops::reduce(&mut Context::new(), ReduceOp::Mean, tokens, &mut pooled, &[1])?;
/// assert_eq!(pooled.as_slice(), [3.0, 5.0, 8.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If an axis is missing or repeated, if the output has neither shape, or if scratch memory cannot be had.
pub fn reduce<'x, 'y, T: Float>(
    cx: &mut Context,
    op: ReduceOp,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    axes: &[usize],
) -> Result<()> {
    let (name, statistic) = op.lower();
    run(cx, statistic, input.into().any(), output.into().any(), axes).named(name)
}

macro_rules! by_name {
    ($($name:ident => $Op:ident,)+) => {$(
        #[doc = concat!("Reduces `axes` of `input` with [`ReduceOp::", stringify!($Op), "`].")]
        ///
        /// # Errors
        /// Those of [`reduce`].
        #[inline]
        pub fn $name<'x, 'y, T: Float>(
            cx: &mut Context,
            input: impl Into<TensorRef<'x, T>>,
            output: impl Into<TensorMut<'y, T>>,
            axes: &[usize],
        ) -> Result<()> {
            reduce(cx, ReduceOp::$Op, input, output, axes)
        }
    )+};
}

by_name! {
    reduce_sum => Sum,
    reduce_mean => Mean,
    reduce_max => Max,
    reduce_min => Min,
    reduce_sum_of_squares => SumOfSquares,
    reduce_l1 => L1,
    reduce_l2 => L2,
    reduce_log_sum_exp => LogSumExp,
}

/// Writes the index of the largest element along `axis`.
///
/// The output has that axis with length 1, or lacks it. NaN beats every number. `tie` decides among
/// equals, which 0 and -0 are, and any two NaNs.
///
/// ```
/// use kernlet::ops::{self, Tie};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let logits = TensorRef::new(&[0.5f32, 2.0, 2.0, 7.0, -1.0, 3.0], &[2, 3])?;
/// let mut classes = Tensor::<i64>::zeros(&[2])?;
/// ops::argmax(&mut Context::new(), logits, &mut classes, 1, Tie::First)?;
/// assert_eq!(classes.as_slice(), [1, 0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the axis is missing or empty, if the output has neither shape, or if scratch memory cannot be had.
pub fn argmax<'x, 'y, T: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, i64>>,
    axis: usize,
    tie: Tie,
) -> Result<()> {
    let statistic = Statistic::Place { smallest: false, last: tie == Tie::Last };
    run(cx, statistic, input.into().any(), output.into().any(), &[axis]).named("argmax")
}

/// [`argmax`] for the smallest element. NaN beats every number here too.
///
/// # Errors
/// Those of [`argmax`].
pub fn argmin<'x, 'y, T: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, i64>>,
    axis: usize,
    tie: Tie,
) -> Result<()> {
    let statistic = Statistic::Place { smallest: true, last: tie == Tie::Last };
    run(cx, statistic, input.into().any(), output.into().any(), &[axis]).named("argmin")
}

/// The shape that reducing `axes` of `input` gives. They stay with length 1 if `keep_axes` is set.
///
/// ```
/// assert_eq!(kernlet::ops::reduced_shape(&[8, 3, 5], &[0, 2], true)?, [1, 3, 1]);
/// assert_eq!(kernlet::ops::reduced_shape(&[8, 3, 5], &[0, 2], false)?, [3]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If an axis is missing or repeated, or if no tensor can have the shape `input`.
pub fn reduced_shape(input: &[usize], axes: &[usize], keep_axes: bool) -> Result<Shape> {
    let shape = || Ok(Reduced::new(&Shape::new(input)?, axes)?.shape(input, keep_axes));
    shape().named("reduced_shape")
}

/// Whether each axis is reduced.
struct Reduced([bool; MAX_RANK]);

impl Reduced {
    #[inline]
    fn new(shape: &Shape, axes: &[usize]) -> Result<Self> {
        let mut reduced = [false; MAX_RANK];
        for &axis in axes {
            ensure!(axis < shape.len(), Shape, "shape {shape:?} has no axis {axis}");
            ensure!(!reduced[axis], Argument, "axes {axes:?} name axis {axis} twice");
            reduced[axis] = true;
        }
        Ok(Self(reduced))
    }

    /// Whether `output` is one of the two shapes that `input` is reduced to.
    #[inline]
    fn gives(&self, input: &[usize], output: &[usize]) -> bool {
        let (keep_axes, mut rank) = (output.len() == input.len(), 0);
        for (axis, &len) in input.iter().enumerate() {
            if keep_axes || !self.0[axis] {
                if output.get(rank) != Some(if self.0[axis] { &1 } else { &len }) {
                    return false;
                }
                rank += 1;
            }
        }
        rank == output.len()
    }

    /// The elements of the axes before the reduced ones and of those after them, unless some lie between.
    #[inline]
    fn around(&self, input: &[usize]) -> Option<[usize; 2]> {
        let (mut kept, mut side) = ([1; 2], 0);
        for (axis, &len) in input.iter().enumerate() {
            match self.0[axis] {
                true if kept[1] > 1 => return None,
                true => side = 1,
                false => kept[side] *= len,
            }
        }
        Some(kept)
    }

    fn shape(&self, input: &[usize], keep_axes: bool) -> Shape {
        let (mut dims, mut rank) = ([1; MAX_RANK], 0);
        for (axis, &len) in input.iter().enumerate() {
            dims[rank] = if self.0[axis] { 1 } else { len };
            rank += usize::from(keep_axes || !self.0[axis]);
        }
        Shape::of_checked(&dims[..rank])
    }
}

fn run(
    cx: &mut Context,
    statistic: Statistic,
    input: AnyRef<'_>,
    output: AnyMut<'_>,
    axes: &[usize],
) -> Result<()> {
    let (from, to) = (input.shape(), output.shape());
    let reduced = Reduced::new(from, axes)?;
    ensure!(
        reduced.gives(from, to),
        Shape,
        "the output has shape {to:?}, but reducing axes {axes:?} of {from:?} gives {:?} or {:?}",
        reduced.shape(from, true),
        reduced.shape(from, false)
    );
    let line = Line::new(from, input.strides(), &reduced.0);
    let has_result = line.elements() > 0 || !matches!(statistic, Statistic::Place { .. });
    ensure!(has_result, Shape, "axis {} of shape {from:?} is empty", axes[0]);
    if to.elements() == 0 {
        return Ok(());
    }

    // Doing without a walk spares a small call most of its cost.
    if input.is_contiguous()
        && output.is_contiguous()
        && let Some([outer, inner]) = reduced.around(from)
    {
        let (size, len) = ([1, outer, inner], line.elements());
        let x =
            || Grid { first: input.first(), dtype: input.dtype(), strides: [0, (len * inner) as isize, 1] };
        let y = || Grid { first: output.first(), dtype: output.dtype(), strides: [0, inner as isize, 1] };
        let plan = ReducePlan::new(cx.kernel_target(), statistic, line, size, x());
        if workers_for(to.elements() as f32 * plan.cycles(), cx.threads()) == 1 {
            cx.record(Selected::Reduce(plan.kernel()));
            // SAFETY: the grids cover the tensors, and the output is borrowed exclusively.
            return cx.for_each(1, 1, plan.scratch_bytes(), |_, scratch| unsafe {
                plan.run(size, x(), y(), scratch)
            });
        }
    }
    run_walk(cx, statistic, line, input, output.reshape(&reduced.shape(from, true))?)
}

/// For an output that is not empty, and has the axes of `line` with length 1.
#[inline(never)]
fn run_walk(
    cx: &mut Context,
    statistic: Statistic,
    line: Line,
    input: AnyRef<'_>,
    output: AnyMut<'_>,
) -> Result<()> {
    let lines = output.shape().elements();
    let walk = Walk::new(&output, &[input], None);
    let (size, [_, x, ..]) = walk.inner();
    let plan = ReducePlan::new(cx.kernel_target(), statistic, line, size, x);
    cx.record(Selected::Reduce(plan.kernel()));
    let workers = workers_for(lines as f32 * plan.cycles(), cx.threads());
    if size[0] * size[1] * size[2] == lines
        && let Some(sections) = Sections::new(&plan, size, workers)
    {
        // SAFETY: the walk is one grid of the input's lines and of the output, which is borrowed exclusively.
        return unsafe { run_in_sections(cx, workers, &sections, plan.scratch_bytes(), &walk) };
    }
    walk.for_each_in_runs(
        cx,
        plan.grain(),
        plan.cycles(),
        plan.scratch_bytes(),
        |size, &[y, x, ..], scratch| {
            // SAFETY: each task has its own part of the output, which is borrowed exclusively.
            unsafe { plan.run(size, x, y, scratch) }
        },
    )
}

/// # Safety
/// The walk's inner grids are those of the sections: its input is readable, and its output writable.
#[inline(never)]
unsafe fn run_in_sections(
    cx: &mut Context,
    workers: usize,
    sections: &Sections<'_>,
    scratch_bytes: usize,
    walk: &Walk,
) -> Result<()> {
    let mut totals = [0.0; Sections::TOTALS];
    let shared = AtomicPtr::new(totals.as_mut_ptr());
    cx.for_each(workers, sections.count(), scratch_bytes, |index, scratch| {
        let (_, [_, x, ..]) = walk.inner();
        // SAFETY: each section is folded once, and nothing else uses the totals meanwhile.
        unsafe { sections.fold(index, x, shared.load(Relaxed), scratch) }
    })?;
    let (_, [y, ..]) = walk.inner();
    // SAFETY: the output is writable.
    unsafe { sections.finish(&mut totals, y) };
    Ok(())
}
