//! Windows in which each output channel reads one input channel.

mod channelwise;
mod depthwise;
mod indirect;
mod neutral;
mod pool;

pub use channelwise::Route;
pub use depthwise::{DepthwiseCall, DepthwiseFilter, DepthwisePlan};
pub use indirect::{ChannelWeights, Entries, Formula, IndirectPlan};
pub use pool::{PoolPlan, Pooling};
