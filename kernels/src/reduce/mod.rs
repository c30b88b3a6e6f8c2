//! Operators that fold many values into one. `ordered.rs` fixes the order of their sums.

mod axes;
mod global_pool;
pub(crate) mod lines;
pub(crate) mod ordered;
mod pixels;
mod raised_exp;
mod reduction;
mod softmax;

pub use axes::{Line, ReduceKernel, ReducePlan, Sections, Statistic};
pub(crate) use global_pool::{GlobalPool, join};
pub(crate) use reduction::{Max, MaxOfNumbers, Reduction, Sum};
pub use softmax::{SoftmaxForm, SoftmaxKernel, SoftmaxPlan};
