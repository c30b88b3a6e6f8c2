//! Not written yet.

/// Which kernel serves a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatmulKernel {}

impl MatmulKernel {
    /// The kernels that `target` can select.
    pub fn on(_: crate::simd::Target) -> impl Iterator<Item = Self> {
        std::iter::empty()
    }
}
