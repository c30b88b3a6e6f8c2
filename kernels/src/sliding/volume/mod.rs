//! Depthwise layers and pools on volumes, with the kernels for images.
//!
//! In general each slice under the window becomes a term, and `terms` joins those. Most depthwise layers
//! instead take their whole window at once, in `depthwise_pixels`.

mod depthwise;
mod depthwise_pixels;
mod depthwise_terms;
mod pool;
mod terms;

pub use depthwise::DepthwiseVolumePlan;
pub use pool::PoolVolumePlan;
