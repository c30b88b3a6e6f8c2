//! Normalisation and rotary embedding. All were measured on Zen 4.

/// The elements that are measured and then written while they stay in the first-level cache.
pub const TILE: usize = 3072;
/// The same for columns, which need wide tiles to read long runs, and stay in the second-level cache.
pub const COLUMN_TILE: usize = 32768;
/// The rows that the widest target takes together.
pub const TILE_ROWS: usize = 4;
/// The columns that the widest target takes together.
pub const TILE_COLUMNS: usize = 64;
/// The most lines in a tile, unless one group has more.
pub const MOST_LINES: usize = 1024;
/// The most elements that stay in scratch between being measured and being written.
pub const MOST_STAGED: usize = 1 << 17;
/// The rows that repay copying a scale or a bias to the start of a cache line.
pub const ALIGNING_ROWS: usize = 16;
/// Shorter lines are transposed into columns.
pub const SHORTEST_ROW: usize = 12;
/// Fewer lines are transposed into rows.
pub const FEWEST_COLUMNS: usize = 5;

/// The most tokens that are rotated together, whose angles stay in cache from head to head.
pub const ROTARY_TOKENS: usize = 32;
/// The elements that are rotated at a time in scratch.
pub const ROTARY_STAGED: usize = 4096;
