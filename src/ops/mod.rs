//! The operators.
//!
//! Each checks all of its arguments before it writes anything. Those with weights or windows are
//! built once and then run on inputs of any size, from any number of threads.

mod activation;
mod layout;
mod window;

pub use activation::Activation;
pub use layout::convert_layout;
pub use window::Padding;
