//! Finding a block's patches in the image.

use std::ops::Range;

use crate::base::{Image, Window};
use crate::conv::tiling::{TILE, Tiling};

/// The tiles down and along an output of `size`.
#[inline(always)]
pub(super) fn tilings(window: &Window, [height, width]: [usize; 2]) -> [Tiling; 2] {
    [Tiling { len: height, dilation: window.y.dilation }, Tiling { len: width, dilation: window.x.dilation }]
}

/// The patches that cover an output.
#[inline(always)]
pub(super) fn patches_in([down, along]: [Tiling; 2]) -> usize {
    down.count().saturating_mul(along.count())
}

/// Consecutive patches, counted row by row.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    /// The row and the column of tiles that hold the first.
    first: [usize; 2],
    /// The patches in a row.
    across: usize,
    pub count: usize,
    pub tilings: [Tiling; 2],
}

impl Patches {
    /// Up to `count` from `first` on.
    #[inline(always)]
    pub fn new(tilings: [Tiling; 2], first: usize, count: usize) -> Self {
        let (across, count) = (tilings[1].count(), count.min(patches_in(tilings).saturating_sub(first)));
        Self { first: [first / across, first % across], across, count, tilings }
    }

    /// The first output row and column of each.
    #[inline(always)]
    pub fn corners(self) -> impl Iterator<Item = [usize; 2]> {
        let next =
            move |&[y, x]: &[usize; 2]| Some(if x + 1 < self.across { [y, x + 1] } else { [y + 1, 0] });
        let [down, along] = self.tilings;
        std::iter::successors(Some(self.first), next)
            .take(self.count)
            .map(move |[y, x]| [down.start(y), along.start(x)])
    }

    /// Removes the patches that lie beside the first, and gives their first row and their columns.
    /// They have no dilation.
    #[inline(always)]
    fn take_row(&mut self) -> Option<(usize, Range<usize>)> {
        let [y, x] = self.first;
        let taken = self.count.min(self.across - x);
        (self.first, self.count) = ([y + 1, 0], self.count - taken);
        (taken > 0).then_some((y * TILE, x * TILE..(x + taken) * TILE))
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
    /// `window` leads from the patches to an input. The footprint is empty if pixels or taps have gaps.
    #[inline(always)]
    pub fn new(mut patches: Patches, image: &Image<'_>, window: Option<&Window>) -> Self {
        let (strides, column) = (image.strides(), image.channels());
        if strides.column != column as isize || patches.tilings.iter().any(|tiling| tiling.dilation > 1) {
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
                (self.len, self.below) = (columns.len() * self.column, TILE - 1);
            }
            self.given = 0;
        }
        self.given += len;
        Some(self.start.wrapping_add(self.given - len))
    }
}
