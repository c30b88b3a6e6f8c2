//! For products of matrices, and linear layers. Sizes count `f32`s, and were measured on AMD Zen 4.

use super::Caches;

/// The right operand's elements that stay in the second-level cache while all rows pass over them.
pub fn right_block(caches: Caches) -> usize {
    caches.l2.min(1 << 20) * 3 / 32
}

/// The left operand's elements that pass over one panel before the next.
pub fn left_block(caches: Caches) -> usize {
    caches.l2.min(1 << 20) / 32
}

/// The most rows in such a block.
pub const MAX_BLOCK_ROWS: usize = 240;

/// The sums that are still in the second-level cache when the epilogue finishes them.
pub fn finished_piece(caches: Caches) -> usize {
    caches.l2.min(1 << 20) / 16
}

/// The most rows for which packed weights are read where they lie, whatever their type.
pub const MAX_STREAMED_ROWS: usize = 8;

/// The steps of a strand that a tile takes at a time, where it spans `spread` rows that lie `row_bytes`
/// apart. Distant rows are each a stream, and the CPU follows only so many.
pub fn strand_chain(row_bytes: usize, spread: usize) -> usize {
    match row_bytes {
        // Neighbouring strands make a long run, but one alone is read best from a block in cache.
        ..=1024 if spread > 1 => usize::MAX,
        _ => 16 / spread,
    }
}

/// The columns of a thin product whose sums are kept at a time.
pub const THIN_COLUMNS: usize = 1024;

/// The distance between the columns of a transposed operand from which it is copied in bands, and their width.
pub const DISTANT_BYTES: usize = 2048;
pub const DISTANT_BAND: usize = 16;
