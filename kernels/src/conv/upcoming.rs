//! Sharing a tile's one [`Lookahead`] among the weights, the input and the output of a direct layer.
//!
//! A block is computed in passes, one for each panel and chunk. A pass fetches weights if the next one
//! would otherwise wait for them, and else a share of what the next block reads or writes.

use std::ops::Range;

use crate::base::{Arrangement, Image, MAX_LANES};
use crate::gemm::Lookahead;

/// Elements that are needed soon.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    first: *const f32,
    len: usize,
}

impl Stretch {
    /// What follows the pixels of `image` at `offsets`, and is as long. Empty unless the image is dense.
    #[inline(always)]
    pub fn after(image: &Image<'_>, offsets: Range<isize>) -> Self {
        let ([height, width, channels], strides) = (image.size(), image.strides());
        let is_dense =
            image.is(Arrangement::Interleaved) && strides.column == channels as isize && image.can_flatten();
        let left = ((height * width * channels) as isize).wrapping_sub(offsets.end);
        let len = if is_dense { left.min(offsets.end.wrapping_sub(offsets.start)).max(0) } else { 0 };
        Self { first: image.address::<f32>(0, 0, 0).wrapping_offset(offsets.end), len: len as usize }
    }

    /// Covers up to `len` more elements in the course of `fetches`.
    #[inline(always)]
    fn take(&mut self, len: usize, fetches: usize) -> Lookahead {
        let len = len.min(self.len).min(fetches * MAX_LANES);
        let taken = if len == 0 { Lookahead::IDLE } else { Lookahead::new(self.first, len, fetches) };
        *self = Self { first: self.first.wrapping_add(len), len: self.len - len };
        taken
    }
}

/// What the passes of one block have yet to fetch.
pub(super) struct Upcoming {
    /// Those that are not in cache, and not on their way.
    weights: Stretch,
    images: [Stretch; 2],
    passes: usize,
}

impl Upcoming {
    /// `weights` are none if they are in cache.
    #[inline(always)]
    pub fn new(weights: &[f32], images: [Stretch; 2], passes: usize) -> Self {
        Self { weights: Stretch { first: weights.as_ptr(), len: weights.len() }, images, passes }
    }

    /// The lookahead of a pass that has room for `fetches`, and after which `next` weights are read.
    #[inline(always)]
    pub fn for_pass(&mut self, next: Range<*const f32>, fetches: usize) -> Lookahead {
        let ahead_of =
            |weights: &Stretch, address: *const f32| address.addr().saturating_sub(weights.first.addr()) / 4;
        let (images, passes) = (self.images[0].len + self.images[1].len, self.passes.max(1));
        self.passes = passes - 1;
        let passed = ahead_of(&self.weights, next.start).min(self.weights.len);
        self.weights =
            Stretch { first: self.weights.first.wrapping_add(passed), len: self.weights.len - passed };
        match ahead_of(&self.weights, next.end).min(self.weights.len) {
            0 => self.images[usize::from(self.images[1].len > self.images[0].len)]
                .take(2 * images / passes, fetches),
            // Running ahead frees the following passes for the images.
            missing => self.weights.take(if images > 0 { 4 * missing } else { missing }, fetches),
        }
    }
}
