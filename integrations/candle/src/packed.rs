//! A convolution that packs its weights when it first runs, once every setting is known.

use std::sync::{Arc, OnceLock};

use candle_core::{Error, Result, Tensor};
use candle_nn::{Conv1dConfig, Conv2dConfig, ConvTranspose1dConfig, ConvTranspose2dConfig};
use kernlet::ops::{Activation, Conv2d, ConvBuilder, ConvTranspose2d, Padding};
use kernlet::{Shape, TensorRef};

use crate::bridge::{Operator, apply, widen};
use crate::context::with_context;

/// Pairs are `[y, x]`.
pub struct Geometry {
    pub padding: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
    /// Only a transposed convolution has one.
    pub output_padding: Option<[usize; 2]>,
}

impl Geometry {
    fn square(padding: usize, stride: usize, dilation: usize, groups: usize) -> Self {
        Self {
            padding: [padding; 2],
            stride: [stride; 2],
            dilation: [dilation; 2],
            groups,
            output_padding: None,
        }
    }

    /// A 1-D layer runs on images of one row.
    fn line(padding: usize, stride: usize, dilation: usize, groups: usize) -> Self {
        Self {
            padding: [0, padding],
            stride: [1, stride],
            dilation: [1, dilation],
            groups,
            output_padding: None,
        }
    }
}

impl From<Conv2dConfig> for Geometry {
    fn from(config: Conv2dConfig) -> Self {
        Self::square(config.padding, config.stride, config.dilation, config.groups)
    }
}

impl From<Conv1dConfig> for Geometry {
    fn from(config: Conv1dConfig) -> Self {
        Self::line(config.padding, config.stride, config.dilation, config.groups)
    }
}

impl From<ConvTranspose2dConfig> for Geometry {
    fn from(config: ConvTranspose2dConfig) -> Self {
        let output_padding = Some([config.output_padding; 2]);
        Self { output_padding, ..Self::square(config.padding, config.stride, config.dilation, 1) }
    }
}

impl From<ConvTranspose1dConfig> for Geometry {
    fn from(config: ConvTranspose1dConfig) -> Self {
        let output_padding = Some([0, config.output_padding]);
        Self { output_padding, ..Self::line(config.padding, config.stride, config.dilation, config.groups) }
    }
}

/// What candle's own layers cannot be told.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub activation: Activation,
    /// The size of the first input stands in for a missing one.
    pub size_hint: Option<[usize; 2]>,
    pub direct_only: bool,
}

#[derive(Debug)]
enum Layer {
    Forward(Box<Conv2d>),
    Transposed(Box<ConvTranspose2d>),
}

impl Layer {
    fn operator(&self) -> Operator<'_> {
        match self {
            Self::Forward(conv) => Operator::Conv(conv),
            Self::Transposed(conv) => Operator::ConvTranspose(conv),
        }
    }

    fn output_shape(&self, x: &Tensor) -> Result<Shape> {
        match self {
            Self::Forward(conv) => conv.output_shape(x.dims()),
            Self::Transposed(conv) => conv.output_shape(x.dims()),
        }
        .map_err(Error::wrap)
    }
}

/// Clones share the packed weights.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub settings: Settings,
    conv: Arc<OnceLock<Layer>>,
}

impl Packed {
    pub fn new(settings: Settings) -> Self {
        Self { settings, conv: Arc::default() }
    }

    /// Like [`Self::forward_2d`], with one spatial axis.
    pub fn forward_1d(
        &self,
        weights: &Tensor,
        bias: Option<&Tensor>,
        geometry: Geometry,
        x: &Tensor,
    ) -> Result<Tensor> {
        let with_height = |tensor: &Tensor| tensor.dims3().and_then(|_| tensor.unsqueeze(2));
        self.forward_2d(&with_height(weights)?, bias, geometry, &with_height(x)?)?.squeeze(2)
    }

    /// `weights` are in candle's order, and `x` is NCHW.
    pub fn forward_2d(
        &self,
        weights: &Tensor,
        bias: Option<&Tensor>,
        geometry: Geometry,
        x: &Tensor,
    ) -> Result<Tensor> {
        let conv = match self.conv.get() {
            Some(conv) => conv,
            None => {
                let (_, _, height, width) = x.dims4()?;
                let conv = self.pack(weights, bias, geometry, [height, width])?;
                // An input that does not fit says nothing of the sizes to come.
                conv.output_shape(x)?;
                self.conv.get_or_init(|| conv)
            }
        };
        apply(conv.operator(), &[x], &conv.output_shape(x)?)
    }

    fn pack(
        &self,
        weights: &Tensor,
        bias: Option<&Tensor>,
        geometry: Geometry,
        input_size: [usize; 2],
    ) -> Result<Layer> {
        let values = widen("the weight", weights)?;
        let bias = bias.map(|bias| widen("the bias", bias)).transpose()?;
        let (weights, bias) =
            (TensorRef::new(&values, weights.dims()).map_err(Error::wrap)?, bias.as_deref());
        with_context(|cx| match geometry.output_padding {
            None => {
                let builder = self.configure(Conv2d::builder(weights), bias, &geometry, input_size);
                builder.build(cx).map(|conv| Layer::Forward(conv.into()))
            }
            Some(extra) => {
                let builder = self.configure(ConvTranspose2d::builder(weights), bias, &geometry, input_size);
                builder.output_padding(extra).build(cx).map(|conv| Layer::Transposed(conv.into()))
            }
        })
        .map_err(Error::wrap)
    }

    fn configure<'a, Op>(
        &self,
        builder: ConvBuilder<'a, 2, Op>,
        bias: Option<&'a [f32]>,
        geometry: &Geometry,
        input_size: [usize; 2],
    ) -> ConvBuilder<'a, 2, Op> {
        bias.into_iter()
            .fold(builder, |builder, bias| builder.bias(bias))
            .padding(Padding::symmetric(geometry.padding))
            .stride(geometry.stride)
            .dilation(geometry.dilation)
            .groups(geometry.groups)
            .activation(self.settings.activation)
            .input_size_hint(self.settings.size_hint.unwrap_or(input_size))
            .direct_only(self.settings.direct_only)
    }
}
