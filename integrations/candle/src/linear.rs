//! A stand-in for `candle_nn`'s linear layer, which packs its weights when it first runs.

use std::sync::{Arc, OnceLock};

use candle_core::{DType, Error, Module, Result, Tensor, WithDType};
use candle_nn::VarBuilder;
use kernlet::Float;
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Activation};

use crate::bridge::{Operator, apply, require_supported, view, widen};
use crate::context::with_context;

/// A stand-in for [`candle_nn::Linear`]. Clones share the packed weights.
///
/// f16 and bf16 weights stay in 16 bits, and the input may have another type than they do.
///
/// `forward` fails if the weights, the bias and the input's last axis do not fit together, or if a tensor is
/// not f32, f16 or bf16 on the CPU.
///
/// ```
/// use candle_core::{DType, Device, Module, Tensor};
///
/// let weight = Tensor::new(&[[1f32, 2.0], [3.0, 4.0]], &Device::Cpu)?.to_dtype(DType::BF16)?;
/// let y = kernlet_candle::Linear::new(weight, None).forward(&Tensor::new(&[[10f32, 1.0]], &Device::Cpu)?)?;
/// assert_eq!(y.to_vec2::<f32>()?, [[12.0, 34.0]]);
/// # Ok::<(), candle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    layer: candle_nn::Linear,
    activation: Activation,
    packed: Arc<OnceLock<ops::Linear>>,
}

impl Linear {
    /// `weight` is `[outputs, inputs]`, and `bias` is `[outputs]`.
    pub fn new(weight: Tensor, bias: Option<Tensor>) -> Self {
        candle_nn::Linear::new(weight, bias).into()
    }

    /// Applies `activation` to the result, in the same pass.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        Self { activation, packed: Arc::default(), ..self }
    }

    /// The weights, as they were given.
    pub fn weight(&self) -> &Tensor {
        self.layer.weight()
    }

    /// The bias, if there is one.
    pub fn bias(&self) -> Option<&Tensor> {
        self.layer.bias()
    }

    fn packed(&self) -> Result<&ops::Linear> {
        if let Some(packed) = self.packed.get() {
            return Ok(packed);
        }
        require_supported("the weight", self.weight())?;
        let packed = match self.weight().dtype() {
            DType::F16 => self.pack::<f16>(),
            DType::BF16 => self.pack::<bf16>(),
            _ => self.pack::<f32>(),
        }?;
        Ok(self.packed.get_or_init(|| packed))
    }

    fn pack<W: Float + WithDType>(&self) -> Result<ops::Linear> {
        // The bias is copied before the weights are locked, as the two may share a storage.
        let bias = self.bias().map(|bias| bias.dims1().and_then(|_| widen("the bias", bias))).transpose()?;
        let (storage, layout) = self.weight().storage_and_layout();
        let mut builder = ops::Linear::builder(view::<W>(&storage, layout)?).activation(self.activation);
        if let Some(bias) = &bias {
            builder = builder.bias(bias);
        }
        with_context(|cx| builder.build(cx)).map_err(Error::wrap)
    }
}

impl From<candle_nn::Linear> for Linear {
    fn from(layer: candle_nn::Linear) -> Self {
        Self { layer, activation: Activation::none(), packed: Arc::default() }
    }
}

impl Module for Linear {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let linear = self.packed()?;
        apply(Operator::Linear(linear), &[x], &linear.output_shape(x.dims()).map_err(Error::wrap)?)
    }
}

/// Loads the layer as [`candle_nn::linear()`] does.
///
/// # Errors
/// If `vb` lacks a tensor of the right name and shape.
pub fn linear(in_dim: usize, out_dim: usize, vb: VarBuilder) -> Result<Linear> {
    linear_b(in_dim, out_dim, true, vb)
}

/// Loads the layer as [`candle_nn::linear_no_bias`] does, with the errors of [`linear`].
pub fn linear_no_bias(in_dim: usize, out_dim: usize, vb: VarBuilder) -> Result<Linear> {
    linear_b(in_dim, out_dim, false, vb)
}

/// Loads the layer as [`candle_nn::linear_b`] does, with the errors of [`linear`].
pub fn linear_b(in_dim: usize, out_dim: usize, bias: bool, vb: VarBuilder) -> Result<Linear> {
    candle_nn::linear_b(in_dim, out_dim, bias, vb).map(Linear::from)
}
