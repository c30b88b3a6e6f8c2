//! The order of a normalisation's sums. `norm/moments.rs` draws it.

/// The elements of a line that are summed in `f32`. Such blocks are added in `f64`.
pub const BLOCK: usize = 1024;
/// Where the squared mean is more than this share of the mean square, subtracting the two would lose
/// bits, and the line is summed again around its mean.
pub const OFF_CENTRE: f32 = 2.0 / 3.0;
