//! What pooling and depthwise convolution share: each output channel reads one input channel.
//!
//! A [`WindowArithmetic`] computes a [`Sweep`], which describes vectors by their strides alone. The lanes
//! are either the channels of a pixel or part of a row, which [`padded_rows`] first copies to padded runs.
//! A [`Route`] gives a kernel the [`KernelAccess`] that it asks for, and cuts the work into pieces that stay
//! in cache wherever it passes through scratch.

mod call;
mod padded_rows;
mod problem;
mod repeat;
mod route;
mod run_copy;
mod sweep;
mod zip;

pub use call::ChannelwiseCall;
pub(super) use problem::{KernelAccess, KernelTypes, SlidingProblem, WindowArithmetic, is_sparse};
pub(super) use repeat::repeat_channels;
pub(super) use route::Route;
pub(super) use sweep::{BlockShape, Direction, Steps, Sweep, VectorLanes};
