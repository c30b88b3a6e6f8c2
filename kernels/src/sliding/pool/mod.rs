//! Max and average pooling.
//!
//! [`select`] chooses among the kernels, and [`plan`] runs its choice.
//!
//! | Kernel | Serves |
//! |---|---|
//! | [`GlobalPool`](crate::reduce::GlobalPool) | A window that is the whole image |
//! | [`nchw_small`] | Small windows on NCHW and NCHW4 planes |
//! | [`staged_rows`] | Other windows on planes, and any on a few interleaved channels |
//! | [`nhwc_3x3_5x5`] | 3x3 and 5x5 at stride 1, and 3x3 at stride 2, on interleaved pixels |
//! | [`nhwc_small`] | Other windows of 1x2, 1x3, 2x2 and 3x3, on interleaved pixels |
//! | [`overlapping`] | Other windows that overlap by half or more |
//! | [`any_window`] | The rest |
//!
//! The last four also take planes whose rows are short or whose windows are large, once they are
//! interleaved. The layer alone fixes the order of a sum.

mod any_window;
mod counts;
mod group;
mod nchw_small;
mod nhwc_3x3_5x5;
mod nhwc_small;
mod overlapping;
mod plan;
mod select;
mod staged_rows;

pub(crate) use counts::Counts;
pub use plan::{PoolPlan, Pooling};
pub use select::PoolKernel;
