//! For reductions and softmax. `reduce/ordered.rs` draws the order that these fix.

use super::STRANDS;

/// The terms of a strand that are added one after another.
pub const CHAIN: usize = 4;
/// The elements whose strands are joined before they meet any others.
pub const BLOCK: usize = 4 * CHAIN * STRANDS;

/// The neighbours that are added one after another, in a sum over axes that are not the last.
pub const ADJACENT_CHAIN: usize = 16;
/// The neighbours whose chains are added one after another. Such runs are added pairwise.
pub const ADJACENT_RUN: usize = 8 * ADJACENT_CHAIN;
/// The longest line that is added in that way whatever its axes.
pub const SHORT_LINE: usize = 4;
