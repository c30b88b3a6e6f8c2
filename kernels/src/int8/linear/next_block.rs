//! What the next block of rows writes and reads, for the panels of this one to fetch.

use crate::base::Image;

/// Bytes of the output, and then of the input.
#[derive(Clone, Copy)]
pub(super) struct NextBlock {
    stretches: [(*const u8, usize); 2],
    /// What one panel fetches.
    share: usize,
}

impl NextBlock {
    /// The rows that follow those of the `output` and the `input`, if they are adjacent.
    pub fn after(images: [Image<'_>; 2], panels: usize) -> Self {
        let stretches = images.map(|image| {
            let is_dense = image.strides().column == image.channels() as isize;
            let len = if is_dense { image.width() * image.channels() * image.dtype().size() } else { 0 };
            (image.first_byte().wrapping_add(len).cast_const(), len)
        });
        // The end of the first stretch cuts one share short.
        Self { stretches, share: (stretches[0].1 + stretches[1].1).div_ceil(panels.max(2) - 1) }
    }

    /// The address and the bytes of the next share.
    #[inline(always)]
    pub fn take(&mut self) -> (*const u8, usize) {
        let (next, left) = &mut self.stretches[usize::from(self.stretches[0].1 == 0)];
        let (first, len) = (*next, self.share.min(*left));
        (*next, *left) = (first.wrapping_add(len), *left - len);
        (first, len)
    }
}
