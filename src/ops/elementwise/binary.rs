//! The functions of two inputs.

use kernlet_kernels::elementwise::{Function, Operator};

use super::{run, run_in_place};
use crate::error::Named;
use crate::ops::Activation;
use crate::{Context, Float, Result, TensorMut, TensorRef};

/// A function of two elements, as a value. Each also has a function of its name, such as [`add`].
///
/// The bounds hold over the whole range of `f32`. For `f16` and `bf16`, any bound in ULP becomes
/// 1 ULP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BinaryOp {
    /// `a + b`, correctly rounded.
    Add,
    /// `a - b`, correctly rounded.
    Sub,
    /// `a * b`, correctly rounded.
    Mul,
    /// `a / b`, correctly rounded.
    Div,
    /// The smaller, or NaN if either is.
    Min,
    /// The larger, or NaN if either is.
    Max,
    /// `(a - b)²`. Within 3 ULP.
    SquaredDifference,
    /// NumPy's `floor_divide`. Exact while the quotient is below 2^21, and beyond that within 1 or
    /// 2 ULP, whichever is larger.
    FloorDiv,
    /// NumPy's `remainder`, which has the sign of `b`. Correctly rounded.
    FloorMod,
    /// C's `fmod`, which has the sign of `a`. Exact.
    Fmod,
    /// `a` to the power `b`, with the special cases of C99. Within 3.5 ULP.
    Pow,
    /// The angle of the point whose y is `a` and whose x is `b`, with the special cases of C99. Within
    /// 3.5 ULP.
    Atan2,
    /// `a`, or `a * b` where `a` is below zero. Within 1 ULP.
    Prelu,
}

/// Applies `op` and then `activation` to each pair of elements, with NumPy's broadcasting.
///
/// [`Shape::broadcast`](crate::Shape::broadcast) gives the shape of the output. The half types are
/// rounded once, after the activation.
///
/// ```
/// use kernlet::ops::{self, Activation, BinaryOp};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let x = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0], &[1, 2, 1, 2])?;
/// let mut y = Tensor::zeros(x.shape())?;
/// ops::mul(&mut cx, x, TensorRef::scalar(&2.0), &mut y)?;
///
/// let bias = TensorRef::new(&[-3.0, 1.0], &[1, 2, 1, 1])?;
/// ops::binary_in_place(&mut cx, BinaryOp::Add, &mut y, bias, Activation::relu())?;
/// assert_eq!(y.as_slice(), [0.0, 1.0, 7.0, 9.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If `a` and `b` do not broadcast, if `output` does not have the shape that they broadcast to, or
/// if a bound of a clamp is NaN.
#[inline(always)]
pub fn binary<'a, 'b, 'y, T: Float>(
    cx: &mut Context,
    op: BinaryOp,
    a: impl Into<TensorRef<'a, T>>,
    b: impl Into<TensorRef<'b, T>>,
    output: impl Into<TensorMut<'y, T>>,
    activation: Activation,
) -> Result<()> {
    let operator = Operator::fused(op.function(), activation.checked().named(op.name())?);
    run(cx, op.name(), operator, [a.into().any(), b.into().any()], output.into().any())
}

/// [`binary`] that overwrites `a`.
///
/// # Errors
/// If `b` does not broadcast to the shape of `a`, or if a bound of a clamp is NaN.
#[inline(always)]
pub fn binary_in_place<'a, 'b, T: Float>(
    cx: &mut Context,
    op: BinaryOp,
    a: impl Into<TensorMut<'a, T>>,
    b: impl Into<TensorRef<'b, T>>,
    activation: Activation,
) -> Result<()> {
    let operator = Operator::fused(op.function(), activation.checked().named(op.name())?);
    let b = b.into().any();
    run_in_place(cx, op.name(), operator, |a| [a, b], a.into().any())
}

macro_rules! by_name {
    ($($name:ident => $Op:ident,)+) => {
        impl BinaryOp {
            #[inline]
            fn name(self) -> &'static str {
                match self {
                    $(Self::$Op => stringify!($name),)+
                }
            }

            #[inline(always)]
            fn function(self) -> Function {
                match self {
                    $(Self::$Op => Function::$Op,)+
                }
            }
        }

        $(
            #[doc = concat!("Applies [`BinaryOp::", stringify!($Op), "`], with NumPy's broadcasting.")]
            ///
            /// # Errors
            /// Those of [`binary`].
            #[inline]
            pub fn $name<'a, 'b, 'y, T: Float>(
                cx: &mut Context,
                a: impl Into<TensorRef<'a, T>>,
                b: impl Into<TensorRef<'b, T>>,
                output: impl Into<TensorMut<'y, T>>,
            ) -> Result<()> {
                binary(cx, BinaryOp::$Op, a, b, output, Activation::none())
            }
        )+
    };
}

by_name! {
    add => Add,
    sub => Sub,
    mul => Mul,
    div => Div,
    min => Min,
    max => Max,
    squared_difference => SquaredDifference,
    floor_div => FloorDiv,
    floor_mod => FloorMod,
    fmod => Fmod,
    pow => Pow,
    atan2 => Atan2,
    prelu => Prelu,
}
