//! Sizes for depthwise convolution, pooling and the indirect operators.
//!
//! Unless it says otherwise, each was measured on Intel Emerald Rapids, with 48 KB of first-level and 2 MB
//! of second-level cache. Those that follow a cache were also run on AMD Zen 4, with 32 KB and 1 MB.

use super::Caches;

/// The elements of input in a staged piece, unless its windows need more.
pub fn piece_elements(caches: Caches) -> usize {
    caches.l1 / 48 * 5
}

/// The same for a layer that only activates its input or scales its output. Such a pass is nearly as fast from
/// the second-level cache, and pieces that fit the first cost the kernel more than that. Measured on Zen 4.
pub fn light_piece_elements(caches: Caches) -> usize {
    caches.l2.min(1 << 20) / 16
}

/// The most rows that a staged piece takes so that few are staged twice.
pub const PIECE_ROWS: usize = 28;

/// An interleaved piece is a multiple of this wide, which the depthwise tiles divide evenly.
pub const PIECE_COLUMNS: usize = 14;

/// Whether positions that lie `step` elements of `size` bytes apart are whole pages apart. They then
/// share one set of the first-level cache, and a load from one waits for a store to another.
pub fn aliases_pages(step: isize, size: usize) -> bool {
    step.unsigned_abs().wrapping_mul(size).is_multiple_of(4096)
}

/// The most outputs in a depthwise tile whose inputs [alias](aliases_pages).
pub const ALIASED_TILE_OUTPUTS: usize = 8;

/// The channels that go down a column of depthwise tiles together, so that their rows and the weights of
/// their `taps` stay at hand. Measured on Ice Lake.
pub fn tile_column_channels(taps: usize) -> usize {
    if taps <= 25 { 64 } else { 32 }
}

/// The rows of such a column in an image beyond [`cached_input_bytes`]. Measured on Ice Lake.
pub const STREAMED_TILE_ROWS: usize = 14;

/// The rows of a depthwise strip. What it shares with the next is then still in cache.
pub const STRIP_ROWS: usize = 56;

/// The same for an image beyond [`cached_input_bytes`]. Each row is a stream to the CPU's prefetcher,
/// which follows about 32.
pub const STREAMED_STRIP_ROWS: usize = 14;

/// The same for a strip that prefetches. Measured on Ice Lake.
pub const PREFETCHING_STRIP_ROWS: usize = 8;

/// The largest input that is taken to stay in the second-level cache, beside its output.
pub fn cached_input_bytes(caches: Caches) -> usize {
    caches.l2 / 32 * 13
}

/// From this size of a pixel on, a strip's loads lie too far apart for the CPU's prefetcher.
pub const SPARSE_PIXEL_BYTES: usize = 512;

/// The smallest input that a 3x3 window with stride 2 reads in the order of memory. On a smaller one,
/// keeping the weights in registers gains more. Measured on Ice Lake.
pub fn large_strided_input_bytes(caches: Caches) -> usize {
    2 * caches.l2
}

/// With AVX2, the fewest vectors of channels from which that order is faster at stride 1 too. Measured on
/// AMD Zen 3.
pub const FEWEST_TILE_VECTORS: usize = 4;

/// The largest output on which it is not, since most of its tiles meet padding. Measured on AMD Zen 3.
pub const SMALL_MAP_PIXELS: usize = 64;

/// Fewer planes than this, if they cannot be read where they lie, go to padded runs and are not interleaved.
/// Measured on Ice Lake.
pub const FEWEST_INTERLEAVED_DEPTHWISE_PLANES: usize = 8;

/// The inputs of the planes that take their turn at one strip before the next is set up.
pub fn plane_block_elements(caches: Caches) -> usize {
    caches.l1 / 12
}

/// The pixels of a 1-D depthwise layer that all channels finish before any goes on, so that memory is
/// read nearly in order.
pub const BAND_PIXELS_1D: usize = 64;

/// How far beyond a 1-D window's start its inputs are fetched.
pub const PREFETCH_PIXELS_1D: isize = 6;

/// The outputs that the general pool passes before the next channels take their turn.
pub const POOL_BAND_OUTPUTS: usize = 8;

/// The most columns that a pool's strip passes before the next channels take their turn.
pub const POOL_STRIP_COLUMNS: usize = 40;

/// The largest input that a pool's strips take at stride 2. Measured on Ice Lake.
pub fn strided_strip_input_bytes(caches: Caches) -> usize {
    caches.l2 / 4 * 3
}

/// The cycles that a pool's task spends on the ends of each channel's plane. They make threads take whole
/// planes where those are small, and so keep out of each other's cache lines.
pub const POOL_PLANE_CYCLES: f32 = 48.0;

/// The entries of a table that are resolved together, unless one tile needs more.
pub const INDIRECT_RUN_ENTRIES: usize = 512;

/// The elements of a run of a table that passes through scratch, unless one tile needs more.
pub fn indirect_run_elements(caches: Caches) -> usize {
    caches.l1 / 12
}

/// The blocks of channels that pass along a run of a table together. Their weights and one tile's inputs
/// fit in the first-level cache.
pub fn indirect_channel_blocks(caches: Caches) -> usize {
    caches.l1 / (16 << 10)
}

/// The `f32`s in a piece of a volume's slice, of which a few are joined in cache. Measured on Sapphire Rapids.
pub fn term_len(caches: Caches) -> usize {
    caches.l1 / 4
}

/// The rows in a piece of a volume that fill the strips of the kernels.
pub const FEWEST_PIECE_ROWS: usize = 4;

/// The most interleaved channels that such a piece prefers to further pixels.
pub const MOST_PIECE_CHANNELS: usize = 512;

/// The inputs that a piece of a depthwise layer keeps in cache as it passes through a volume's slices.
pub fn volume_piece(caches: Caches) -> usize {
    caches.l2 / 16
}

/// The most slices that it passes through.
pub const VOLUME_SLICES: usize = 16;

/// Its most columns.
pub const VOLUME_COLUMNS: usize = 64;

/// Its most channels, if its input passes through scratch.
pub const STAGED_VOLUME_CHANNELS: usize = 32;

/// A global pool of bytes takes planes where they lie from this length of row on, and interleaves shorter ones.
/// Ice Lake.
#[cfg(feature = "int8")]
pub const SHORTEST_POOLED_BYTE_ROW: usize = 128;
