//! What surrounds every windowed kernel: cutting its output into pieces that stay in cache, passing
//! through scratch what it cannot reach, and finishing its sums.
//!
//! ```text
//! for piece in output:                     staging.rs
//!     input = stage_input(part of input)   if the kernel cannot read it where it lies
//!     sums  = kernel(input)                clamped in registers, by a Sink
//!     piece = activation(sums + addend)    epilogue.rs, for whatever the kernel has left
//! ```

mod epilogue;
mod sink;
mod staging;
mod task;

pub(crate) use epilogue::{Epilogue, Piece, Writer};
pub(crate) use sink::Sink;
pub(crate) use staging::{Staging, stage_input};
pub use task::ChannelwiseTask;
