//! The functions that fuse into another operator.

use kernlet_kernels::base::{Activation as Kind, Clamp};

use super::UnaryOp;
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// A function that a convolution, a pool or a binary operator applies to its results before they
/// leave the cache. The default is [`Activation::none`].
///
/// Each converts to the [`UnaryOp`] that gives the same values, and states their error. The way back
/// tells a runtime whether it can fuse a node:
///
/// ```
/// use kernlet::ops::{Activation, UnaryOp};
///
/// assert_eq!(UnaryOp::from(Activation::relu6()), UnaryOp::Clamp { min: 0.0, max: 6.0 });
/// assert_eq!(Activation::try_from(UnaryOp::Mish)?, Activation::mish());
/// assert!(Activation::try_from(UnaryOp::Log).is_err());
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activation(Kind);

impl Activation {
    /// The identity.
    pub const fn none() -> Self {
        Self(Kind::NONE)
    }

    /// `max(x, 0)`.
    pub const fn relu() -> Self {
        Self::clamp(0.0, f32::INFINITY)
    }

    /// `min(max(x, 0), 6)`.
    pub const fn relu6() -> Self {
        Self::clamp(0.0, 6.0)
    }

    /// `min(max(x, min), max)`. The operator refuses a bound that is NaN.
    pub const fn clamp(min: f32, max: f32) -> Self {
        Self(Kind::Clamp(Clamp { min, max }))
    }

    /// `x`, or `alpha * x` below zero.
    pub const fn leaky_relu(alpha: f32) -> Self {
        Self(Kind::LeakyRelu { alpha })
    }

    /// `x`, or `alpha * (exp(x) - 1)` below zero.
    pub const fn elu(alpha: f32) -> Self {
        Self(Kind::Elu { alpha })
    }

    /// `1 / (1 + exp(-x))`.
    pub const fn sigmoid() -> Self {
        Self(Kind::Sigmoid)
    }

    /// The hyperbolic tangent.
    pub const fn tanh() -> Self {
        Self(Kind::Tanh)
    }

    /// `x (27 + x²) / (27 + 9x²)`, which leaves [-1, 1] past 3.
    pub const fn fast_tanh() -> Self {
        Self(Kind::FastTanh)
    }

    /// `x (1 + erf(x / √2)) / 2`.
    pub const fn gelu() -> Self {
        Self(Kind::Gelu)
    }

    /// GELU in its tanh form.
    pub const fn gelu_tanh() -> Self {
        Self(Kind::GeluTanh)
    }

    /// `x * sigmoid(x)`, also called SiLU.
    pub const fn swish() -> Self {
        Self(Kind::Swish)
    }

    /// `log(1 + exp(x))`.
    pub const fn softplus() -> Self {
        Self(Kind::Softplus)
    }

    /// `x * tanh(softplus(x))`.
    pub const fn mish() -> Self {
        Self(Kind::Mish)
    }

    /// `alpha * x + beta`, clamped to [0, 1]. PyTorch uses 1/6 and 0.5.
    pub const fn hard_sigmoid(alpha: f32, beta: f32) -> Self {
        Self(Kind::HardSigmoid { alpha, beta })
    }

    /// `x * hard_sigmoid(x)`, with 1/6 and 0.5.
    pub const fn hard_swish() -> Self {
        Self(Kind::HardSwish)
    }

    /// The form that kernels take, if the parameters make sense.
    #[inline]
    pub(crate) fn checked(self) -> Result<Kind> {
        if let Kind::Clamp(Clamp { min, max }) = self.0 {
            ensure!(
                !(min.is_nan() || max.is_nan()),
                Argument,
                "the clamp from {min} to {max} has a NaN bound"
            );
        }
        Ok(self.0)
    }
}

impl Default for Activation {
    fn default() -> Self {
        Self::none()
    }
}

impl From<Activation> for UnaryOp {
    /// [`Activation::none`] becomes a clamp from -inf to inf.
    fn from(activation: Activation) -> Self {
        match activation.0 {
            _ if activation == Activation::relu() => Self::Relu,
            Kind::Clamp(Clamp { min, max }) => Self::Clamp { min, max },
            Kind::LeakyRelu { alpha } => Self::LeakyRelu { alpha },
            Kind::Elu { alpha } => Self::Elu { alpha },
            Kind::HardSigmoid { alpha, beta } => Self::HardSigmoid { alpha, beta },
            Kind::Sigmoid => Self::Sigmoid,
            Kind::Tanh => Self::Tanh,
            Kind::FastTanh => Self::FastTanh,
            Kind::Gelu => Self::Gelu,
            Kind::GeluTanh => Self::GeluTanh,
            Kind::Swish => Self::Swish,
            Kind::Softplus => Self::Softplus,
            Kind::Mish => Self::Mish,
            Kind::HardSwish => Self::HardSwish,
        }
    }
}

impl TryFrom<UnaryOp> for Activation {
    type Error = Error;

    /// # Errors
    /// If no constructor of [`Activation`] has the function's name.
    fn try_from(op: UnaryOp) -> Result<Self> {
        Ok(match op {
            UnaryOp::Relu => Self::relu(),
            UnaryOp::Clamp { min, max } => Self::clamp(min, max),
            UnaryOp::LeakyRelu { alpha } => Self::leaky_relu(alpha),
            UnaryOp::Elu { alpha } => Self::elu(alpha),
            UnaryOp::HardSigmoid { alpha, beta } => Self::hard_sigmoid(alpha, beta),
            UnaryOp::Sigmoid => Self::sigmoid(),
            UnaryOp::Tanh => Self::tanh(),
            UnaryOp::FastTanh => Self::fast_tanh(),
            UnaryOp::Gelu => Self::gelu(),
            UnaryOp::GeluTanh => Self::gelu_tanh(),
            UnaryOp::Swish => Self::swish(),
            UnaryOp::Softplus => Self::softplus(),
            UnaryOp::Mish => Self::mish(),
            UnaryOp::HardSwish => Self::hard_swish(),
            _ => {
                let (name, _) = op.lower();
                let message = format_args!(
                    "Activation::try_from: {name} does not fuse into other operators; run it with ops::{name}"
                );
                return Err(Error::new(ErrorKind::Argument, message));
            }
        })
    }
}
