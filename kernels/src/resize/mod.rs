//! Resizing and adaptive pooling: along each axis, an output combines a few neighbouring inputs.
//!
//! Each axis has a table of those taps, which a task builds in its scratch. The axes are resampled
//! one after the other, in pieces that stay in cache.
//!
//! | File | Job |
//! |---|---|
//! | `sampling.rs` | The taps of one output |
//! | `table.rs` | The taps of many |
//! | `fold.rs` | How taps become a result |
//! | `select.rs`, `plan.rs` | The kernel, the passes and the size of a piece |
//! | `resampler.rs` | The loop over pieces |
//! | `wide_pixels.rs` | Taps that are runs of elements: pixels of many channels, or whole rows |
//! | `narrow_pixels.rs` | Taps within a vector: the columns of planes, of quads and of photos |

mod fold;
mod narrow_pixels;
mod plan;
mod resampler;
mod sampling;
mod select;
mod table;
mod wide_pixels;

pub use fold::Combination;
pub use plan::ResizePlan;
pub use resampler::Resampler;
pub use sampling::{Curve, Filter, Positions, Sampling};
pub use select::ResizeKernel;
