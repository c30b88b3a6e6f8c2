//! What fixes the order of a sum in depthwise convolution, pooling and the indirect operators.

use crate::base::Window;

/// Shorter rows would leave most lanes idle, so many planes of them are interleaved instead.
pub const SHORTEST_STAGED_ROW: usize = 9;

/// The fewest rows of outputs that a depthwise tile goes down, unless the planes are too few to interleave.
pub const FEWEST_STAGED_ROWS: usize = 3;

/// A window with a greater dilation, or that strides more times its size, is sparse.
pub const GREATEST_DENSE_GAP: usize = 4;

/// The fewest interleaved channels that a pool takes pixel by pixel, not as rows.
pub const FEWEST_POOLED_CHANNELS: usize = 8;

/// From this many elements in a row of outputs, and in a plane of them, a pool takes any number of planes
/// as rows.
pub const LONG_POOLED_ROW: usize = 24;
pub const LARGE_POOLED_PLANE: usize = 128;

/// The most taps in a row of its window. Wider ones gain more from sharing their middles.
pub const WIDEST_ROW_POOL: usize = 9;

/// Whether a depthwise layer takes this many interleaved channels as rows, not pixel by pixel. A stride
/// makes rows slower to copy, 3x3 has a fast kernel for pixels, and eight channels fill most vectors.
pub fn convolves_as_rows(channels: usize, Window { y, x }: &Window) -> bool {
    match ([y.size, x.size], x.stride) {
        ([3, 3], 1) => channels < 6,
        ([3, 3], 2) => channels < 3,
        (_, 1) => channels < 16 && channels != 8,
        (_, _) => channels < 8,
    }
}

/// The fewest planes that are interleaved where their rows could be staged.
pub const FEWEST_INTERLEAVED_PLANES: usize = 12;

/// The most rows and columns together of a window that is pooled on planes where they lie. Larger ones
/// are better pooled separably, and could have counts beyond `F32s::reciprocal_of_count`.
pub const SMALL_POOL_SIDES: usize = 10;

/// The neighbouring windows of a separable pool that share their middle.
pub const SHARING_WINDOWS: usize = 4;

/// The taps of a table that are summed apart from the others, which keeps the error of a long one small.
pub const INDIRECT_PASS_TAPS: usize = 64;

/// The channels from which a depthwise layer on volumes sums its whole window in registers.
pub const FEWEST_VOLUME_CHANNELS: usize = 8;

/// The pixels from which a pool along the depth alone joins whole slices.
pub const SMALLEST_JOINED_SLICE: usize = 64;
