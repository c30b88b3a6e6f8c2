//! Normalisation: measure each line of elements, then shift and scale it.
//!
//! ```text
//! for tile of lines:                                    plan.rs, tile.rs
//!     sums of x and of x², for each line                moments.rs
//!     shift, factor, offset, for each line              coefficients.rs
//!     y = ((x - shift) factor + offset) scale + bias    apply.rs
//! ```
//!
//! The shift is zero unless a line's mean is large beside its deviation. Such a line is measured a
//! second time, with its mean as the shift.
//!
//! In a group norm a line is the pixels of one channel, and neighbouring lines pool their sums. The
//! kernels take lines as rows or as columns and sum both in one order, so strides change no value.
//! What they cannot reach passes through scratch (`staging.rs`).

mod apply;
mod axes;
mod call;
mod coefficients;
mod moments;
mod plan;
pub(crate) mod run;
mod select;
mod staging;
mod tile;

pub use axes::{Axes, Axis};
pub use call::{NormCall, Operand, Residual, Statistic};
pub use plan::NormPlan;
pub use select::NormKernel;
