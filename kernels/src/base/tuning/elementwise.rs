//! For elementwise functions, copies and reductions.
//!
//! Each was measured on Intel's Emerald Rapids (48 KB of L1, 2 MB of L2), unless it names AMD's Zen 4
//! (32 KB of L1, 1 MB of L2) or Intel's Ice Lake (48 KB, 1.25 MB).
//!
//! Buffers on the stack have a fixed size, which suits the smallest L1.

use super::Caches;

/// The most cycles for 16 elements that still leave memory as a formula's limit.
pub const CHEAP_CYCLES: u8 = 3;
/// The most cycles for 16 elements of a formula that runs on four registers at once, given 32 and cheap copies.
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

/// Planes of fewer vectors than this do not repay a call each. Ice Lake.
pub const SMALL_PLANE_VECTORS: usize = 8;

/// The elements in a buffer that expands an operand.
pub const GATHERED_BLOCK: usize = 1024;
/// The same when an operand is strided, since each block must then repay planning its copy. Ice Lake.
pub const STRIDED_BLOCK: usize = 4096;
/// The elements in a buffer that holds a widened operand. Chosen for Zen 4.
pub const WIDENED_BLOCK: usize = 2048;
/// The shortest rows of a block when an operand is transposed.
pub const TRANSPOSED_ROW: usize = 32;

/// The most short runs that do not repay looking for a better way to copy them. Ice Lake.
pub const FEW_TO_COPY: usize = 64;
/// The most tiles of a strided copy that do not repay a loop of their own. Ice Lake.
pub const FEW_TILES: usize = 8;
/// The tiles of a strided copy whose cache lines stay in the first-level cache for another pass. Ice Lake.
pub const TILES_PER_PASS: usize = 128;

/// The short runs of a copy whose cache lines stay in the first-level cache for another pass. Sapphire Rapids.
pub const RUNS_PER_PASS: usize = 32;
/// How far ahead of its stores a copy of runs fetches the destination. Sapphire Rapids.
pub const FETCHED_AHEAD_BYTES: usize = 1024;
/// The same in elements of each row, for a copy that interleaves rows or takes them apart. Sapphire Rapids.
pub const WOVEN_AHEAD: usize = 64;
/// The same in tiles of a strided copy. Sapphire Rapids.
pub const TILES_AHEAD: isize = 12;
/// The rows and the columns of a transposition that are finished together. Sapphire Rapids.
pub const TRANSPOSED_BLOCK: usize = 256;
/// The tiles down a block that repay one more, which aligns their stores. Sapphire Rapids.
pub const ALIGNED_FROM_TILES: usize = 8;
/// Fewer rows or columns than this take in the next axis, so that they fill their tiles. Sapphire Rapids.
pub const JOINED_BELOW: usize = 64;
/// From so many columns on, tiles of two registers repay those that they cover twice at the edge. AMD's Zen 3.
pub const WIDE_TILES_FROM: usize = 64;

// What the ways to copy cost, on Ice Lake.
/// A short run of adjacent elements. Sapphire Rapids.
pub const RUN_CYCLES: f32 = 2.5;
/// The same between two types.
pub const CONVERTED_RUN_CYCLES: f32 = 4.0;
/// One element alone.
pub const ELEMENT_CYCLES: f32 = 1.3;
/// A tile of a strided copy.
pub const TILE_CYCLES: f32 = 6.0;
/// Each register of a transposed block.
pub const SHUFFLED_REGISTER_CYCLES: f32 = 4.0;
/// The same at an edge, without cheap masks.
pub const EDGE_REGISTER_CYCLES: f32 = 9.0;
/// Converting an element in a pass of its own.
pub const CONVERSION_CYCLES: f32 = 0.4;

/// The length from which rows of 16-bit elements are left to `memcpy`. Chosen for Zen 4.
pub const MEMCPY_FROM: usize = 64;

/// The bytes of a copy that a second pass, such as that over its borders, finds in the second-level cache.
#[inline]
pub fn revisited_bytes(caches: Caches) -> usize {
    caches.l2 / 8
}

/// The longest runs between constant borders that are sooner filled too than skipped. Sapphire Rapids.
pub const FILLED_OVER_BYTES: usize = 128;

/// The longest line whose softmax runs faster as a column, even if it must be copied into one. Ice Lake.
pub const SOFTMAX_SHORT_LINE: usize = 47;
/// The same for a line that must be copied in any case. Ice Lake.
pub const SOFTMAX_SHORT_COPIED_LINE: usize = 96;
/// The fewest short lines that repay being copied into columns.
pub const SOFTMAX_MANY_LINES: usize = 8;
/// The fewest lines side by side that fill enough lanes to run where they lie. Ice Lake.
pub const SOFTMAX_MANY_COLUMNS: usize = 16;
/// The most rows of fewer lines than that which take less time than copying them would. Ice Lake.
pub const SOFTMAX_FEW_STEPS: usize = 64;
/// Lines are copied into columns in multiples of this.
pub const SOFTMAX_STAGED_COLUMNS: usize = 64;
/// Lines are transposed into rows in multiples of this.
pub const SOFTMAX_TRANSPOSED_ROWS: usize = 16;

/// The channels that a global pool finishes together.
pub const POOLED_CHANNELS: usize = 2048;

/// The `f32`s that a global pool stages at a time: what the first-level cache holds. Chosen for Zen 4.
#[inline]
pub fn staged_for_pooling(caches: Caches) -> usize {
    caches.l1 / size_of::<f32>()
}
