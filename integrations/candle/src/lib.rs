#![doc = include_str!("../README.md")]

mod bridge;
mod context;
mod conv;
mod linear;
mod locks;
mod norm;
pub mod ops;
mod packed;
mod upsample;

pub use context::set_context;
pub use conv::{
    Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d, conv_transpose1d, conv_transpose1d_no_bias,
    conv_transpose2d, conv_transpose2d_no_bias, conv1d, conv1d_no_bias, conv2d, conv2d_no_bias,
};
/// The kernel library, for its `Context` and its operator descriptions.
pub use kernlet;
#[doc(no_inline)]
pub use kernlet::ops::Activation;
pub use linear::{Linear, linear, linear_b, linear_no_bias};
pub use norm::{LayerNorm, RmsNorm, layer_norm, layer_norm_no_bias, rms_norm};
