//! Collecting output pixels into blocks. Within a block, pixels whose windows meet the padding in
//! the same way form a region, and skip the same taps.

use std::ops::Range;

use crate::base::{Axis, Image, Window, even_part};
use crate::gemm::{ROW_GRAIN, Row};

/// The most regions in a block.
const MAX_REGIONS: usize = 32;

/// Rows of a block, and the taps that they have on the input, vertical and horizontal.
pub(crate) struct Region {
    pub rows: Range<usize>,
    pub taps: [Range<usize>; 2],
    /// The same through the slices of a volume.
    pub depth_taps: Range<usize>,
}

impl Region {
    /// From the first row of taps that meets the input to the last, in a window whose slices have `height` rows.
    #[inline(always)]
    pub fn rows_of_taps(&self, height: usize) -> Range<usize> {
        let (depth, rows) = (&self.depth_taps, &self.taps[0]);
        match depth.is_empty() || rows.is_empty() {
            true => 0..0,
            false => depth.start * height + rows.start..(depth.end - 1) * height + rows.end,
        }
    }
}

/// The further slices that a task covers. Its input is the last of those that are read, which is the one to
/// fetch ahead, and its output the first of those that are written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slices {
    window: Axis,
    /// Of the input and of the output.
    counts: [usize; 2],
    steps: Row,
}

impl Slices {
    /// Those of an image.
    pub const ONE: Self = Self { window: Axis::POINT, counts: [1; 2], steps: [0; 2] };

    /// # Safety
    /// Each task that is run with them has so many slices, that far apart, which are borrowed like its images.
    /// Its addend is none, or its output.
    pub unsafe fn new(window: Axis, counts: [usize; 2], steps: Row) -> Self {
        Self { window, counts, steps }
    }

    /// The number of taps, and the distance between their inputs.
    #[inline]
    pub fn taps(&self) -> (usize, isize) {
        (self.window.size, self.steps[0].wrapping_mul(self.window.dilation as isize))
    }

    /// The number of slices in the output.
    #[inline]
    pub fn outputs(&self) -> usize {
        self.counts[1]
    }

    /// The offsets of the first tap of an output slice, and of that slice.
    #[inline]
    fn offsets(&self, slice: usize) -> Row {
        let from_last = self.window.position(slice, 0) + 1 - self.counts[0] as isize;
        [from_last.wrapping_mul(self.steps[0]), slice as isize * self.steps[1]]
    }
}

/// Output pixels that are computed together.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    /// For each pixel, the offsets of its window's first tap and of its output.
    pub rows: &'a [Row],
    pub regions: &'a [Region],
}

impl Block<'_> {
    /// The first row of taps that meets the input, and the one after the last. On a flat map, some never do.
    #[inline(always)]
    pub fn rows_of_taps(&self, height: usize) -> [usize; 2] {
        let taps =
            self.regions.iter().map(|region| region.rows_of_taps(height)).filter(|taps| !taps.is_empty());
        let bottom = taps.clone().map(|taps| taps.end).max().unwrap_or(0);
        [taps.map(|taps| taps.start).min().unwrap_or(0), bottom]
    }
}

/// Passes each pixel of `output` to `compute` once, in even blocks that fit `rows`.
pub(crate) fn for_each_block(
    window: Window,
    images: [Image<'_>; 2],
    rows: &mut [Row],
    compute: &mut dyn FnMut(Block<'_>),
) {
    for_each_block_in(&Slices::ONE, window, images, rows, compute);
}

/// [`for_each_block`] for the pixels of all `slices`.
pub(super) fn for_each_block_in(
    slices: &Slices,
    window: Window,
    [input, output]: [Image<'_>; 2],
    rows: &mut [Row],
    compute: &mut dyn FnMut(Block<'_>),
) {
    let [height, width, _] = output.size();
    let pixels = even_part(slices.outputs() * height * width, rows.len(), ROW_GRAIN);
    let regions = [const { Region { rows: 0..0, taps: [0..0, 0..0], depth_taps: 0..0 } }; _];
    let mut collector = Collector { rows: &mut rows[..pixels], regions, len: 0, compute };
    let (from, to) = (input.strides(), output.strides());
    let step = [from.column.wrapping_mul(window.x.stride as isize), to.column];
    for (zs, z_taps) in alike(slices.window, slices.outputs(), slices.counts[0]) {
        for (ys, y_taps) in alike(window.y, height, input.height()) {
            for (xs, x_taps) in alike(window.x, width, input.width()) {
                for [read, written] in zs.clone().map(|slice| slices.offsets(slice)) {
                    for y in ys.clone() {
                        let [top, left] = [window.y.position(y, 0), window.x.position(xs.start, 0)];
                        let first = [
                            top.wrapping_mul(from.row)
                                .wrapping_add(left.wrapping_mul(from.column))
                                .wrapping_add(read),
                            y as isize * to.row + xs.start as isize * to.column + written,
                        ];
                        collector.add(
                            first,
                            step,
                            xs.len(),
                            [y_taps.clone(), x_taps.clone()],
                            z_taps.clone(),
                        );
                    }
                }
            }
        }
    }
    collector.flush();
}

/// Cuts `0..outputs` into ranges whose windows have the same taps on an input of length `len`.
fn alike(axis: Axis, outputs: usize, len: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let (interior, mut start) = (axis.interior(outputs, len), 0);
    std::iter::from_fn(move || {
        (start < outputs).then(|| {
            let taps = axis.taps(start, len);
            let end = match interior.contains(&start) {
                true => interior.end,
                false => (start..outputs).find(|&output| axis.taps(output, len) != taps).unwrap_or(outputs),
            };
            (std::mem::replace(&mut start, end)..end, taps)
        })
    })
}

struct Collector<'a> {
    rows: &'a mut [Row],
    regions: [Region; MAX_REGIONS],
    /// The number of regions in use.
    len: usize,
    compute: &'a mut dyn FnMut(Block<'_>),
}

impl Collector<'_> {
    fn pixels(&self) -> usize {
        self.regions[..self.len].last().map_or(0, |region| region.rows.end)
    }

    /// Adds `count` pixels that lie `step` apart.
    fn add(
        &mut self,
        mut next: Row,
        step: Row,
        mut count: usize,
        taps: [Range<usize>; 2],
        depth_taps: Range<usize>,
    ) {
        while count > 0 {
            let start = self.pixels();
            if self.regions[..self.len]
                .last()
                .is_none_or(|region| region.taps != taps || region.depth_taps != depth_taps)
            {
                self.regions[self.len] =
                    Region { rows: start..start, taps: taps.clone(), depth_taps: depth_taps.clone() };
                self.len += 1;
            }
            let end = self.rows.len().min(start + count);
            for row in &mut self.rows[start..end] {
                *row = next;
                next = [next[0].wrapping_add(step[0]), next[1].wrapping_add(step[1])];
            }
            self.regions[self.len - 1].rows.end = end;
            count -= end - start;
            if end == self.rows.len() || self.len == MAX_REGIONS {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if self.len > 0 {
            let block = Block { rows: &self.rows[..self.pixels()], regions: &self.regions[..self.len] };
            (self.compute)(block);
            self.len = 0;
        }
    }
}
