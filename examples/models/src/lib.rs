//! ResNet-18, written by hand on kernlet's operators, from a checkpoint with timm's tensor names.
//!
//! Read `resnet.rs` to see how operators are prepared once, and then run over buffers that you own. To run a
//! model file as it is, use `kernlet-onnx`.

mod checkpoint;
mod resnet;

pub use checkpoint::Checkpoint;
pub use resnet::{Network, resnet18};

/// The NCHW shape of the network's input.
pub const IMAGE_SHAPE: [usize; 4] = [1, 3, 224, 224];
