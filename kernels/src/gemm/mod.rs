//! The matrix product that does nearly all the arithmetic of dense layers.
//!
//! | File | Holds |
//! |---|---|
//! | [`product`] | The formula and its operands |
//! | [`panels`] | How the right operand is cut and packed |
//! | [`shapes`], [`strips`] | The sizes of register tiles, and cutting a product into them |
//! | [`tile`] | The inner loop |
//! | [`lookahead`] | Fetching the next panel meanwhile |

mod lookahead;
mod panels;
mod product;
mod shapes;
mod strips;
mod tile;

pub(crate) use lookahead::{HURRIED_LINES, Lookahead, STEPS_PER_FETCH};
pub(crate) use panels::{Panel, Panels};
pub(crate) use product::{BURST, MAX_WIDTH, NO_BIAS, Product, ROW_GRAIN, Row, Run, paired_position};
pub(crate) use shapes::{best_vectors, tallest};
pub(crate) use strips::TileState;
pub(crate) use tile::{join_pairs, step_factor};
