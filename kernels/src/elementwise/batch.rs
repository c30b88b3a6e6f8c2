//! The work of one call to a kernel.

use crate::base::Grid;
use crate::simd::Target;

/// Where rows start. The stride is in elements.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub first: *mut u8,
    pub stride: isize,
}

impl Grid {
    /// The rows of the first plane.
    #[inline]
    pub(super) fn stream(self) -> Stream {
        Stream { first: self.first, stride: self.strides[1] }
    }
}

/// What a held input has for each row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    One,
    /// Four elements that repeat. The rows are a multiple of four long, and the target is not scalar.
    Quad,
    /// Adjacent elements, at most one for each lane, each of which lasts for a stretch of the row.
    /// The stretch is from 2 to [`LONGEST_STRETCH`] long, and the target is not scalar.
    Spread {
        stretch: u32,
    },
}

/// The fixed-point quotients of a [`Holding::Spread`] are exact up to here.
pub(super) const LONGEST_STRETCH: usize = 2048;

/// Rows to compute. There is at least one.
#[derive(Clone, Copy)]
pub(super) struct RowBatch {
    pub rows: usize,
    pub len: usize,
    pub inputs: [Stream; 3],
    pub output: Stream,
    pub parameters: [f32; 2],
    pub holding: Holding,
    /// Whether the parameters bound the result. Only functions of two inputs offer that.
    pub clamps: bool,
    /// Whether the output should bypass the caches. Each of its rows then starts a cache line.
    pub streams: bool,
}

/// Runs a batch.
///
/// # Safety
/// - The batch's inputs are readable and its output is writable, as elements of the kernel's type.
/// - An input shares memory with the output only by being the same stream.
/// - The batch is as its fields say, and its holding is a spread just if the kernel spreads.
pub(super) type BatchKernel = unsafe fn(Target, &RowBatch);
