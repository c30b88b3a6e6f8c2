//! Pooling and depthwise convolution over a table that names the input row under each tap.
//!
//! The [`plan`] computes outputs a run at a time. It first [`resolve`]s the run's entries into addresses,
//! with padding pointing at a row of neutral values, so that the [`tile`]s test nothing.

mod formula;
mod plan;
mod resolve;
mod tile;
mod weights;

pub use formula::IndirectFormula;
pub use plan::{Entries, IndirectPlan};
pub use weights::ChannelWeights;
