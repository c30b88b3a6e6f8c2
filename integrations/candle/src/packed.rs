//! A convolution that packs its weights when it first runs, once every setting is known.

use std::sync::{Arc, OnceLock};

use candle_core::{Error, Result, Tensor};
use kernlet::TensorRef;
use kernlet::ops::{Activation, Conv2d, Padding};

use crate::bridge::{Operator, apply, widen};
use crate::context::with_context;

/// Pairs are `[y, x]`.
pub struct Geometry {
    pub padding: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
}

/// What candle's own layers cannot be told.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub activation: Activation,
    /// The size of the first input stands in for a missing one.
    pub size_hint: Option<[usize; 2]>,
    pub direct_only: bool,
}

/// Clones share the packed weights.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub settings: Settings,
    conv: Arc<OnceLock<Conv2d>>,
}

impl Packed {
    pub fn new(settings: Settings) -> Self {
        Self { settings, conv: Arc::default() }
    }

    /// `weights` are OIHW and `x` is NCHW.
    pub fn forward(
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
                conv.output_shape(x.dims()).map_err(Error::wrap)?;
                self.conv.get_or_init(|| conv)
            }
        };
        apply(Operator::Conv(conv), &[x], &conv.output_shape(x.dims()).map_err(Error::wrap)?)
    }

    fn pack(
        &self,
        weights: &Tensor,
        bias: Option<&Tensor>,
        geometry: Geometry,
        input_size: [usize; 2],
    ) -> Result<Conv2d> {
        let values = widen("the weight", weights)?;
        let bias = bias.map(|bias| widen("the bias", bias)).transpose()?;
        let mut builder = Conv2d::builder(TensorRef::new(&values, weights.dims()).map_err(Error::wrap)?)
            .padding(Padding::symmetric(geometry.padding))
            .stride(geometry.stride)
            .dilation(geometry.dilation)
            .groups(geometry.groups)
            .activation(self.settings.activation)
            .input_size_hint(self.settings.size_hint.unwrap_or(input_size))
            .direct_only(self.settings.direct_only);
        if let Some(bias) = &bias {
            builder = builder.bias(bias);
        }
        with_context(|cx| builder.build(cx)).map_err(Error::wrap)
    }
}
