//! The constants that change results, because they fix the order of a sum. They are the same on
//! every CPU, and on all targets that round alike.

pub mod attention;
pub mod conv;
pub mod matmul;
pub mod norm;
pub mod reduce;
pub mod resize;
pub mod sliding;

/// The interleaved sums of a line, in thin products, norms and reductions. Element `i` joins strand
/// `i % STRANDS`, so the widest register holds one of each.
pub const STRANDS: usize = 16;
