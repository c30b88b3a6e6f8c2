//! For convolutions of bytes. Sizes count bytes, and were measured on Intel Ice Lake.

use super::Caches;

/// The rows whose sums are finished together, while they are in the first-level cache. A strip of a panel
/// that is at most half as wide as the widest has twice as many.
pub const STRIP: usize = 48;

/// The fewest steps that repay joining the lanes of a paired tile.
pub const FEWEST_PAIRED_STEPS: usize = 16;

/// The most weights that stay in the second-level cache from one block of pixels to the next.
pub fn cached_weights(caches: Caches) -> usize {
    caches.l2 / 4
}

/// The inputs, the offsets and one panel's outputs of a block that stays in the first-level cache from panel to panel.
pub fn small_block(caches: Caches) -> usize {
    caches.l1 / 2
}

/// The same for a block over which weights from afar are spread.
pub fn large_block(caches: Caches) -> usize {
    caches.l2 / 4
}

/// What a band passes through scratch.
pub fn band(caches: Caches) -> usize {
    caches.l2 / 12
}

/// The most patches in a band of Winograd's algorithm, where the values of one take so many `bytes`. This and the
/// rest were measured on AMD Zen 3.
pub fn winograd_patches(caches: Caches, bytes: usize) -> usize {
    (caches.l2 / bytes).clamp(28, 56)
}

/// The transformed weights that stay in the first-level cache while the values pass through it.
pub fn winograd_weights(caches: Caches) -> usize {
    caches.l1 / 2
}

/// Transforming the weights takes as long as multiplying them with so many patches.
pub const WINOGRAD_WEIGHT_ROWS: f32 = 2.5;

/// The time to transform a vector of a patch's inputs or of its outputs, in the steps of a tile.
pub const WINOGRAD_TRANSFORM_STEPS: f32 = 150.0;

/// From so many input channels on, the algorithm gains more than multiplying small weights as bytes would.
pub const FEWEST_WINOGRAD_INPUTS: usize = 16;
