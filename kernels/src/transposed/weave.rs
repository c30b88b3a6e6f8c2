//! Bringing the cells of a bundle to their places in an interleaved image.

use std::ops::Range;

use crate::base::{Image, ImageMut, ImageStrides};
use crate::elementwise::copy_image;
use crate::simd::Target;

/// Where the phases of some cells lie along one axis. The first cell and the last may stick out.
#[derive(Clone, Copy)]
pub(super) struct Places {
    /// The position of the first cell's first phase.
    pub first: isize,
    pub cells: usize,
    pub phases: usize,
    pub stride: usize,
}

impl Places {
    /// The places of some of the phases.
    pub fn only(self, phases: Range<usize>) -> Self {
        Self { first: self.first + phases.start as isize, phases: phases.len(), ..self }
    }

    fn of_cells(self, cells: Range<usize>) -> Self {
        Self { first: self.first + (cells.start * self.stride) as isize, cells: cells.len(), ..self }
    }

    /// The phases of `cell` that lie within `0..len`.
    fn phases_within(self, cell: usize, len: usize) -> Range<usize> {
        let first = self.first + (cell * self.stride) as isize;
        let before = |position: isize| (position - first).clamp(0, self.phases as isize) as usize;
        before(0)..before(len as isize)
    }

    /// The cells that lie wholly within `0..len`.
    fn whole_cells(self, len: usize) -> Range<usize> {
        let sticks_out = |cell| usize::from(self.phases_within(cell, len).len() < self.phases);
        sticks_out(0)..(self.cells - sticks_out(self.cells - 1)).max(sticks_out(0))
    }

    /// These places of `image`, with a pixel for each cell and its phases as channels. None unless they all
    /// lie in the image, and each cell is one run of memory.
    pub fn view([down, along]: [Self; 2], image: ImageMut<'_>) -> Option<ImageMut<'_>> {
        let ([height, width, channels], strides) = (image.size(), image.strides());
        let is_run = down.phases == 1 && (along.phases == 1 || strides.column == channels as isize);
        let is_inside =
            down.whole_cells(height).len() == down.cells && along.whole_cells(width).len() == along.cells;
        if !is_run || !is_inside {
            return None;
        }
        assert!(image.is_interleaved_f32() && along.phases <= along.stride);
        let firsts = image
            .lattice([down.first as usize, along.first as usize], [down.stride, along.stride])
            .crop(0..down.cells, 0..along.cells);
        let size = [down.cells, along.cells, along.phases * channels];
        let strides = ImageStrides::uniform(firsts.strides().row, firsts.strides().column, 1);
        // SAFETY: a cell's phases are the pixels that follow its first without a gap. They lie in `image`,
        // which is consumed, and end before the next cell starts.
        Some(unsafe { ImageMut::from_raw_parts(firsts.first_byte(), firsts.dtype(), size, strides) })
    }
}

/// Copies those phases of `cells` whose places lie in `image`, in runs that are as long as it allows.
pub(super) fn weave(target: Target, cells: Image<'_>, [down, along]: [Places; 2], mut image: ImageMut<'_>) {
    let [height, width, channels] = image.size();
    let together = if image.strides().column == channels as isize { along.phases } else { 1 };
    for row_phase in 0..down.phases {
        let down = down.only(row_phase..row_phase + 1);
        let rows = down.whole_cells(height);
        if rows.is_empty() {
            continue;
        }
        for first in (0..along.phases).step_by(together) {
            let (run, before) = (along.only(first..first + together), row_phase * along.phases + first);
            let whole = run.whole_cells(width);
            for columns in [0..whole.start, whole.clone(), whole.end..run.cells] {
                let phases = run.phases_within(columns.start, width);
                if columns.is_empty() || phases.is_empty() {
                    continue;
                }
                let places =
                    [down.of_cells(rows.clone()), run.of_cells(columns.clone()).only(phases.clone())];
                let to = Places::view(places, image.reborrow()).expect("these phases are runs in the image");
                let from = cells.select((before + phases.start) * channels..(before + phases.end) * channels);
                copy_image(target, from.crop(rows.clone(), columns), to);
            }
        }
    }
}
