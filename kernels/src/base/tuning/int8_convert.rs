//! For conversions between floats and bytes. Chosen for Intel Ice Lake.

/// The columns whose scales, reciprocals and zero points take a quarter of the first-level cache.
pub const TABULATED_SCALES: usize = 1024;
/// Shorter rows with gaps between them are copied together before they are quantised.
pub const SHORT_QUANTIZED_ROW: usize = 16;
