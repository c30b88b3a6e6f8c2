//! The matrix product of bytes, which gives sums in `i32`.
//!
//! ```text
//! for row in rows, column in 0..pitch:
//!     sum = start[column]
//!     for run in runs, step in run: sum += word(input + row.input + run.offset, step) · panel[step][column]
//!     sums[row][column] = sum
//! ```
//!
//! A step takes one word of 32 bits from each row, which holds inputs in the target's [`Form`]. The input's zero
//! point changes only the `start`, and [those of the weights](zero_points) are taken from the finished sums.
//!
//! A *paired* product takes two steps at once, and gives each column two lanes that are added at the end. That fills
//! vectors of 16 lanes when there are 8 or 24 columns, and halves the loads when there are 16.
//!
//! Tall tiles can turn their sums into bytes while they are in registers. Otherwise the sums go to scratch, where
//! the [epilogue](super::epilogue) finds them in the first-level cache, and serves every kind of output.

mod feed;
pub(super) mod form;
mod packing;
mod strips;
mod tile;
pub(super) mod zero_points;

pub(crate) use feed::Feed;
pub(crate) use form::{Fixed, Form, with_form};
pub use form::{are_small, favours_small_weights};
pub(crate) use packing::Packing;
pub(crate) use strips::{
    FEWEST_FINISHED_ROWS, Product, Run, WORD, finishes_floats, most_paired_columns, tile_height,
};
