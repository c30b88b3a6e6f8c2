//! Depthwise layers and pools on volumes. The kernels for images turn each slice under the window into a
//! term, and `terms` joins those.

mod depthwise;
mod pool;
mod terms;

pub use depthwise::DepthwiseVolumePlan;
pub use pool::PoolVolumePlan;
