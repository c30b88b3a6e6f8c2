//! Stand-ins for `candle_nn`'s convolutions. Each wraps candle's layer, which holds the weights.

use candle_core::{Module, Result, Tensor, bail};
use candle_nn::{
    BatchNorm, Conv1dConfig, Conv2dConfig, ConvTranspose1dConfig, ConvTranspose2dConfig, VarBuilder,
};
use kernlet::ops::Activation;

use crate::packed::{Geometry, Packed, Settings};

/// A stand-in for [`candle_nn::Conv2d`].
///
/// `forward` fails if the weights, the settings and the NCHW input do not fit together, or if a tensor is
/// not f32, f16 or bf16 on the CPU.
#[derive(Clone, Debug)]
pub struct Conv2d {
    layer: candle_nn::Conv2d,
    packed: Packed,
}

/// A stand-in for [`candle_nn::Conv1d`], with the errors of [`Conv2d`].
#[derive(Clone, Debug)]
pub struct Conv1d {
    layer: candle_nn::Conv1d,
    packed: Packed,
}

/// A stand-in for [`candle_nn::ConvTranspose2d`].
///
/// It has the errors of [`Conv2d`]. As in PyTorch, the output padding must be below the stride or the dilation.
#[derive(Clone, Debug)]
pub struct ConvTranspose2d {
    layer: candle_nn::ConvTranspose2d,
    packed: Packed,
}

/// A stand-in for [`candle_nn::ConvTranspose1d`], with the errors of [`ConvTranspose2d`].
#[derive(Clone, Debug)]
pub struct ConvTranspose1d {
    layer: candle_nn::ConvTranspose1d,
    packed: Packed,
}

impl Conv2d {
    /// `weight` is `[outputs, inputs / groups, height, width]`.
    pub fn new(weight: Tensor, bias: Option<Tensor>, config: Conv2dConfig) -> Self {
        candle_nn::Conv2d::new(weight, bias, config).into()
    }

    /// Folds a batch normalisation into the weights. It comes before any fused activation.
    ///
    /// # Errors
    /// If `norm` has no weight and bias, or its channels differ from the convolution's.
    pub fn absorb_bn(&self, norm: &BatchNorm) -> Result<Self> {
        Ok(Self { layer: self.layer.absorb_bn(norm)?, packed: Packed::new(self.packed.settings) })
    }
}

impl Conv1d {
    /// `weight` is `[outputs, inputs / groups, taps]`.
    pub fn new(weight: Tensor, bias: Option<Tensor>, config: Conv1dConfig) -> Self {
        candle_nn::Conv1d::new(weight, bias, config).into()
    }
}

impl ConvTranspose2d {
    /// `weight` is `[inputs, outputs, height, width]`.
    pub fn new(weight: Tensor, bias: Option<Tensor>, config: ConvTranspose2dConfig) -> Self {
        candle_nn::ConvTranspose2d::new(weight, bias, config).into()
    }
}

impl ConvTranspose1d {
    /// `weight` is `[inputs, outputs / groups, taps]`.
    pub fn new(weight: Tensor, bias: Option<Tensor>, config: ConvTranspose1dConfig) -> Self {
        candle_nn::ConvTranspose1d::new(weight, bias, config).into()
    }
}

/// The settings that steer a 2-D layer's choice of algorithm.
macro_rules! steering {
    ($($Layer:ident),+) => {$(
        impl $Layer {
            /// The likely height and width of the input, to steer the choice of algorithm.
            ///
            /// Any size still runs. The default is the size of the first input. With a hint, no result
            /// depends on which size came first.
            #[must_use]
            pub fn with_input_size_hint(self, size: [usize; 2]) -> Self {
                let settings = Settings { size_hint: Some(size), ..self.packed.settings };
                Self { packed: Packed::new(settings), ..self }
            }

            /// Rules out [Winograd's algorithm](kernlet::ops::Conv2d#winograd), which rounds differently and
            /// spreads a NaN to neighbouring outputs. The default is `false`.
            #[must_use]
            pub fn with_direct_only(self, direct_only: bool) -> Self {
                Self { packed: Packed::new(Settings { direct_only, ..self.packed.settings }), ..self }
            }
        }
    )+};
}
steering!(Conv2d, ConvTranspose2d);

/// The accessors and loaders of one layer type, which mirror candle's.
macro_rules! mirror {
    ($Layer:ident, $Config:ident, $forward:ident, $($loader:ident),+) => {
        impl From<candle_nn::$Layer> for $Layer {
            fn from(layer: candle_nn::$Layer) -> Self {
                Self { layer, packed: Packed::default() }
            }
        }

        impl Module for $Layer {
            fn forward(&self, x: &Tensor) -> Result<Tensor> {
                self.packed.$forward(self.weight(), self.bias(), Geometry::from(*self.config()), x)
            }
        }

        impl $Layer {
            /// Applies `activation` to the result, in the same pass.
            #[must_use]
            pub fn with_activation(self, activation: Activation) -> Self {
                Self { packed: Packed::new(Settings { activation, ..self.packed.settings }), ..self }
            }

            /// The weights, as they were given.
            pub fn weight(&self) -> &Tensor {
                self.layer.weight()
            }

            /// The bias, if there is one.
            pub fn bias(&self) -> Option<&Tensor> {
                self.layer.bias()
            }

            /// The padding, stride, dilation and the like.
            pub fn config(&self) -> &$Config {
                self.layer.config()
            }
        }

        $(
            #[doc = concat!("Loads the layer as [`candle_nn::", stringify!($loader), "`] does.")]
            ///
            /// # Errors
            /// If `config` asks for 0 groups, or `vb` lacks a tensor of the right name and shape.
            pub fn $loader(
                in_channels: usize,
                out_channels: usize,
                kernel_size: usize,
                config: $Config,
                vb: VarBuilder,
            ) -> Result<$Layer> {
                if Geometry::from(config).groups == 0 {
                    bail!("{}: groups is 0", stringify!($loader));
                }
                candle_nn::$loader(in_channels, out_channels, kernel_size, config, vb).map($Layer::from)
            }
        )+
    };
}
mirror!(Conv2d, Conv2dConfig, forward_2d, conv2d, conv2d_no_bias);
mirror!(Conv1d, Conv1dConfig, forward_1d, conv1d, conv1d_no_bias);
mirror!(ConvTranspose2d, ConvTranspose2dConfig, forward_2d, conv_transpose2d, conv_transpose2d_no_bias);
mirror!(ConvTranspose1d, ConvTranspose1dConfig, forward_1d, conv_transpose1d, conv_transpose1d_no_bias);
