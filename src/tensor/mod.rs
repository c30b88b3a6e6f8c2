//! Shapes, borrowed views and the owned tensor.

mod any;
mod broadcast;
mod format;
mod geometry;
mod images;
mod layout;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod owned;
mod shape;
mod view;
mod view_mut;
mod volumes;
mod walk;

pub(crate) use any::{AnyMut, AnyRef, AnyView};
pub(crate) use format::{Dims, Format, MAX_AXES, with_three_axes};
pub(crate) use geometry::Geometry;
pub(crate) use images::{Batch, Fold, Images, ImagesMut};
pub use layout::Layout;
pub use owned::Tensor;
pub(crate) use shape::MAX_RANK;
pub use shape::Shape;
pub use view::TensorRef;
pub use view_mut::TensorMut;
pub(crate) use volumes::{Volumes, VolumesMut};
pub(crate) use walk::{Grids, Walk};
