//! For linear layers with weights of 8 bits. Measured on Intel Ice Lake.

use super::Caches;

/// The rows whose sums are finished together.
pub const STRIP: usize = 48;

/// The most rows that one pass over the weights serves.
pub const MAX_BLOCK_ROWS: usize = 240;

/// The rows of a block that fetches the next one. Both stay in cache beside the weights.
pub const SHORT_BLOCK_ROWS: usize = 24;

/// The panels whose sums are finished together, if there is one row.
pub const ONE_ROW_PANELS: usize = 16;

/// The sums that one row keeps for each output.
pub const PARTIAL_SUMS: usize = 2;

/// The bytes by which one row fetches each line of its weights ahead. With gaps between those lines, AMD Zen 3
/// reads memory at half the speed.
pub const ONE_ROW_LOOKAHEAD: usize = 1536;

/// With dot products, that would slow down weights that are in cache. Of those, only one line in so many bytes is
/// fetched, and a page ahead, at whose end the hardware's fetching stops.
pub const CACHED_FETCH_GAP: usize = 2048;
/// The bytes of that page.
pub const CACHED_LOOKAHEAD: usize = 4096;

/// The bytes of inputs in a block, which stay in the second-level cache from panel to panel.
pub fn block(caches: Caches) -> usize {
    caches.l2 / 4
}

/// The bytes of a panel that stay in cache while a block's rows pass over them. Parts that fit the first level gain
/// less than storing the sums between them costs.
pub fn panel_part(caches: Caches) -> usize {
    caches.l2 / 8
}

/// Whether the tiles had better fetch rows than weights, given the bytes of each.
pub fn fetches_rows(caches: Caches, weights: usize, rows: usize) -> bool {
    weights <= caches.l2 / 2 && rows > caches.l2
}

/// Whether a call's own bytes push its output out of the second-level cache.
pub fn overflows(caches: Caches, weights: usize, rows: usize) -> bool {
    weights + rows > caches.l2
}
