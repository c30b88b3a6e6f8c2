//! Reductions over axes, and the indices of extremes.

mod reduced;
mod run;

use kernlet_kernels::reduce::Statistic;

use self::reduced::Reduced;
use self::run::run;
use crate::error::Named;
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
