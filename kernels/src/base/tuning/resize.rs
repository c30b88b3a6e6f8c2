//! For resizing and adaptive pools. Measured on Sapphire Rapids.

/// The elements of scratch that a piece aims at.
pub const PIECE_ELEMENTS: usize = 6 << 10;
/// A piece outgrows that before its rows get shorter than this, which would defeat the CPU's prefetching.
pub const SHORTEST_CUT_ROW: usize = 1024;
/// Nor are its pixels cut into fewer channels than this.
pub const FEWEST_CUT_CHANNELS: usize = 64;
/// The most rows or columns in a piece.
pub const LONGEST_TABLE: usize = 1024;

/// How many bytes ahead of its stores a kernel fetches its output: one that writes runs in order, and one
/// that writes several rows at once.
pub const RUN_AHEAD: usize = 2048;
pub const ROWS_AHEAD: usize = 128;

/// The most interleaved channels that share a vector with those of other pixels.
pub const WIDEST_NARROW_PIXEL: usize = 8;
/// The fewest channels for which an image grows along both axes in one pass.
pub const FEWEST_FUSED_CHANNELS: usize = 64;

/// The cycles for a group of narrow pixels in one row, and for each of its taps.
pub const GROUP_CYCLES: f32 = 2.0;
pub const GROUP_TAP_CYCLES: f32 = 1.5;
/// The cycles to start on a row of outputs when resampling the height.
pub const ROW_CYCLES: f32 = 8.0;
/// The cycles to transpose a vector of inputs or outputs, and to resample it as a wide pixel.
pub const TRANSPOSED_VECTOR_CYCLES: f32 = 16.0;

/// The cycles to read or write an element, and to put a tap into a table. They steer threading.
pub const ELEMENT_CYCLES: f32 = 0.25;
pub const TAP_CYCLES: f32 = 20.0;
