//! Stand-ins for `candle_nn`'s layer and RMS norms. Each wraps candle's layer, which holds the parameters.

use candle_core::{Module, Result, Tensor};
use candle_nn::{LayerNormConfig, VarBuilder};

use crate::bridge::{Operator, apply};

/// A stand-in for [`candle_nn::LayerNorm`].
///
/// `forward` fails if the parameters do not fit the input's last axis or have another type, if `eps` is
/// negative, or if a tensor is not f32, f16 or bf16 on the CPU.
#[derive(Clone, Debug)]
pub struct LayerNorm(candle_nn::LayerNorm);

/// A stand-in for [`candle_nn::RmsNorm`], with the errors of [`LayerNorm`].
#[derive(Clone, Debug)]
pub struct RmsNorm(LayerNorm);

impl LayerNorm {
    /// `weight` and `bias` are as long as the input's last axis.
    pub fn new(weight: Tensor, bias: Tensor, eps: f64) -> Self {
        Self(candle_nn::LayerNorm::new(weight, bias, eps))
    }

    /// A layer that adds no bias.
    pub fn new_no_bias(weight: Tensor, eps: f64) -> Self {
        Self(candle_nn::LayerNorm::new_no_bias(weight, eps))
    }

    /// A layer that neither removes the mean nor adds a bias.
    pub fn rms_norm(weight: Tensor, eps: f64) -> Self {
        Self(candle_nn::LayerNorm::rms_norm(weight, eps))
    }

    /// The factors of the normalised values.
    pub fn weight(&self) -> &Tensor {
        self.0.weight()
    }

    /// The bias, if there is one.
    pub fn bias(&self) -> Option<&Tensor> {
        self.0.bias()
    }

    /// What is added to the variance.
    pub fn eps(&self) -> f64 {
        self.0.eps()
    }

    /// Whether the mean is subtracted first.
    pub fn remove_mean(&self) -> bool {
        self.0.remove_mean()
    }
}

impl RmsNorm {
    /// `weight` is as long as the input's last axis.
    pub fn new(weight: Tensor, eps: f64) -> Self {
        Self(LayerNorm::rms_norm(weight, eps))
    }

    /// The same layer as the more general type.
    pub fn into_inner(self) -> LayerNorm {
        self.0
    }

    /// The factors of the normalised values.
    pub fn weight(&self) -> &Tensor {
        self.0.weight()
    }

    /// What is added to the mean square.
    pub fn eps(&self) -> f64 {
        self.0.eps()
    }
}

impl From<candle_nn::LayerNorm> for LayerNorm {
    fn from(layer: candle_nn::LayerNorm) -> Self {
        Self(layer)
    }
}

impl From<candle_nn::RmsNorm> for RmsNorm {
    fn from(layer: candle_nn::RmsNorm) -> Self {
        Self(LayerNorm(layer.into_inner()))
    }
}

impl Module for LayerNorm {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let inputs: Vec<_> = [x, self.weight()].into_iter().chain(self.bias()).collect();
        apply(
            Operator::Norm { remove_mean: self.remove_mean(), epsilon: self.eps() as f32 },
            &inputs,
            x.dims(),
        )
    }
}

impl Module for RmsNorm {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.0.forward(x)
    }
}

/// Loads the layer as [`candle_nn::layer_norm()`] does.
///
/// # Errors
/// If `vb` lacks a tensor of the right name and shape.
pub fn layer_norm<C: Into<LayerNormConfig>>(size: usize, config: C, vb: VarBuilder) -> Result<LayerNorm> {
    candle_nn::layer_norm(size, config, vb).map(LayerNorm)
}

/// Loads the layer as [`candle_nn::layer_norm_no_bias`] does, with the errors of [`layer_norm`].
pub fn layer_norm_no_bias(size: usize, eps: f64, vb: VarBuilder) -> Result<LayerNorm> {
    candle_nn::layer_norm_no_bias(size, eps, vb).map(LayerNorm)
}

/// Loads the layer as [`candle_nn::rms_norm`] does, with the errors of [`layer_norm`].
pub fn rms_norm(size: usize, eps: f64, vb: VarBuilder) -> Result<RmsNorm> {
    candle_nn::rms_norm(size, eps, vb).map(RmsNorm::from)
}
