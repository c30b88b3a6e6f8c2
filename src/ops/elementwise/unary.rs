//! The functions of one input.

use kernlet_kernels::elementwise::{Function, Operator};

use super::{run, run_in_place};
use crate::error::Named;
use crate::ops::Activation;
use crate::{Context, Float, Result, TensorMut, TensorRef};

/// A function of one element, as a value. Each also has a function of its name, such as [`relu`].
///
/// The bounds hold over the whole range of `f32`. For `f16` and `bf16`, any bound in ULP becomes
/// 1 ULP. NaN passes through all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum UnaryOp {
    /// `max(x, 0)`.
    Relu,
    /// `min(max(x, min), max)`, so `max` wins if it is below `min`.
    Clamp {
        /// The lower bound, which is not NaN.
        min: f32,
        /// The upper bound, which is not NaN.
        max: f32,
    },
    /// `x`, or `alpha * x` below zero. Within 1 ULP.
    LeakyRelu {
        /// The slope below zero.
        alpha: f32,
    },
    /// `x`, or `alpha * (exp(x) - 1)` below zero. Within 3.5 ULP.
    Elu {
        /// The result tends to `-alpha` far below zero.
        alpha: f32,
    },
    /// `1 / (1 + exp(-x))`. Within 3.5 ULP, and never outside [0, 1].
    Sigmoid,
    /// The hyperbolic tangent. Within 3.5 ULP, and never outside [-1, 1].
    Tanh,
    /// `x (27 + x²) / (27 + 9x²)`, which leaves [-1, 1] past 3. Within 4.5 ULP of that fraction, and
    /// unspecified from 1e12 in magnitude.
    FastTanh,
    /// The exponential. Within 2 ULP.
    Exp,
    /// The natural logarithm. Within 2 ULP.
    Log,
    /// The error function. Within 3.5 ULP plus 3e-7.
    Erf,
    /// `x (1 + erf(x / √2)) / 2`. Within 3.5 ULP plus 1e-6, and never positive for a negative `x`.
    Gelu,
    /// `x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2`, with the bounds of [`Self::Gelu`].
    GeluTanh,
    /// `x * sigmoid(x)`, also called SiLU. Within 5 ULP plus 1e-36.
    Swish,
    /// `log(1 + exp(x))`. Within 5 ULP.
    Softplus,
    /// `alpha * x + beta`, clamped to [0, 1]. Within 1.5 ULP plus 1e-7.
    HardSigmoid {
        /// The slope: 1/6 in PyTorch, 0.2 in ONNX.
        alpha: f32,
        /// The value at zero: 0.5 in both.
        beta: f32,
    },
    /// `x * clamp(x / 6 + 0.5, 0, 1)`. Within 2.5 ULP plus 4e-7.
    HardSwish,
    /// The magnitude.
    Abs,
    /// `-x`.
    Neg,
    /// The square root, correctly rounded.
    Sqrt,
    /// `1 / x`, correctly rounded.
    Reciprocal,
    /// The largest integer that is not above `x`.
    Floor,
    /// The smallest integer that is not below `x`.
    Ceil,
    /// The nearest integer, ties to even.
    Round,
    /// `1 / sqrt(x)`, so ±0 gives ±inf. Within 1.5 ULP.
    Rsqrt,
    /// The sine of radians. Within 4 ULP however large `x` is, and never outside [-1, 1]. Infinity gives
    /// NaN. Magnitudes above 2^20 are reduced one at a time, which is many times slower.
    Sin,
    /// The cosine of radians, with the bounds and the edges of [`Self::Sin`].
    Cos,
    /// `x * tanh(softplus(x))`, which is zero at -inf. Within 5 ULP plus 1e-36.
    Mish,
}

impl UnaryOp {
    #[inline(always)]
    fn check(self) -> Result<()> {
        if let Self::Clamp { min, max } = self {
            Activation::clamp(min, max).checked().named("clamp")?;
        }
        Ok(())
    }

    /// Its name in errors, and what the kernels run.
    #[inline(always)]
    pub(in crate::ops) fn lower(self) -> (&'static str, Operator) {
        let (plain, with) = (Operator::new, Operator::with_parameters);
        match self {
            Self::Relu => ("relu", with(Function::Clamp, [0.0, f32::INFINITY])),
            Self::Clamp { min, max } => ("clamp", with(Function::Clamp, [min, max])),
            Self::LeakyRelu { alpha } => ("leaky_relu", with(Function::LeakyRelu, [alpha, 0.0])),
            Self::Elu { alpha } => ("elu", with(Function::Elu, [alpha, 0.0])),
            Self::Sigmoid => ("sigmoid", plain(Function::Sigmoid)),
            Self::Tanh => ("tanh", plain(Function::Tanh)),
            Self::FastTanh => ("fast_tanh", plain(Function::FastTanh)),
            Self::Exp => ("exp", plain(Function::Exp)),
            Self::Log => ("log", plain(Function::Log)),
            Self::Erf => ("erf", plain(Function::Erf)),
            Self::Gelu => ("gelu", plain(Function::Gelu)),
            Self::GeluTanh => ("gelu_tanh", plain(Function::GeluTanh)),
            Self::Swish => ("swish", plain(Function::Swish)),
            Self::Softplus => ("softplus", plain(Function::Softplus)),
            Self::HardSigmoid { alpha, beta } => ("hard_sigmoid", with(Function::HardSigmoid, [alpha, beta])),
            Self::HardSwish => ("hard_swish", plain(Function::HardSwish)),
            Self::Abs => ("abs", plain(Function::Abs)),
            Self::Neg => ("neg", plain(Function::Neg)),
            Self::Sqrt => ("sqrt", plain(Function::Sqrt)),
            Self::Reciprocal => ("reciprocal", plain(Function::Reciprocal)),
            Self::Floor => ("floor", plain(Function::Floor)),
            Self::Ceil => ("ceil", plain(Function::Ceil)),
            Self::Round => ("round", plain(Function::Round)),
            Self::Rsqrt => ("rsqrt", plain(Function::Rsqrt)),
            Self::Sin => ("sin", plain(Function::Sin)),
            Self::Cos => ("cos", plain(Function::Cos)),
            Self::Mish => ("mish", plain(Function::Mish)),
        }
    }
}

/// Applies `op` to each element of `input`.
///
/// ```
/// use kernlet::Context;
/// use kernlet::ops::{self, UnaryOp};
///
/// let mut cx = Context::new();
/// let mut y = [0.0f32; 3];
/// ops::unary(&mut cx, UnaryOp::LeakyRelu { alpha: 0.5 }, &[-4.0, 0.0, 9.0], &mut y)?;
/// assert_eq!(y, [-2.0, 0.0, 9.0]);
/// ops::unary_in_place(&mut cx, UnaryOp::Abs, &mut y)?;
/// assert_eq!(y, [2.0, 0.0, 9.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ, or a bound of a clamp is NaN.
#[inline(always)]
pub fn unary<'x, 'y, T: Float>(
    cx: &mut Context,
    op: UnaryOp,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    op.check()?;
    let (name, operator) = op.lower();
    run(cx, name, operator, [input.into().any()], output.into().any())
}

/// [`unary`] that overwrites its input.
///
/// # Errors
/// If a bound of a clamp is NaN.
#[inline(always)]
pub fn unary_in_place<'y, T: Float>(
    cx: &mut Context,
    op: UnaryOp,
    tensor: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    op.check()?;
    let (name, operator) = op.lower();
    run_in_place(cx, name, operator, |x| [x], tensor.into().any())
}

macro_rules! by_name {
    ($($name:ident => $Op:ident $({ $($parameter:ident),+ })?,)+) => {$(
        #[doc = concat!("Applies [`UnaryOp::", stringify!($Op), "`] to each element of `input`.")]
        ///
        /// # Errors
        /// Those of [`unary`].
        #[inline]
        pub fn $name<'x, 'y, T: Float>(
            cx: &mut Context,
            input: impl Into<TensorRef<'x, T>>,
            output: impl Into<TensorMut<'y, T>>,
            $($($parameter: f32,)+)?
        ) -> Result<()> {
            unary(cx, UnaryOp::$Op $({ $($parameter),+ })?, input, output)
        }
    )+};
}

by_name! {
    relu => Relu,
    clamp => Clamp { min, max },
    leaky_relu => LeakyRelu { alpha },
    elu => Elu { alpha },
    sigmoid => Sigmoid,
    tanh => Tanh,
    fast_tanh => FastTanh,
    exp => Exp,
    log => Log,
    erf => Erf,
    gelu => Gelu,
    gelu_tanh => GeluTanh,
    swish => Swish,
    softplus => Softplus,
    hard_sigmoid => HardSigmoid { alpha, beta },
    hard_swish => HardSwish,
    abs => Abs,
    neg => Neg,
    sqrt => Sqrt,
    reciprocal => Reciprocal,
    floor => Floor,
    ceil => Ceil,
    round => Round,
    rsqrt => Rsqrt,
    sin => Sin,
    cos => Cos,
    mish => Mish,
}
