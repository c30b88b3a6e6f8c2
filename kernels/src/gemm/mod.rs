//! The matrix product that does nearly all the arithmetic of dense layers.

pub(crate) mod lookahead;
pub(crate) mod panels;
pub(crate) mod product;
mod tile;
