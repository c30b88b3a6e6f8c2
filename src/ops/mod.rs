//! The operators.
//!
//! Each checks all of its arguments before it writes anything. Those with weights or windows are
//! built once and then run on inputs of any size, from any number of threads.

mod activation;
mod attention;
mod conv;
mod depth_to_space;
mod elementwise;
pub mod indirect;
#[cfg(feature = "int8")]
pub mod int8;
mod layout;
mod linear;
mod matmul;
mod norm;
mod pad;
mod padding;
mod pool;
mod reduce;
mod resize;
mod rotary;
mod softmax;
mod window;

pub use activation::Activation;
pub use attention::*;
pub use conv::*;
pub use depth_to_space::*;
pub use elementwise::*;
pub use layout::convert_layout;
pub use linear::{Linear, LinearBuilder};
pub use matmul::*;
pub use norm::*;
pub use pad::*;
pub use padding::Padding;
pub use pool::*;
pub use reduce::*;
pub use resize::*;
pub use rotary::*;
pub use softmax::*;
