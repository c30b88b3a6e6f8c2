//! Attention, `softmax(Q Kᵀ) V`, without the matrix of scores.
//!
//! A task is a *panel*: up to 64 queries that use one key head. It meets the keys a *block* at a time,
//! and keeps three things for each query:
//!
//! ```text
//! largest' = max(largest, scores of the block)
//! factor   = exp(largest - largest')            weights = exp(scores - largest')
//! total    = total * factor + Σ weights         sums    = sums * factor + Σ weights * values
//! ```
//!
//! The result is `sums / total`. All of these lie in *lines* of 16 numbers, and lines form *groups*:
//!
//! | Kernel | A group | A line of scores | A line of sums |
//! |---|---|---|---|
//! | `many_queries.rs` | A *strip* of 16 queries | One key | One column of the values |
//! | `few_queries.rs` | One query | 16 keys | 16 columns |
//!
//! Panels, blocks and lines follow from the shapes and the masks alone, so every target adds in the same order.

mod cache_rows;
mod dot_products;
mod few_queries;
mod many_queries;
mod panel;
mod plan;
mod softmax;
mod staging;
mod strip_product;
mod strips;
mod sums;
mod upcoming;
mod visibility;
mod weight;
mod weighted_values;

pub use panel::{Operands, Settings};
pub use plan::{AttentionKernel, AttentionPlan, Sizes};

use pulp::Simd;

use crate::base::order::attention::STRIP;
use crate::simd::opaque;

/// A cache line of numbers.
type Line = [f32; STRIP];

/// The first lane of each register in a line. The scalar target's 16 are not unrolled.
#[inline(always)]
fn registers<S: Simd>() -> impl Iterator<Item = usize> {
    let count = if S::IS_SCALAR { opaque(STRIP as isize) as usize } else { STRIP / S::F32_LANES };
    (0..count).map(
        #[inline(always)]
        |register| register * S::F32_LANES,
    )
}
