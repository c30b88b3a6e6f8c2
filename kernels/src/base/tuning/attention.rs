//! For attention. Measured on AMD Zen 4.

/// How far ahead the kernel for few queries prefetches keys: a block, since it reads each in several places.
pub const KEYS_AHEAD: isize = crate::base::order::attention::FEW_QUERIES_BLOCK as isize;
/// The same for values.
pub const VALUES_AHEAD: isize = 64;

/// The cycles that a panel takes before its first key and after its last.
pub const PANEL_CYCLES: f32 = 500.0;
/// The cycles that turn a strip's scores for one key into weights.
pub const WEIGHT_CYCLES: f32 = 14.0;
/// The cycles that fetch 16 elements of a key or a value from the last-level cache.
pub const FETCH_CYCLES: f32 = 2.0;
