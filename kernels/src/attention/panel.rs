//! The queries of one task, and the memory that it works in.

use std::ops::Range;

use super::plan::Sizes;
use super::sums::Sums;
use super::{Line, softmax};
use crate::base::order::attention::{FEW_QUERIES, FEW_QUERIES_BLOCK, LONGEST_KEY_CHAIN, PANEL, STRIP};
use crate::base::{Grid, Scratch};
use crate::simd::Target;

/// What turns the product of a query and a key into a score.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The factor of the products.
    pub scale: f32,
    /// The bound that a hyperbolic tangent holds the scaled products within.
    pub softcap: Option<f32>,
    /// Query `i` sees the keys up to `i` plus this.
    pub causal_offset: Option<isize>,
}

/// One key head, and the query heads that use it. The planes of a grid are heads.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// A row for each query.
    pub queries: Grid,
    /// A row for each key, in one plane.
    pub keys: Grid,
    /// A row for each key, in one plane.
    pub values: Grid,
    /// A row for each query and a column for each key: numbers to add, or true where the key is seen.
    pub mask: Option<Grid>,
    /// A row for each query.
    pub output: Grid,
}

/// Some queries of some heads. Its *rows* count them head by head.
///
/// The grids start at its first query, and meet the conditions of [`run`](super::AttentionPlan::run).
pub(super) struct Panel {
    pub target: Target,
    pub settings: Settings,
    /// With the panel's own heads and queries.
    pub sizes: Sizes,
    /// The place of the first query in its sequence.
    pub first_query: usize,
    pub operands: Operands,
    /// A guess at the queries and the keys of the next panel of this size, which need not exist.
    pub next: (Grid, Grid),
}

impl Panel {
    pub fn rows(&self) -> usize {
        self.sizes.heads * self.sizes.queries
    }

    /// The size of a grid that has `len` elements for each query.
    pub fn size_with(&self, len: usize) -> [usize; 3] {
        [self.sizes.heads, self.sizes.queries, len]
    }

    /// The number of keys that the causal mask leaves to a query, counted from the panel's first.
    pub fn keys_seen_by(&self, query: usize) -> usize {
        let Some(offset) = self.settings.causal_offset else { return self.sizes.keys };
        (self.first_query + query + 1).saturating_add_signed(offset).min(self.sizes.keys)
    }

    /// The keys that some query may see. The first always counts, so that a NaN query gives NaN.
    pub fn keys_in_sight(&self) -> Range<usize> {
        0..self.keys_seen_by(self.sizes.queries - 1).max(1).min(self.sizes.keys)
    }
}

/// The scratch of a panel, with room for either kernel.
pub(super) struct Buffers<'a> {
    /// The scaled queries.
    pub queries: &'a mut [Line],
    /// The scores of a block, which become its weights.
    pub scores: &'a mut [Line],
    /// Rows of an operand that a kernel cannot use where they lie.
    pub staged: &'a mut [f32],
    /// The same for a block of the mask.
    pub staged_mask: &'a mut [f32],
    /// For [`Sums`].
    pub rest: Scratch<'a>,
}

const BLOCK_OF_SCORES: usize = PANEL * LONGEST_KEY_CHAIN;
const _: () = assert!(
    FEW_QUERIES * FEW_QUERIES_BLOCK <= BLOCK_OF_SCORES
        && LONGEST_KEY_CHAIN <= FEW_QUERIES_BLOCK
        && LONGEST_KEY_CHAIN.is_multiple_of(STRIP)
        && FEW_QUERIES_BLOCK.is_multiple_of(softmax::CHUNK)
);

impl<'a> Buffers<'a> {
    /// The numbers in each buffer, in the order of the fields. Saturates.
    fn lens(sizes: &Sizes) -> [usize; 4] {
        let staged = sizes.width.max(sizes.value_width).saturating_mul(FEW_QUERIES_BLOCK);
        [Self::lines_for(sizes.width).saturating_mul(STRIP), BLOCK_OF_SCORES, staged, BLOCK_OF_SCORES]
    }

    /// The lines that hold `width` numbers for each query of a panel.
    fn lines_for(width: usize) -> usize {
        width.next_multiple_of(STRIP).saturating_mul(PANEL / STRIP)
    }

    /// Saturates.
    pub fn bytes(sizes: &Sizes) -> usize {
        let sums = Sums::bytes(Self::lines_for(sizes.value_width), sizes.keys);
        Self::lens(sizes)
            .iter()
            .fold(sums, |bytes, &len| bytes.saturating_add(Scratch::bytes_for::<f32>(len)))
    }

    pub fn new(sizes: &Sizes, mut scratch: Scratch<'a>) -> Self {
        let [queries, scores, staged, staged_mask] = Self::lens(sizes);
        Self {
            queries: scratch.take(queries / STRIP),
            scores: scratch.take(scores / STRIP),
            staged: scratch.take(staged),
            staged_mask: scratch.take(staged_mask),
            rest: scratch,
        }
    }
}
