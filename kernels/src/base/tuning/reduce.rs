//! For reductions over axes. Each was measured on AMD's Zen 4.

/// The lines whose totals are kept at a time.
pub const GROUPED_LINES: usize = 2048;
/// The elements that are copied into scratch at a time: half of the smallest first-level cache.
pub const STAGED_ELEMENTS: usize = 4096;
/// Lines are copied into columns in multiples of this.
pub const STAGED_COLUMNS: usize = 64;
/// The elements of a line that are copied into a column at a time, where any order will do.
pub const UNORDERED_PIECE: usize = 32;

/// The elements of a line that go at a time, where columns are read in the order of memory. A power of two of blocks.
pub const LONGEST_COLUMN: usize = 4096;
/// The rows that an extreme takes of wide columns before it moves on to the next columns.
pub const UNORDERED_BAND: usize = 16;
/// The short rows that are folded part of the way before they are finished together.
pub const SHORT_ROWS: usize = 64;

/// The most lines side by side that run faster once they are copied apart.
pub const FEW_COLUMNS: usize = 4;
/// The same for lines that are copied in any case, or that cost more than a sum.
pub const FEW_COSTLY_COLUMNS: usize = 12;
/// The longest row whose log-sum-exp or whose extreme's place is found faster once it is copied into a column.
pub const SHORT_COSTLY_LINE: usize = 64;
/// The same for a line that must be copied in any case.
pub const SHORT_STRIDED_LINE: usize = 32;

/// The most totals that sections of lines leave. They lie on the stack.
pub const SECTION_TOTALS: usize = 4096;
/// The tasks that keep a thread about as busy as the others.
pub const SECTIONS_PER_WORKER: usize = 8;

/// The elements of a row that are read again to find the place of its extreme.
pub const SEARCHED_STRETCH: usize = 512;
