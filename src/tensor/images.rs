//! A tensor seen as a batch of the images that kernels take.

use kernlet_kernels::base::{Addend, Image, ImageMut, ImageStrides, ImageView};
use kernlet_kernels::elementwise::clear_image;

use super::{AnyView, Dims, Format, Layout};
use crate::Result;
use crate::error::ensure;

/// Images to read.
pub(crate) type Images<'a> = Batch<&'a ()>;
/// Images to read and write.
pub(crate) type ImagesMut<'a> = Batch<&'a mut ()>;

/// Two axes of a batch that become one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fold {
    BatchIntoRows,
    BatchIntoColumns,
    RowsIntoColumns,
}

impl Fold {
    /// Folds all of a call's images if each of them can, and if then its other operands `follow`.
    #[inline]
    pub fn apply(
        self,
        input: &mut Images<'_>,
        output: &mut ImagesMut<'_>,
        addend: &mut Addend<Images<'_>>,
        follow: impl FnOnce() -> bool,
    ) {
        let addend_can = !matches!(addend, Addend::Tensor(addend) if !addend.can_fold(self));
        if output.can_fold(self) && input.can_fold(self) && addend_can && follow() {
            input.fold(self);
            output.fold(self);
            if let Addend::Tensor(addend) = addend {
                addend.fold(self);
            }
        }
    }
}

/// Images of one size, a fixed distance apart.
#[derive(Clone, Copy)]
pub(crate) struct Batch<Borrow> {
    /// Spare lanes included. Never handed out if `count` is 0.
    pub(super) first: ImageView<Borrow>,
    pub(super) channels: usize,
    pub(super) count: usize,
    pub(super) stride: isize,
}

impl<Borrow> Batch<Borrow> {
    /// Views the argument `name`, which must hold `[batch, channels, height, width]` in `layout`.
    #[inline]
    pub fn new(name: &str, tensor: AnyView<Borrow>, layout: Layout, dims: [usize; 4]) -> Result<Self> {
        Ok(Self::of_first_slices(name, tensor, layout.with_axes(2), Dims::of_images(dims))?.0)
    }

    /// Views the first slice of each volume in the argument `name`, which must hold `dims` in `format`.
    /// Also returns the distance between slices.
    #[inline(always)]
    pub(super) fn of_first_slices(
        name: &str,
        tensor: AnyView<Borrow>,
        format: Format,
        dims: Dims,
    ) -> Result<(Self, isize)> {
        let (shape, expected) = (tensor.shape(), format.shape(dims)?);
        ensure!(
            shape.equals(&expected),
            Shape,
            "{name} has shape {shape:?}, but must have {expected:?} ({format})"
        );
        let (strides, slice_stride) = format.strides(tensor.strides());
        let Dims { batch, channels, size: [depth, height, width] } = dims;
        // Without a slice, the images must have no element to reach.
        let size = [if depth == 0 { 0 } else { height }, width, format.layout.stored_channels(channels)];
        // SAFETY: these are the elements of the tensor's first image, and `tensor` is consumed.
        let first = unsafe { ImageView::from_raw_parts(tensor.first(), tensor.dtype(), size, strides) };
        Ok((Self { first, channels, count: batch, stride: tensor.strides()[0] }, slice_stride))
    }

    /// The number of images.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The height, width and channels of each image.
    #[inline]
    pub fn size(&self) -> [usize; 3] {
        [self.first.height(), self.first.width(), self.channels]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0 || self.size().contains(&0)
    }

    /// Panics if there is no such image.
    #[inline]
    pub fn get(&self, index: usize) -> Image<'_> {
        // SAFETY: the result borrows `self`.
        unsafe { self.stored(index) }.select(0..self.channels)
    }

    /// Whether the outer axis has several elements, and continues the inner one.
    #[inline]
    pub fn can_fold(&self, fold: Fold) -> bool {
        let (first, strides) = (&self.first, self.first.strides());
        let continues = |len: usize, step: isize| {
            self.count > 1 && (len == 1 || self.stride == step.wrapping_mul(len as isize))
        };
        match fold {
            Fold::BatchIntoRows => continues(first.height(), strides.row),
            Fold::BatchIntoColumns => continues(first.width(), strides.column),
            Fold::RowsIntoColumns => first.height() > 1 && first.can_flatten(),
        }
    }

    /// Panics unless [`Self::can_fold`].
    #[inline]
    pub fn fold(&mut self, fold: Fold) {
        assert!(self.can_fold(fold));
        // SAFETY: this view replaces the one that it comes from.
        let first: ImageView<Borrow> = unsafe { self.first.alias(0) };
        let (mut size, mut strides) = (first.size(), first.strides());
        let (len, step) = match fold {
            Fold::BatchIntoRows => (&mut size[0], &mut strides.row),
            Fold::BatchIntoColumns => (&mut size[1], &mut strides.column),
            Fold::RowsIntoColumns => return self.first = first.flatten(),
        };
        if *len == 1 {
            *step = self.stride;
        }
        *len *= std::mem::replace(&mut self.count, 1);
        // SAFETY: the images continue each other along that axis, so these are the same elements.
        self.first = unsafe { ImageView::from_raw_parts(first.first_byte(), first.dtype(), size, strides) };
    }

    /// Keeps only the first row of each image, if all are the same. Returns whether they are.
    #[inline]
    pub fn drop_repeated_rows(&mut self) -> bool {
        let repeats = self.first.strides().row == 0 || self.first.is_empty();
        if repeats {
            // SAFETY: this view replaces the one that it comes from.
            self.first = unsafe { self.first.alias::<Borrow>(0) }.crop(0..1, 0..self.first.width());
        }
        repeats
    }

    /// An image with its spare lanes.
    ///
    /// # Safety
    /// The elements that the result is used to reach are borrowed as `Other` says.
    #[inline]
    pub(super) unsafe fn stored<Other>(&self, index: usize) -> ImageView<Other> {
        assert!(index < self.count);
        // SAFETY: `index` is in range, so the offset leads to an image of the same tensor, with the size
        // and strides of the first. What the result reaches of it is borrowed as `Other` says.
        unsafe { self.first.alias(self.stride.wrapping_mul(index as isize)) }
    }
}

impl Images<'_> {
    /// Repeats a single image `count` times, and a single row `height` times.
    #[inline]
    pub fn repeated_to(mut self, count: usize, height: usize) -> Self {
        if self.count == 1 {
            (self.count, self.stride) = (count, 0);
        }
        if let (first, [1, width, channels]) = (self.first, self.first.size()) {
            let strides = ImageStrides { row: 0, ..first.strides() };
            // SAFETY: every row is the one that this view may read.
            self.first = unsafe {
                Image::from_raw_parts(first.first_byte(), first.dtype(), [height, width, channels], strides)
            };
        }
        self
    }
}

impl ImagesMut<'_> {
    /// An exclusive view of one image from a shared borrow, for threads to cut their blocks from.
    ///
    /// # Safety
    /// Nothing else uses the elements that the result is used to reach.
    #[inline]
    pub unsafe fn alias(&self, index: usize) -> ImageMut<'_> {
        // SAFETY: the batch may write its elements, and nothing else uses those that the result reaches.
        unsafe { self.stored(index) }.select(0..self.channels)
    }

    /// Panics if there is no such image.
    #[inline]
    pub fn get_mut(&mut self, index: usize) -> ImageMut<'_> {
        // SAFETY: the result borrows `self` exclusively.
        unsafe { self.alias(index) }
    }

    /// Zeroes the lanes that NCHW4 stores beyond the last channel.
    pub fn clear_spare_lanes(&mut self) {
        let spare = self.channels..self.first.channels();
        if !spare.is_empty() && !self.first.is_empty() {
            // SAFETY: `self` is borrowed exclusively.
            (0..self.count)
                .for_each(|index| clear_image(unsafe { self.stored(index) }.select(spare.clone())));
        }
    }
}
