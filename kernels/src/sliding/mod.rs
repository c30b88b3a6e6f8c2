//! Windows in which each output channel reads one input channel.
//!
//! A kernel's file is named after the case that it serves. `nhwc` stands for any interleaved image, staged
//! ones too, and `nchw` for NCHW and NCHW4 planes that are read where they lie.

mod expected;
mod neutral;

mod channelwise;

mod depthwise;
mod indirect;
mod pool;
mod volume;

pub use channelwise::ChannelwiseCall;
pub use depthwise::{DepthwiseFilter, DepthwiseKernel, DepthwisePlan};
pub use indirect::{ChannelWeights, Entries, IndirectFormula, IndirectPlan};
#[cfg(feature = "int8")]
pub(crate) use pool::Counts;
pub use pool::{PoolKernel, PoolPlan, Pooling};
pub use volume::{DepthwiseVolumePlan, PoolVolumePlan};
