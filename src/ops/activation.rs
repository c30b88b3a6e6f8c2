//! The functions that fuse into another operator.

use kernlet_kernels::base::{Activation as Kind, Clamp};

use crate::Result;
use crate::error::ensure;

/// A function that a convolution, a pool or a binary operator applies to its results before they
/// leave the cache. The default is [`Activation::none`].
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
