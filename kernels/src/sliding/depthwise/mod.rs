//! Depthwise convolution.
//!
//! [`select`] chooses among the kernels, and [`plan`] runs its choice. [`any_window`] serves every layout
//! and window, and the files named after a case are faster at that case. Those for small square windows
//! share a register tile, the [`slider`], which goes down a [`pixel_strip`] or down [`planes`].
//!
//! A sum starts from the bias and takes its taps row by row, or column by column on most staged rows.
//! The layer alone decides which, so a value depends on neither the tile nor the target.

mod any_window;
mod any_window_tile;
mod interleaved;
mod nchw_1d;
mod nchw_3x3_5x5;
mod nhwc_1d;
mod nhwc_3x3;
mod nhwc_3x3_tiles;
mod pixel_strip;
mod plan;
mod planes;
mod select;
mod slider;
mod slider_weights;
mod volumes;
mod weights;

pub use plan::DepthwisePlan;
pub use select::DepthwiseKernel;
pub use weights::DepthwiseFilter;
