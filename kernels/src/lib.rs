//! The vector kernels behind `kernlet`. This crate is internal: depend on `kernlet` instead.
//!
//! Kernels take strided views and plain numbers. They know no tensors, start no threads and
//! allocate nothing. Entry points are not generic, so all vector code is compiled here, once.
//! They panic on arguments that do not fit together, which `kernlet` rules out beforehand.

mod activation;
mod channelwise;
mod conv;
mod copy;
mod depthwise;
mod element;
pub mod elementwise;
mod indirect;
mod math;
mod pool;
mod scratch;
mod simd;
pub mod softmax;
mod view;
mod window;

pub use activation::{Activation, Clamp, activate};
pub use channelwise::{ChannelwiseTask, Route};
pub use conv::{Addend, Bands, ConvPlan, ConvTask, Filter, Preferences};
pub use copy::{clear_image, copy_image};
pub use depthwise::{DepthwiseCall, DepthwiseFilter, DepthwisePlan};
pub use element::{DType, Element};
pub use indirect::{ChannelWeights, Entries, Formula, IndirectPlan};
pub use pool::{PoolPlan, Pooling};
pub use scratch::{CACHE_LINE, Scratch};
pub use simd::Target;
pub use view::{Arrangement, Image, ImageMut, ImageStrides, ImageView, Rows, RowsMut, RowsView};
pub use window::{Axis, Window};
