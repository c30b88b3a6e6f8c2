//! The sizes of register tiles, as the target's registers allow.

use super::product::MAX_VECTORS;
use crate::simd::Capabilities;

/// The width of the most efficient tile.
pub(crate) const fn best_vectors(capabilities: Capabilities) -> usize {
    if capabilities.registers < 32 && capabilities.lanes > 1 { 2 } else { MAX_VECTORS }
}

/// The height of the tallest tile of `vectors` that stays in registers, or 0 if there is none.
pub(crate) const fn tallest(capabilities: Capabilities, vectors: usize) -> usize {
    match (capabilities.registers, vectors) {
        _ if capabilities.lanes == 1 => 4,
        (..32, 3) => 3,
        (..32, 4) => 0,
        (..32, 2) | (_, 3 | 4) => 6,
        _ => 8,
    }
}

/// Tiles come in few heights, to save code. The two tallest add up to nearly any number of rows.
pub(super) const fn has_height(tallest: usize, height: usize) -> bool {
    height <= tallest && (height + 1 >= tallest || height.is_power_of_two())
}
