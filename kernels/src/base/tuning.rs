//! The constants that change only speed, each with the CPU that it was measured on.

pub mod attention;
pub mod conv;
pub mod elementwise;
#[cfg(feature = "int8")]
pub mod int8_conv;
#[cfg(feature = "int8")]
pub mod int8_convert;
#[cfg(feature = "int8")]
pub mod int8_depthwise;
#[cfg(feature = "int8")]
pub mod int8_linear;
pub mod matmul;
pub mod norm;
pub mod reduce;
pub mod resize;
pub mod sliding;

/// The bytes in the caches that one core uses. Every size that depends on a cache derives from these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    pub l1: usize,
    pub l2: usize,
    pub l3: usize,
    /// Whether stores that miss them overlap, as on AMD's cores. On others they wait for each other.
    pub overlap_stores: bool,
}

impl Caches {
    /// For a CPU that does not tell.
    pub const TYPICAL: Self = Self { l1: 32 << 10, l2: 1 << 20, l3: 32 << 20, overlap_stores: false };

    /// The nearest sizes within the range that the kernels are made for. A last level that many cores
    /// share, or that a virtual machine reports, is far larger than what one core gets of it.
    pub fn within_reason(self) -> Self {
        let Self { l1, l2, l3, .. } = self;
        Self {
            l1: l1.clamp(32 << 10, 64 << 10),
            l2: l2.clamp(256 << 10, 2 << 20),
            l3: l3.clamp(8 << 20, 32 << 20),
            ..self
        }
    }
}
