//! For matrix products and dense convolution.
//! Sizes count `f32`s, and were measured on Intel Ice Lake and Emerald Rapids.

use super::Caches;

/// The most weights that stay in the second-level cache from one block of pixels to the next.
pub fn cached_weights(caches: Caches) -> usize {
    caches.l2.min(1 << 20) * 3 / 32
}

/// The same for Winograd's transformed weights, whose blocks are smaller.
pub fn cached_spectra(caches: Caches) -> usize {
    caches.l2.min(1 << 20) * 5 / 32
}

/// The most weights that stay in the third-level cache, beside those of a network's other layers.
pub fn nearby_weights(caches: Caches) -> usize {
    caches.l3 / 32
}

/// The inputs of a block that stays in the first-level cache from panel to panel.
pub fn small_block(caches: Caches) -> usize {
    caches.l1 / 6
}

/// The inputs of a block over which weights from afar are spread.
pub fn large_block(caches: Caches) -> usize {
    caches.l2 / 16
}

/// The input and output together of a band that passes through scratch.
pub fn band(caches: Caches) -> usize {
    caches.l2 * 3 / 128
}

/// The dilation from which the taps of a band share few of their inputs.
pub const SPARSE_DILATION: usize = 64;

/// The fewest steps for which a run of their own repays its start, if some are left over from its bursts.
pub const SHORTEST_RAGGED_RUN: usize = 96;

/// The most weights of a transposed layer that stay in the second-level cache beside two pieces. This and
/// the next two were measured on Intel Sapphire Rapids.
pub fn resident_weights(caches: Caches) -> usize {
    caches.l2 / 10
}

/// The most outputs in a piece of a transposed layer.
pub fn largest_piece(caches: Caches) -> usize {
    caches.l2 / 4
}

/// The blocks of pixels in a piece that copies nothing, if its weights come from afar.
pub const STREAMED_BLOCKS: usize = 8;

/// Winograd's patches in a block of a volume, over all of its slices. Measured on Sapphire Rapids.
pub const VOLUME_PATCHES: usize = 64;

/// The most of them that lie side by side. Planes are staged faster in long rows.
pub const VOLUME_PATCHES_ACROSS: usize = 8;
