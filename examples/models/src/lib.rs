//! Image classifiers built on kernlet's public API, from checkpoints with timm's tensor names.
//!
//! Read `resnet.rs` for a model, `builder.rs` for how operators are prepared, and `network.rs` for
//! how they run. MobileNetV2 also uses `bands.rs`.

mod bands;
mod builder;
mod checkpoint;
mod folded;
mod mobilenet;
mod network;
mod resnet;

pub use checkpoint::Checkpoint;
pub use mobilenet::mobilenet_v2;
pub use network::Network;
pub use resnet::resnet18;

/// The NCHW shape of every network's input.
pub const IMAGE_SHAPE: [usize; 4] = [1, 3, 224, 224];
