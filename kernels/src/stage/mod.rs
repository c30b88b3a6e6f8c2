//! What surrounds every windowed kernel: cutting its output into pieces that stay in cache, passing
//! through scratch what it cannot reach, and finishing its sums.
//!
//! ```text
//! for piece in output:                     staging.rs
//!     input = stage_taps(part of input)    input.rs, if the kernel cannot read it where it lies,
//!                                          or it has an activation
//!     sums  = kernel(input)                clamped in registers, by a Sink
//!     piece = activation(sums + addend)    epilogue.rs, for whatever the kernel has left
//!     piece = piece * scale + shift        scale_shift.rs
//! ```

mod epilogue;
mod input;
mod scale_shift;
mod sink;
mod staging;
mod task;
mod volume;

pub(crate) use epilogue::{Epilogue, Piece, Writer};
pub(crate) use input::{stage_input, stage_taps, staged_taps_size};
pub(crate) use scale_shift::finish;
pub(crate) use sink::Sink;
pub(crate) use staging::Staging;
pub use task::ChannelwiseTask;
pub(crate) use volume::{is_compact, stage_volume, staged_volume_bytes};
