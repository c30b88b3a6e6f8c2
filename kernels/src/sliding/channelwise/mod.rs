//! What pooling and depthwise convolution share: each output channel reads one input channel.
//!
//! A [`WindowArithmetic`] computes a [`Sweep`], which describes vectors by their strides alone. The lanes
//! are channels in an interleaved image, and neighbouring pixels in a planar one, which [`padded_planes`]
//! first copies to padded rows. A [`Route`] gives a kernel the [`KernelAccess`] that it asks for, and cuts
//! the work into pieces that stay in cache wherever it passes through scratch.

mod call;
mod padded_planes;
mod problem;
mod repeat;
mod route;
mod sweep;

pub use call::ChannelwiseCall;
pub(super) use problem::{KernelAccess, KernelTypes, SlidingProblem, WindowArithmetic};
pub(super) use route::Route;
pub(super) use sweep::{BlockShape, Direction, Sweep};
