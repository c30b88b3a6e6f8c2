//! What fixes the order of a sum in depthwise convolution, pooling and the indirect operators.

/// Planes with shorter rows would leave most lanes idle, and are interleaved instead.
pub const SHORTEST_STAGED_ROW: usize = 9;

/// The most that a window on staged planes spans or pads along a row, and its greatest stride.
pub const WIDEST_STAGED_WINDOW: usize = 256;

/// The fewest planes that a pool interleaves.
pub const FEWEST_INTERLEAVED_PLANES: usize = 12;

/// The most rows and columns together of a window that is pooled on planes where they lie. Larger ones
/// are better pooled separably, and could have counts beyond `F32s::reciprocal_of_count`.
pub const SMALL_POOL_SIDES: usize = 10;

/// The neighbouring windows of a separable pool that share their middle.
pub const SHARING_WINDOWS: usize = 4;

/// The taps of a table that are summed apart from the others, which keeps the error of a long one small.
pub const INDIRECT_PASS_TAPS: usize = 64;
