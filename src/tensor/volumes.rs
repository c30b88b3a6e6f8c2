//! A tensor seen as a batch of volumes, each a stack of images.

use kernlet_kernels::base::{Addend, ImageStrides, ImageView, Volume, VolumeMut, VolumeView};

use super::{AnyView, Batch, Dims, Format, Images, ImagesMut};
use crate::Result;

/// Volumes to read.
pub(crate) type Volumes<'a> = Stack<&'a ()>;
/// Volumes to read and write.
pub(crate) type VolumesMut<'a> = Stack<&'a mut ()>;

/// Volumes of one size. A signal or an image is a volume of one slice.
#[derive(Clone, Copy)]
pub(crate) struct Stack<Borrow> {
    /// They have no rows if the depth is 0.
    first_slices: Batch<Borrow>,
    depth: usize,
    height: usize,
    slice_stride: isize,
}

impl<Borrow> Stack<Borrow> {
    /// Views the argument `name`, which must hold `dims` in `format`.
    #[inline(always)]
    pub fn new(name: &str, tensor: AnyView<Borrow>, format: Format, dims: Dims) -> Result<Self> {
        let (first_slices, slice_stride) = Batch::of_first_slices(name, tensor, format, dims)?;
        Ok(Self { first_slices, depth: dims.size[0], height: dims.size[1], slice_stride })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first_slices.is_empty()
    }

    /// The number of slices in each volume.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The first slice of each volume.
    #[inline]
    pub fn first_slices(&self) -> &Batch<Borrow> {
        &self.first_slices
    }

    /// Panics unless each volume is one slice.
    #[inline]
    pub fn into_images(self) -> Batch<Borrow> {
        assert!(self.depth == 1);
        self.first_slices
    }

    /// Panics if there is no such volume.
    #[inline]
    pub fn get(&self, index: usize) -> Volume<'_> {
        // SAFETY: these are the slices of that volume, and the result borrows `self`.
        unsafe { VolumeView::from_raw_parts(self.first_slices.get(index), self.depth, self.slice_stride) }
    }

    /// Every `step`th slice, from the first on.
    pub fn step_by(self, step: usize) -> Self {
        let slice_stride = self.slice_stride.wrapping_mul(step as isize);
        Self { depth: self.depth.div_ceil(step), slice_stride, ..self }
    }

    /// The same elements, with slices and rows swapped.
    pub fn turned(mut self) -> Self {
        let first = &mut self.first_slices.first;
        let size = [if self.height == 0 { 0 } else { self.depth }, first.width(), first.channels()];
        let (slice_stride, strides) =
            (first.strides().row, ImageStrides { row: self.slice_stride, ..first.strides() });
        // SAFETY: these are the first rows of the first volume's slices, and `self` is consumed.
        *first = unsafe { ImageView::from_raw_parts(first.first_byte(), first.dtype(), size, strides) };
        Self { depth: self.height, height: self.depth, slice_stride, ..self }
    }

    /// Whether the slices of all volumes lie a fixed distance apart.
    fn is_evenly_spaced(&self) -> bool {
        self.depth == 1 || self.first_slices.stride == self.slice_stride.wrapping_mul(self.depth as isize)
    }

    /// The slices of `count` volumes from `index` on.
    ///
    /// # Safety
    /// The volumes exist, and are one or [evenly spaced](Self::is_evenly_spaced). Their elements are borrowed
    /// as `Other` says.
    unsafe fn slices<Other>(&self, index: usize, count: usize) -> Batch<Other> {
        let Batch { channels, stride, .. } = self.first_slices;
        debug_assert!(index + count <= self.first_slices.count && (count == 1 || self.is_evenly_spaced()));
        // SAFETY: the caller has borrowed this volume.
        let first = unsafe { self.first_slices.stored(index) };
        let stride = if self.depth == 1 { stride } else { self.slice_stride };
        Batch { first, channels, count: count * self.depth, stride }
    }
}

impl VolumesMut<'_> {
    /// An exclusive view of one volume from a shared borrow, for threads to cut their blocks from.
    ///
    /// # Safety
    /// Nothing else uses the elements that the result is used to reach.
    #[inline]
    pub unsafe fn alias(&self, index: usize) -> VolumeMut<'_> {
        // SAFETY: these are the slices of that volume, and nothing else uses what the result reaches.
        unsafe { VolumeView::from_raw_parts(self.first_slices.alias(index), self.depth, self.slice_stride) }
    }

    /// Calls `run` on the slices of `input`, of these volumes and of `addend`, in as few batches of images
    /// as the strides allow. All are alike, so only the first can run out of scratch.
    ///
    /// Panics unless there are as many volumes and slices in each.
    pub fn for_each_batch(
        &mut self,
        input: Volumes<'_>,
        addend: Addend<Volumes<'_>>,
        mut run: impl FnMut(Images<'_>, &mut ImagesMut<'_>, Addend<Images<'_>>) -> Result<()>,
    ) -> Result<()> {
        let (volumes, read) = (
            self.first_slices.count,
            [input, if let Addend::Tensor(addend) = addend { addend } else { input }],
        );
        assert!(read.iter().all(|other| (other.first_slices.count, other.depth) == (volumes, self.depth)));
        let together = self.is_evenly_spaced() && read.iter().all(Stack::is_evenly_spaced);
        let count = if together { volumes.max(1) } else { 1 };
        (0..volumes).step_by(count).try_for_each(|index| {
            // SAFETY: the spacing has been checked, and the batches end before the borrows that they come from.
            let (input, mut output, addend) = unsafe {
                (
                    input.slices(index, count),
                    self.slices(index, count),
                    addend.map(|all| all.slices(index, count)),
                )
            };
            run(input, &mut output, addend)
        })
    }

    /// Zeroes the lanes that NCHW4 stores beyond the last channel.
    pub fn clear_spare_lanes(&mut self) {
        if self.first_slices.channels < self.first_slices.first.channels() {
            for index in 0..self.first_slices.count {
                // SAFETY: the volume exists, and `self` is borrowed exclusively.
                unsafe { self.slices::<&mut ()>(index, 1) }.clear_spare_lanes();
            }
        }
    }
}
