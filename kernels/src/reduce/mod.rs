//! Operators that fold many values into one. All of them do so in the order of `ordered.rs`.

mod global_pool;
pub(crate) mod lines;
pub(crate) mod ordered;
mod pixels;
mod reduction;
mod softmax;

pub(crate) use global_pool::GlobalPool;
pub(crate) use reduction::{Max, MaxOfNumbers, Reduction, Sum};
pub use softmax::{SoftmaxKernel, SoftmaxPlan};

/// Which kernel serves a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceKernel {}

impl ReduceKernel {
    /// The kernels that `target` can select.
    pub fn on(_: crate::simd::Target) -> impl Iterator<Item = Self> {
        std::iter::empty()
    }
}
