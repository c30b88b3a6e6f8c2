//! A stack of images: depth by height by width by channels.

use std::ops::Range;

use super::{Addend, Image, ImageMut, ImageView};

/// A volume to read.
pub type Volume<'a> = VolumeView<&'a ()>;
/// A volume to read and write.
pub type VolumeMut<'a> = VolumeView<&'a mut ()>;

/// Slices that are laid out alike, a fixed distance apart.
#[derive(Clone, Copy, Debug)]
pub struct VolumeView<Borrow> {
    first: ImageView<Borrow>,
    depth: usize,
    stride: isize,
}

impl<Borrow> VolumeView<Borrow> {
    /// Views `depth` slices that lie `stride` elements apart.
    ///
    /// # Safety
    /// That of [`ImageView::from_raw_parts`], for the elements of all slices together.
    #[inline]
    pub unsafe fn from_raw_parts(first: ImageView<Borrow>, depth: usize, stride: isize) -> Self {
        Self { first, depth, stride }
    }

    /// The number of slices.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The first slice, which shows how all are laid out. It is empty if there is none.
    #[inline]
    pub fn first(&self) -> Image<'_> {
        self.first.view()
    }

    /// Panics if there is no such slice.
    #[inline]
    pub fn slice(&self, index: usize) -> Image<'_> {
        assert!(index < self.depth);
        // SAFETY: the slice is part of the volume, and the result borrows `self`.
        unsafe { self.first.alias(self.stride.wrapping_mul(index as isize)) }
    }

    /// A range of slices, rows, columns and channels. Panics if it is without slices, or reaches outside.
    #[inline]
    pub fn crop(self, [slices, rows, columns, channels]: [Range<usize>; 4]) -> Self {
        assert!(slices.start < slices.end && slices.end <= self.depth);
        // SAFETY: the slice is part of the volume, and `self` is consumed.
        let first: ImageView<Borrow> =
            unsafe { self.first.alias(self.stride.wrapping_mul(slices.start as isize)) };
        Self { first: first.crop(rows, columns).select(channels), depth: slices.len(), ..self }
    }
}

impl VolumeMut<'_> {
    /// [`Self::slice`], for writing.
    #[inline]
    pub fn slice_mut(&mut self, index: usize) -> ImageMut<'_> {
        // SAFETY: the result borrows `self` exclusively.
        unsafe { self.slice(index).alias(0) }
    }
}

/// A block of one volume's output.
pub struct VolumeTask<'a> {
    /// The whole input.
    pub input: Volume<'a>,
    /// Of the block's size.
    pub addend: Addend<Volume<'a>>,
    /// The block.
    pub output: VolumeMut<'a>,
    /// The block's first slice.
    pub first_slice: usize,
    /// Its first row, column and channel. Each is a multiple of the plan's grain.
    pub origin: [usize; 3],
}
