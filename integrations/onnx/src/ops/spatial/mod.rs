//! Convolutions, pools, and the other operators on signals, images and volumes.
//!
//! Shapes are ONNX's, with the channels on axis 1. In memory the channels come last.

mod affine;
mod batch_norm;
mod blocks;
mod conv;
mod layout;
mod pad;
mod pool;
mod resize;
mod upsampled_sum;
mod window;

pub(crate) use affine::Affine;
pub(crate) use batch_norm::BatchNorm;
pub(crate) use conv::{Conv, Packed};
pub(crate) use layout::{channels_last, inverse, run_in, spatial_axes};
pub(crate) use pad::Pad;
pub(crate) use pool::{Pool, Statistic};
pub(crate) use resize::Resize;
pub(crate) use upsampled_sum::UpsampledSum;
pub(crate) use window::{Pads, first};

pub(super) const OPERATORS: super::Table = &[
    ("AveragePool", |node| Ok(Box::new(Pool::windowed(node, Statistic::Average)?))),
    ("BatchNormalization", batch_norm::parse),
    ("Conv", conv::ordinary),
    ("ConvTranspose", conv::transposed),
    ("DepthToSpace", blocks::depth_to_space),
    ("GlobalAveragePool", |_| Ok(Box::new(Pool::global(Statistic::Average)))),
    ("GlobalMaxPool", |_| Ok(Box::new(Pool::global(Statistic::Max)))),
    ("MaxPool", |node| Ok(Box::new(Pool::windowed(node, Statistic::Max)?))),
    ("Pad", pad::parse),
    ("Resize", resize::parse),
    ("SpaceToDepth", blocks::space_to_depth),
    ("Upsample", resize::upsample),
];
