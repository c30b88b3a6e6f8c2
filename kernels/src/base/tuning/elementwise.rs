//! For elementwise functions, copies and reductions.
//!
//! Each was measured on Intel's Emerald Rapids (48 KB of L1, 2 MB of L2), unless it names AMD's Zen 4
//! (32 KB of L1, 1 MB of L2). Buffers on the stack have a fixed size, which suits the smallest L1.

use super::Caches;

/// The most cycles for 16 elements that still leave memory as a formula's limit.
pub const CHEAP_CYCLES: u8 = 3;
/// The most cycles for 16 elements of a formula that runs on four registers at once, given 32.
pub const FOUR_REGISTER_CYCLES: u8 = 12;

/// The memory traffic, in bytes, that pushes the start of an output out of the last-level cache.
#[inline]
pub fn stream_from_bytes(caches: Caches) -> usize {
    caches.l3
}

/// The number of elements from which it pays to start the stores on a cache line.
pub const ALIGN_FROM: usize = 2048;

/// The elements in a piece that an activation follows. With two inputs they fill at most three
/// quarters of the first-level cache.
#[inline]
pub fn activated_piece(caches: Caches) -> usize {
    1 << (caches.l1 / 16).ilog2()
}

/// The number of short rows from which it pays to copy an input, so that they can run in groups.
pub const MANY_ROWS: usize = 48;
/// The length from which the end of a row costs little.
pub const LONG_ROW: usize = 256;
/// Rows shorter than this many vectors run faster as one, even if an input must be expanded for it.
pub const SHORT_ROW_VECTORS: usize = 16;

/// The elements in a buffer that gathers or expands an operand.
pub const GATHERED_BLOCK: usize = 1024;
/// The elements in a buffer that holds a widened operand. Chosen for Zen 4.
pub const WIDENED_BLOCK: usize = 2048;
/// The length of a block's rows when an operand is transposed.
pub const TRANSPOSED_ROW: usize = 32;

/// The length from which rows of 16-bit elements are left to `memcpy`. Chosen for Zen 4.
pub const MEMCPY_FROM: usize = 64;

/// The longest line whose softmax runs faster as a column, even if it must be copied into one.
pub const SOFTMAX_SHORT_LINE: usize = 24;
/// The fewest short rows that repay being copied into columns.
pub const SOFTMAX_MANY_LINES: usize = 8;
/// The most columns that leave so many lanes idle that they run faster as rows.
pub const SOFTMAX_FEW_COLUMNS: usize = 4;
/// The lines that are copied into columns at a time.
pub const SOFTMAX_STAGED_COLUMNS: usize = 64;
/// The lines that are transposed into rows at a time.
pub const SOFTMAX_TRANSPOSED_ROWS: usize = 16;

/// The channels that a global pool finishes together.
pub const POOLED_CHANNELS: usize = 2048;

/// The `f32`s that a global pool stages at a time: what the first-level cache holds. Chosen for Zen 4.
#[inline]
pub fn staged_for_pooling(caches: Caches) -> usize {
    caches.l1 / size_of::<f32>()
}
