//! Strided views whose element type is a run-time value.
//!
//! A view borrows its elements and not the gaps between them, so it hands out one run at a time.
//! Each kind is generic over its borrow, `&'a ()` or `&'a mut ()`, which makes the shared form
//! `Copy` and the exclusive form move-only.

mod image;
mod rows;

pub use image::{Arrangement, Image, ImageMut, ImageStrides, ImageView};
pub use rows::{Rows, RowsMut, RowsView};
