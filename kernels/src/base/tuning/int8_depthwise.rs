//! For depthwise convolutions of bytes. Sizes count bytes, and were measured on Intel Ice Lake.

use super::Caches;

/// The stacks of a strip, which stay in the first-level cache beside the weights.
pub fn stacks(caches: Caches) -> usize {
    caches.l1 * 9 / 16
}

/// The weights of a piece, which stay there from row to row.
pub fn weights(caches: Caches) -> usize {
    caches.l1 / 6
}

/// The fewest columns of a strip that repay stacking the inputs which it shares with its neighbours.
pub const FEWEST_COLUMNS: usize = 8;

/// Pixels are folded until one lane is idle for so many that work, or fewer.
pub const BUSY_LANES_PER_IDLE: usize = 15;

/// The fewest pixels of a band that repay its set-up.
pub const FEWEST_PIXELS: usize = 32;
