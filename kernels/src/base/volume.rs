//! A stack of images: depth by height by width by channels.

use std::ops::Range;

use super::{Addend, Arrangement, Axis, Image, ImageMut, ImageView, Scratch, Window, parts};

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

    /// The distance between slices.
    #[inline]
    pub fn stride(&self) -> isize {
        self.stride
    }

    /// A shared view of the same elements.
    #[inline]
    pub fn view(&self) -> Volume<'_> {
        Volume { first: self.first.view(), depth: self.depth, stride: self.stride }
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

    /// A range of slices, rows, columns and channels. Panics if it reaches outside.
    #[inline]
    pub fn crop(self, [slices, rows, columns, channels]: [Range<usize>; 4]) -> Self {
        assert!(slices.start <= slices.end && slices.end <= self.depth);
        // SAFETY: the slice is part of the volume or is given no rows, and `self` is consumed.
        let first: ImageView<Borrow> =
            unsafe { self.first.alias(self.stride.wrapping_mul(slices.start as isize)) };
        let rows = if slices.is_empty() { 0..0 } else { rows };
        Self { first: first.crop(rows, columns).select(channels), depth: slices.len(), ..self }
    }

    /// A range of channels. Panics if it reaches outside.
    #[inline]
    pub fn select(self, channels: Range<usize>) -> Self {
        Self { first: self.first.select(channels), ..self }
    }

    /// The part of the volume that a window reads for some slices, rows and columns of its outputs, and the
    /// window as seen from that part.
    #[inline]
    pub fn crop_for(
        self,
        (depth, window): (Axis, Window),
        [slices, rows, columns]: [Range<usize>; 3],
    ) -> (Self, (Axis, Window)) {
        let ([height, width, channels], (slices, depth)) =
            (self.first.size(), depth.crop(slices, self.depth));
        let ((rows, y), (columns, x)) = (window.y.crop(rows, height), window.x.crop(columns, width));
        (self.crop([slices, rows, columns, 0..channels]), (depth, Window { y, x }))
    }
}

impl<'a> VolumeMut<'a> {
    /// Takes `depth` dense, interleaved slices of `f32` from `scratch`.
    pub fn in_scratch(
        scratch: &mut Scratch<'a>,
        depth: usize,
        size @ [height, width, channels]: [usize; 3],
    ) -> Self {
        let len = ImageMut::dense_len(size, Arrangement::Interleaved);
        let rows = ImageMut::dense(
            scratch.take::<f32>(depth * len),
            [depth * height, width, channels],
            Arrangement::Interleaved,
        );
        Self { first: rows.crop(0..height * depth.min(1), 0..width), depth, stride: len as isize }
    }

    /// An exclusive view of the same elements, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> VolumeMut<'_> {
        VolumeMut { first: self.first.reborrow(), depth: self.depth, stride: self.stride }
    }

    /// Gives up the right to write.
    #[inline]
    pub fn into_shared(self) -> Volume<'a> {
        Volume { first: self.first.into_shared(), depth: self.depth, stride: self.stride }
    }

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

impl VolumeTask<'_> {
    /// Cuts the task into pieces of at most that height, width and channels, each through all its slices.
    pub(crate) fn for_each_piece(mut self, piece: [usize; 3], run: &mut dyn FnMut(VolumeTask<'_>)) {
        let (input, first_slice, size) = (self.input, self.first_slice, self.output.first().size());
        for channels in parts(size[2], piece[2]) {
            for rows in parts(size[0], piece[0]) {
                for columns in parts(size[1], piece[1]) {
                    let part = [0..self.output.depth(), rows.clone(), columns, channels.clone()];
                    let origin = [0, 1, 2].map(|axis| self.origin[axis] + part[axis + 1].start);
                    let addend = self.addend.map(|all| all.crop(part.clone()));
                    run(VolumeTask {
                        input,
                        addend,
                        output: self.output.reborrow().crop(part),
                        first_slice,
                        origin,
                    });
                }
            }
        }
    }
}
