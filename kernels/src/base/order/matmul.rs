//! For products of matrices, and linear layers.

use super::STRANDS;
use crate::base::even_part;

/// The most products in a partial sum, as in [`conv::CHUNK`](super::conv::CHUNK).
pub const CHUNK: usize = 512;

/// The same for a thin product, in which they are spread over the strands.
pub const THIN_CHUNK: usize = 2048;

/// The most rows or columns of a thin product.
pub const FEW: usize = 8;

/// Whether `few` rows or columns are too few for register tiles, and their sums of `depth` products
/// are long enough to repay joining the strands.
pub fn is_thin(few: usize, depth: usize) -> bool {
    few <= FEW && depth >= STRANDS.max(8 * few)
}

/// The length of the partial sums, when `depth` products are cut into as few as `limit` allows.
pub fn chunk(depth: usize, limit: usize) -> usize {
    even_part(depth, limit, STRANDS)
}
