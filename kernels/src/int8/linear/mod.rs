//! Linear layers, whose input is bytes, or floats that are quantised row by row.
//!
//! | File | Holds |
//! |---|---|
//! | `plan` | Packing the weights, and the one way into the kernel |
//! | `rows` | Bringing rows into the form of the products, and quantising them |
//! | `blocks` | The loops around the tile |
//! | `next_block` | What the tiles fetch for the rows that follow |
//! | `one_row` | The product of a single row |
//! | `to_floats` | Finishing sums whose rows each have a quantisation of their own |

mod blocks;
mod next_block;
mod one_row;
mod plan;
mod rows;
mod to_floats;

pub use plan::{LinearKernel, LinearPlan, LinearWeights};
pub use rows::quantize_weights;
