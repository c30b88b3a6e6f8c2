//! For linear layers with weights of 8 bits. Measured on Intel Ice Lake.

use super::Caches;

/// The rows whose sums are finished together. The stores of so few drain while the next are computed.
pub const STRIP: usize = 12;

/// The most rows that one pass over the weights serves.
pub const MAX_BLOCK_ROWS: usize = 240;

/// The bytes of inputs in a block, which stay in the second-level cache from panel to panel.
pub fn block(caches: Caches) -> usize {
    caches.l2 / 4
}

/// The bytes of a panel that stay in the first-level cache while a block's rows pass over them.
pub fn panel_part(caches: Caches) -> usize {
    caches.l1 / 2
}
