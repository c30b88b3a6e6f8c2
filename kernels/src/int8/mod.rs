//! Kernels on 8-bit integers.
//!
//! Sums are exact in `i32`, and the float steps that follow fuse a multiply with an add only where that changes no
//! byte. So every target, the scalar one included, gives the same values.
//!
//! | Place | Holds |
//! |---|---|
//! | `quantization.rs`, `layer.rs` | What a byte stands for, and the formula that layers share |
//! | `task.rs`, `staging.rs` | A thread's part of a layer, and copying what is not interleaved |
//! | `product/`, `epilogue/` | The register tile, which gives sums, and the way from those to the output |
//! | `dense/`, `depthwise/`, `linear/` | The layers |
//! | `convert/`, `bytewise/`, `pool/` | The operators without weights |

mod bytewise;
mod convert;
mod dense;
mod depthwise;
mod epilogue;
mod layer;
mod linear;
mod pool;
mod product;
mod quantization;
mod staging;
mod task;

pub use bytewise::{Bytewise, Operands};
pub use convert::{convert, range};
pub use dense::{DenseKernel, DensePlan, DenseWeights};
pub use depthwise::{DepthwiseFilter, DepthwiseKernel, DepthwisePlan, DepthwiseWeights};
pub use layer::{Parameters, Rescaling};
pub use linear::{LinearKernel, LinearPlan, LinearWeights, quantize_weights};
pub use pool::{PoolCall, PoolKernel, PoolPlan};
pub use product::{are_small, favours_small_weights};
pub use quantization::Quantization;
pub use staging::Staging;
pub use task::Task;
