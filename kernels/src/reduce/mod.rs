//! Operators that fold many values into one.

mod global_pool;
mod reduction;
mod softmax;

pub(crate) use global_pool::GlobalPool;
pub(crate) use reduction::{Max, MaxOfNumbers, Reduction, Sum};
pub use softmax::Softmax;
