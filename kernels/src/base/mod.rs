//! Element types, views, windows, scratch, and the constants that steer the kernels.
//!
//! A view's element type is a run-time value. It borrows its elements and not the gaps between
//! them, so it hands out one run at a time. Each kind is generic over its borrow, `&'a ()` or
//! `&'a mut ()`, which makes the shared form `Copy` and the exclusive form move-only.

mod activation;
mod element;
mod grid;
mod image;
pub(crate) mod order;
mod parts;
mod rows;
mod scratch;
pub(crate) mod tuning;
mod volume;
mod window;

pub use activation::{Activation, Addend, Clamp, Fusion, ScaleShift};
pub use element::{DType, Element, Float};
pub(crate) use element::{not_a_float, with_float};
pub use grid::Grid;
pub use image::{Arrangement, Image, ImageMut, ImageStrides, ImageView};
pub(crate) use parts::{even_part, parts};
pub use rows::{Rows, RowsMut, RowsView};
pub use scratch::{CACHE_LINE, Scratch};
pub use volume::{Volume, VolumeMut, VolumeTask, VolumeView};
pub use window::{Axis, Window};

/// The lane count of the widest target.
pub(crate) const MAX_LANES: usize = 16;
/// The bytes in its vectors.
#[cfg(feature = "int8")]
pub(crate) const MAX_VECTOR_BYTES: usize = 4 * MAX_LANES;
