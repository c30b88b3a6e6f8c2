//! A tensor seen as a batch of volumes, each a stack of images.

use super::{AnyView, Batch, Dims, Format};
use crate::Result;

/// Volumes to read.
pub(crate) type Volumes<'a> = Stack<&'a ()>;
/// Volumes to read and write.
pub(crate) type VolumesMut<'a> = Stack<&'a mut ()>;

/// Volumes of one size. A signal or an image is a volume of one slice.
#[derive(Clone, Copy)]
pub(crate) struct Stack<Borrow> {
    first_slices: Batch<Borrow>,
    depth: usize,
    slice_stride: isize,
}

impl<Borrow> Stack<Borrow> {
    /// Views the argument `name`, which must hold `dims` in `format`.
    #[inline(always)]
    pub fn new(name: &str, tensor: AnyView<Borrow>, format: Format, dims: Dims) -> Result<Self> {
        let (first_slices, slice_stride) = Batch::of_first_slices(name, tensor, format, dims)?;
        Ok(Self { first_slices, depth: dims.size[0], slice_stride })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first_slices.is_empty()
    }

    /// Panics unless each volume is one slice.
    #[inline]
    pub fn into_images(self) -> Batch<Borrow> {
        assert!(self.depth == 1);
        self.first_slices
    }
}
