//! Finding a block's patches in the image.

use std::ops::Range;

use super::SIDE;
use crate::base::{Axis, Image, Window};

/// With dilation, the outputs that lie `phase` past a multiple of it read a lattice of the input as
/// an ordinary convolution would. Gives the lattice's first position, and the axis as seen on it.
pub(super) fn lattice(axis: Axis, phase: usize) -> (usize, Axis) {
    let (start, dilation) = (axis.position(phase, 0), axis.dilation as isize);
    (start.rem_euclid(dilation) as usize, Axis { start: start.div_euclid(dilation), dilation: 1, ..axis })
}

/// The patches that cover an output.
pub(super) fn patches_in([height, width]: [usize; 2]) -> usize {
    height.div_ceil(SIDE).saturating_mul(width.div_ceil(SIDE))
}

/// Consecutive patches, counted row by row over an output of `size`.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    /// The first output row and column of the first.
    corner: [usize; 2],
    pub count: usize,
    pub size: [usize; 2],
}

impl Patches {
    /// Up to `count` from `first` on.
    #[inline(always)]
    pub fn new(size: [usize; 2], first: usize, count: usize) -> Self {
        let across = size[1].div_ceil(SIDE);
        let count = count.min(patches_in(size).saturating_sub(first));
        Self { corner: [first / across * SIDE, first % across * SIDE], count, size }
    }

    /// The first output row and column of each.
    #[inline(always)]
    pub fn corners(self) -> impl Iterator<Item = [usize; 2]> {
        let next = move |&[y, x]: &[usize; 2]| {
            Some(if x + SIDE < self.size[1] { [y, x + SIDE] } else { [y + SIDE, 0] })
        };
        std::iter::successors(Some(self.corner), next).take(self.count)
    }

    /// Removes the patches that lie beside the first, and gives their first row and their columns.
    #[inline(always)]
    fn take_row(&mut self) -> Option<(usize, Range<usize>)> {
        let [y, x] = self.corner;
        let taken = self.count.min((self.size[1] - x).div_ceil(SIDE));
        (self.corner, self.count) = ([y + SIDE, 0], self.count - taken);
        (taken > 0).then_some((y, x..x + taken * SIDE))
    }
}

/// The memory that some patches are the first to touch, piece by piece, to fetch it ahead of time.
pub(super) struct Footprint {
    patches: Patches,
    origin: *const f32,
    row: isize,
    column: usize,
    /// Within the present row of patches: the start of a row of pixels, its length, how much of it
    /// has been given, and the number of rows below it.
    start: *const f32,
    len: usize,
    given: usize,
    below: usize,
}

impl Footprint {
    /// `window` leads from the patches to an input. The footprint is empty if pixels have gaps.
    #[inline(always)]
    pub fn new(mut patches: Patches, image: &Image<'_>, window: Option<&Window>) -> Self {
        let (strides, column) = (image.strides(), image.channels());
        if strides.column != column as isize {
            patches.count = 0;
        }
        // Earlier patches have read the two rows above and the two columns to the left.
        let [y, x] = window.map_or([0, 0], |window| [window.y.start + 2, window.x.start + 2]);
        let offset = y.wrapping_mul(strides.row).wrapping_add(x.wrapping_mul(strides.column));
        let origin = image.address::<f32>(0, 0, 0).wrapping_offset(offset);
        Self { patches, origin, row: strides.row, column, start: origin, len: 0, given: 0, below: 0 }
    }

    /// The start of the next `len` elements. The last piece of a row overshoots.
    #[inline(always)]
    pub fn next(&mut self, len: usize) -> Option<*const f32> {
        if self.given >= self.len {
            if self.below > 0 {
                (self.start, self.below) = (self.start.wrapping_offset(self.row), self.below - 1);
            } else {
                let (y, columns) = self.patches.take_row()?;
                let row = self.origin.wrapping_offset(self.row.wrapping_mul(y as isize));
                self.start = row.wrapping_add(columns.start * self.column);
                (self.len, self.below) = (columns.len() * self.column, SIDE - 1);
            }
            self.given = 0;
        }
        self.given += len;
        Some(self.start.wrapping_add(self.given - len))
    }
}
