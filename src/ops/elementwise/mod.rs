//! The operators that compute each element from the elements at the same place.

mod binary;
mod run;
mod unary;

pub use binary::*;
use kernlet_kernels::elementwise::{Function, Operator};
use kernlet_kernels::simd::Target;
#[cfg(feature = "int8")]
pub(crate) use run::check_shapes;
use run::{run, run_in_place};
pub use unary::*;

use crate::error::Named;
use crate::tensor::{AnyMut, AnyRef, Walk};
use crate::{Context, Element, Float, Result, TensorMut, TensorRef};

/// Sets every element of `output` to `value`, bit for bit. With the feature `int8`, it may be a byte.
///
/// ```
/// let mut data = [0.0f32; 3];
/// kernlet::ops::fill(&mut kernlet::Context::new(), 1.5, &mut data)?;
/// assert_eq!(data, [1.5; 3]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// None today. It returns a `Result` as every operator does.
pub fn fill<'y, T: Element>(cx: &mut Context, value: T, output: impl Into<TensorMut<'y, T>>) -> Result<()> {
    let (output, value) = (output.into().any(), TensorRef::scalar(&value).any());
    let operator = Operator::new(Function::Identity)
        .moving(cx.kernel_target(), output.shape().elements() * size_of::<T>());
    run::run_checked(cx, &operator, &[value], &output).named("fill")
}

/// Copies `input` to `output`, rounding to nearest even if the types differ. Between views of one
/// type it is a strided copy that keeps every bit, which makes a permuted view contiguous.
///
/// With the feature `int8`, either type may be `u8` or `i8`. A conversion to those saturates, and gives 0 for NaN.
///
/// ```
/// use kernlet::{Context, half::f16, ops};
///
/// let mut halves = [f16::ZERO; 2];
/// ops::convert(&mut Context::new(), &[0.5f32, 1e6], &mut halves)?;
/// assert_eq!(halves, [f16::from_f32(0.5), f16::INFINITY]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ.
pub fn convert<'x, 'y, A: Element, B: Element>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, A>>,
    output: impl Into<TensorMut<'y, B>>,
) -> Result<()> {
    let (input, output) = (input.into().any(), output.into().any());
    #[cfg(feature = "int8")]
    if input.dtype() != output.dtype() && (input.dtype().is_byte() || output.dtype().is_byte()) {
        return super::int8::convert_bytes(cx, input, output);
    }
    run(cx, "convert", Operator::new(Function::Identity), [input], output)
}

/// [`convert`] for another operator, whose views have one shape.
pub(crate) fn copy(cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
    run(cx, "convert", Operator::new(Function::Identity), [input], output)
}

/// [`copy`] on the calling thread, from an input that broadcasts to an output that is not empty.
pub(crate) fn copy_alone(target: Target, input: AnyRef<'_>, output: AnyMut<'_>) {
    assert!(output.shape().elements() > 0 && input.shape().broadcasts_to(output.shape()));
    let walk = Walk::new(&output, &[input], None);
    // SAFETY: the walk stays within the views, and the output is borrowed exclusively.
    unsafe { run::copy_walk(target, &Operator::new(Function::Identity), &walk) }
}

/// Writes `a * b + c`, with NumPy's broadcasting. It is computed in `f32`, where AVX-512, AVX2
/// and NEON round once, and the scalar target and plain WebAssembly twice.
///
/// With `b` and `c` per channel, this is batch normalisation:
///
/// ```
/// use kernlet::{Context, Tensor, TensorRef, ops};
///
/// let x = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0], &[1, 2, 1, 2])?;
/// let scale = TensorRef::new(&[2.0, 10.0], &[2, 1, 1])?;
/// let shift = TensorRef::new(&[0.5, -1.0], &[2, 1, 1])?;
/// let mut y = Tensor::zeros(x.shape())?;
/// ops::mul_add(&mut Context::new(), x, scale, shift, &mut y)?;
/// assert_eq!(y.as_slice(), [2.5, 4.5, 29.0, 39.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the inputs do not broadcast, or `output` does not have the shape that they broadcast to.
#[inline]
pub fn mul_add<'a, 'b, 'c, 'y, T: Float>(
    cx: &mut Context,
    a: impl Into<TensorRef<'a, T>>,
    b: impl Into<TensorRef<'b, T>>,
    c: impl Into<TensorRef<'c, T>>,
    output: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    let inputs = [a.into().any(), b.into().any(), c.into().any()];
    run(cx, "mul_add", Operator::new(Function::MulAdd), inputs, output.into().any())
}

/// Replaces `a` with `a * b + c`, as [`mul_add`] computes it.
///
/// # Errors
/// If `b` and `c` do not broadcast to the shape of `a`.
#[inline]
pub fn mul_add_in_place<'a, 'b, 'c, T: Float>(
    cx: &mut Context,
    a: impl Into<TensorMut<'a, T>>,
    b: impl Into<TensorRef<'b, T>>,
    c: impl Into<TensorRef<'c, T>>,
) -> Result<()> {
    let (b, c) = (b.into().any(), c.into().any());
    run_in_place(cx, "mul_add_in_place", Operator::new(Function::MulAdd), |a| [a, b, c], a.into().any())
}
