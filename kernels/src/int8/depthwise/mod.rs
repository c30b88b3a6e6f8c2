//! Depthwise convolution of bytes.
//!
//! A dot product sums the four bytes of a lane, where an interleaved image has four channels. So the rows under
//! the window are first stacked, until a lane holds one channel of four rows:
//!
//! ```text
//! input rows    a0 a1 a2 …        stack      a0 b0 c0 d0 | a1 b1 c1 d1 | …
//!               b0 b1 b2 …
//!               c0 c1 c2 …        weights    w  w  w  0     for one row of outputs
//!               d0 d1 d2 …                   0  w  w  w     for the next
//! ```
//!
//! A 3x3 window then takes three instructions for a vector of sums, and a stack serves every column of the
//! window and two rows of outputs. Padding is stacked as the zero point, whose products are taken off the bias,
//! so edges need no code of their own. Without dot products, or with weights that need nine bits, a lane holds
//! two rows as `i16`s.
//!
//! At a stride of 2 the stacks cost as much as the products. If a window takes several, they form a ring, in which
//! each row of the input is stacked once, and every other window starts in the middle of a quad.
//!
//! ```text
//! for piece in channels:                          plan.rs     its weights stay in cache
//!     for strip in columns, rows in pairs:        piece.rs
//!         stack the inputs                        stack.rs
//!         for block in channels, tile in strip:   sweep.rs    sums become bytes in registers
//! ```

mod piece;
mod plan;
mod stack;
mod strip;
mod sweep;
mod weights;

pub use plan::{DepthwisePlan, DepthwiseWeights};
pub use weights::{DepthwiseFilter, DepthwiseKernel};
