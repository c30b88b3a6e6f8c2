//! Operators that fold many values into one. All of them do so in the order of `ordered.rs`.

mod global_pool;
mod lines;
mod ordered;
mod pixels;
mod reduction;
mod softmax;

pub(crate) use global_pool::GlobalPool;
pub(crate) use reduction::{Max, MaxOfNumbers, Reduction, Sum};
pub use softmax::{SoftmaxKernel, SoftmaxPlan};
