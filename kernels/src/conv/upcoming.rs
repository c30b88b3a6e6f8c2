//! Sharing a tile's one [`Lookahead`] among the weights, the input and the output of a direct layer.
//!
//! A block is computed in passes, one for each panel and chunk. A pass fetches weights if the next one
//! would otherwise wait for them, and else a share of what the next block reads or writes.

use std::ops::Range;

use crate::base::{Arrangement, DType, Image, MAX_LANES};
use crate::gemm::{HURRIED_LINES, Lookahead};

/// Elements that are needed soon.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    first: *const f32,
    len: usize,
}

impl Stretch {
    pub const EMPTY: Self = Self { first: std::ptr::null(), len: 0 };

    #[inline(always)]
    pub fn of(elements: &[f32]) -> Self {
        Self { first: elements.as_ptr(), len: elements.len() }
    }

    /// All of `image`. Empty unless it is dense `f32`.
    pub fn whole(image: &Image<'_>) -> Self {
        let len =
            if image.dtype() == DType::F32 && is_dense(image) { image.size().iter().product() } else { 0 };
        Self { first: image.first_byte().cast(), len }
    }

    /// What follows the pixels of `image` at `offsets`, and is as long. Empty unless the image is dense.
    #[inline(always)]
    pub fn after(image: &Image<'_>, offsets: Range<isize>) -> Self {
        let [height, width, channels] = image.size();
        let left = ((height * width * channels) as isize).wrapping_sub(offsets.end);
        let len = if is_dense(image) { left.min(offsets.end.wrapping_sub(offsets.start)).max(0) } else { 0 };
        Self { first: image.address::<f32>(0, 0, 0).wrapping_offset(offsets.end), len: len as usize }
    }

    /// Covers up to `len` more elements in the course of `fetches`, and hurries for the first `urgent` ones.
    #[inline(always)]
    fn take(&mut self, [urgent, len]: [usize; 2], fetches: usize) -> Lookahead {
        let pace = fetches * MAX_LANES;
        let len = len.min(self.len).min(urgent.clamp(pace, HURRIED_LINES * pace));
        let taken = if len == 0 { Lookahead::IDLE } else { Lookahead::hurried(self.first, len, fetches) };
        *self = Self { first: self.first.wrapping_add(len), len: self.len - len };
        taken
    }
}

#[inline(always)]
fn is_dense(image: &Image<'_>) -> bool {
    image.is(Arrangement::Interleaved)
        && image.strides().column == image.channels() as isize
        && image.can_flatten()
}

/// What a caller that runs a series of layers knows of the next ones.
#[derive(Clone, Copy)]
pub(crate) struct Sequel {
    /// The weights of the next layer's first pass, unless they are in cache.
    pub weights: Stretch,
    /// An input and an output to fetch in place of the layer's own. Each layer takes up what is left.
    pub images: Option<[Stretch; 2]>,
}

impl Sequel {
    pub const UNKNOWN: Self = Self { weights: Stretch::EMPTY, images: None };
}

/// What the passes of one block have yet to fetch.
pub(super) struct Upcoming {
    /// Those that are not in cache, and not on their way.
    weights: Stretch,
    /// Those that follow the last pass.
    next_layer: Stretch,
    pub images: [Stretch; 2],
    passes: usize,
}

impl Upcoming {
    /// `weights` are none if they are in cache.
    #[inline(always)]
    pub fn new(weights: &[f32], next_layer: Stretch, images: [Stretch; 2], passes: usize) -> Self {
        Self { weights: Stretch::of(weights), next_layer, images, passes }
    }

    /// The lookahead of a pass that has room for `fetches`, and after which `next` weights are read.
    #[inline(always)]
    pub fn for_pass(&mut self, next: Range<*const f32>, fetches: usize) -> Lookahead {
        let ahead_of =
            |weights: &Stretch, address: *const f32| address.addr().saturating_sub(weights.first.addr()) / 4;
        let (images, passes) = (self.images[0].len + self.images[1].len, self.passes.max(1));
        self.passes = passes - 1;
        if passes == 1 && self.next_layer.len > 0 {
            return self.next_layer.take([self.next_layer.len; 2], fetches);
        }
        let passed = ahead_of(&self.weights, next.start).min(self.weights.len);
        self.weights =
            Stretch { first: self.weights.first.wrapping_add(passed), len: self.weights.len - passed };
        match ahead_of(&self.weights, next.end).min(self.weights.len) {
            0 => self.images[usize::from(self.images[1].len > self.images[0].len)]
                .take([0, 2 * images / passes], fetches),
            // Running ahead frees the following passes for the images.
            missing => self.weights.take([missing, if images > 0 { 4 * missing } else { missing }], fetches),
        }
    }
}
