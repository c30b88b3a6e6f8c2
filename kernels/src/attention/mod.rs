//! Not written yet.

/// Which kernel serves a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttentionKernel {}

impl AttentionKernel {
    /// The kernels that `target` can select.
    pub fn on(_: crate::simd::Target) -> impl Iterator<Item = Self> {
        std::iter::empty()
    }
}
