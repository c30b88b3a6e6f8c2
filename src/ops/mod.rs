//! The operators.
//!
//! Each checks all of its arguments before it writes anything. Those with weights or windows are
//! built once and then run on inputs of any size, from any number of threads.

mod activation;
mod attention;
mod conv;
mod elementwise;
pub mod indirect;
mod layout;
mod linear;
mod matmul;
mod norm;
mod pool;
mod reduce;
mod rotary;
mod softmax;
mod window;

pub use activation::Activation;
pub use attention::*;
pub use conv::{BatchNorm, Conv2d, Conv2dBuilder, fold_batch_norm};
pub use elementwise::*;
pub use layout::convert_layout;
pub use linear::{Linear, LinearBuilder};
pub use matmul::*;
pub use norm::*;
pub use pool::{Pool2d, Pool2dBuilder};
pub use reduce::*;
pub use rotary::*;
pub use softmax::*;
pub use window::Padding;
