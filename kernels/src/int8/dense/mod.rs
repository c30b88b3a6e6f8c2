//! Dense and grouped convolution of interleaved bytes: a tile's rows are output pixels, and its steps the
//! window's taps and channels.
//!
//! | File | Holds |
//! |---|---|
//! | `plan` | The choice of kernel, and the one way into it |
//! | `weights` | Packing them, and the sums of them that zero points need |
//! | `input` | Bringing the input into the form of the products, unless it has it |
//! | `pixels` | Listing the pixels of each block |
//! | `blocks` | The loops around the tile |
//! | `winograd/` | 3x3 layers without dot products |

mod blocks;
mod input;
mod pixels;
mod plan;
mod weights;
mod winograd;

pub use plan::{DenseKernel, DensePlan};
pub use weights::DenseWeights;
