//! The loop over the pieces of a block.
//!
//! ```text
//! for columns, for channels, for rows:
//!     input  = its part of the image       copied to scratch if the kernels cannot reach it
//!     middle = down(input)                 or across(input), if the height grows
//!     output = across(middle)              or down(middle); through scratch likewise
//! ```

use half::{bf16, f16};

use super::fold::Pass;
use super::narrow_pixels::{Groups, NarrowPixels};
use super::table::{Table, Taps};
use super::wide_pixels::WidePixels;
use super::{ResizeKernel, ResizePlan};
use crate::base::{Arrangement, DType, Grid, Image, ImageMut, Scratch, parts};
use crate::elementwise::copy_image;

/// Runs a plan on one thread. It keeps its tables from one image to the next.
pub struct Resampler<'a> {
    plan: &'a ResizePlan,
    tables: [Table<'a>; 2],
    /// For narrow pixels.
    groups: Option<Groups<'a>>,
    buffers: [&'a mut [f32]; 3],
}

impl<'a> Resampler<'a> {
    /// Panics if `scratch` is less than the plan asks for.
    pub fn new(plan: &'a ResizePlan, mut scratch: Scratch<'a>) -> Self {
        let capacities = plan.capacities();
        let tables = [0, 1].map(|axis| Table::new(&plan.axes[axis], capacities[axis], &mut scratch));
        let groups = (plan.kernel == ResizeKernel::NarrowPixels).then(|| {
            Groups::new(plan.target, plan.unit, capacities[1] * plan.unit, plan.axes[1].taps, &mut scratch)
        });
        Self { plan, tables, groups, buffers: plan.buffers(plan.piece).map(|len| scratch.take(len)) }
    }

    /// Computes the block `output` from the whole `input`. Its first row, column and channel are `origin`.
    /// Panics unless the images are like those of the plan, and the block lies on its grain.
    pub fn run(&mut self, input: Image<'_>, mut output: ImageMut<'_>, origin: [usize; 3]) {
        let Self { plan, tables: [row_table, column_table], groups, buffers: [before, middle, after] } = self;
        let (size, piece) = (output.size(), plan.piece);
        let spans = [0, 1].map(|axis| plan.axes[axis].span(piece[axis]));
        let mut x = 0;
        while x < size[1] {
            let columns = column_table.next(origin[1] + x..origin[1] + size[1], piece[1], spans[1]);
            let width = columns.outputs();
            if let Some(groups) = groups {
                groups.hold(&columns);
            }
            for channels in parts(size[2], piece[2]) {
                let input = input.select(origin[2] + channels.start..origin[2] + channels.end);
                let mut y = 0;
                while y < size[0] {
                    let rows = row_table.next(origin[0] + y..origin[0] + size[0], piece[0], spans[0]);
                    let height = rows.outputs();
                    let mut from = input.crop(rows.inputs(), columns.inputs());
                    let to = output.reborrow().crop(y..y + height, x..x + width).select(channels.clone());
                    if plan.is_staged[0] {
                        let mut staged = staged(plan, before, from.size());
                        copy_image(plan.target, from, staged.reborrow());
                        from = staged.into_shared();
                    }
                    let piece = Piece { plan, rows: &rows, columns: &columns, groups: groups.as_ref() };
                    if plan.is_staged[1] {
                        let mut staged = staged(plan, after, to.size());
                        piece.resample(from, middle, staged.reborrow());
                        copy_image(plan.target, staged.into_shared(), to);
                    } else {
                        piece.resample(from, middle, to);
                    }
                    y += height;
                }
            }
            x += width;
        }
    }
}

/// Views `buffer` as an image that the kernels can reach.
fn staged<'a>(plan: &ResizePlan, buffer: &'a mut [f32], size: [usize; 3]) -> ImageMut<'a> {
    match plan.dtype {
        DType::F16 => ImageMut::dense::<f16>(bytemuck::cast_slice_mut(buffer), size, plan.arrangement),
        DType::Bf16 => ImageMut::dense::<bf16>(bytemuck::cast_slice_mut(buffer), size, plan.arrangement),
        _ => ImageMut::dense(buffer, size, plan.arrangement),
    }
}

/// The taps of a piece. Its grids are rows of wide pixels, or planes of rows of narrow ones.
struct Piece<'a> {
    plan: &'a ResizePlan,
    rows: &'a Taps<'a>,
    columns: &'a Taps<'a>,
    groups: Option<&'a Groups<'a>>,
}

impl Piece<'_> {
    fn resample(&self, input: Image<'_>, middle: &mut [f32], output: ImageMut<'_>) {
        let (plan, [height, width, channels]) = (self.plan, output.size());
        assert!(input.size() == [self.rows.inputs().len(), self.columns.inputs().len(), channels]);
        assert!([height, width] == [self.rows.outputs(), self.columns.outputs()]);
        let (from, to) = (self.grid(input), self.grid(output.view()));
        if !plan.has_two_passes {
            // SAFETY: the grids are the images, which have the sizes of the taps.
            return unsafe { self.across(from, to, Some(self.rows), height, channels) };
        }
        let [rows, columns] = if plan.down_first { [height, input.width()] } else { [input.height(), width] };
        let size = match self.groups {
            Some(_) => [channels / plan.unit, rows, plan.middle_pitch(columns)],
            None => [rows, columns, channels],
        };
        let middle = Grid::dense(middle[..size.iter().product()].as_mut_ptr().cast(), DType::F32, size);
        // SAFETY: as above, and `middle` has the size that the first pass leaves.
        unsafe {
            if plan.down_first {
                self.down(from, middle, columns, channels);
                self.across(middle, to, None, rows, channels);
            } else {
                self.across(from, middle, None, rows, channels);
                self.down(middle, to, columns, channels);
            }
        }
    }

    /// Panics unless the kernels can reach `image`.
    fn grid(&self, image: Image<'_>) -> Grid {
        let (plan, strides) = (self.plan, image.strides());
        assert!(image.dtype() == plan.dtype && plan.kernel.reaches(&image, plan.arrangement));
        let strides = match (plan.kernel, plan.arrangement) {
            (ResizeKernel::WidePixels, _) => [strides.row, strides.column, 1],
            (_, Arrangement::Planar) => [strides.lane, strides.row, 1],
            (_, Arrangement::Quads) => [strides.quad, strides.row, 1],
            (_, Arrangement::Interleaved) => {
                assert!(image.channels() == plan.unit);
                [0, strides.row, 1]
            }
        };
        Grid { first: image.first_byte(), dtype: plan.dtype, strides }
    }

    /// Resamples the columns of `height` rows, and with `rows` those too.
    ///
    /// # Safety
    /// `to` is writable for those outputs, and `from` is readable for their inputs and apart from `to`.
    unsafe fn across(&self, from: Grid, to: Grid, rows: Option<&Taps<'_>>, height: usize, channels: usize) {
        let &ResizePlan { target, combination, dtype, unit, down_first, .. } = self.plan;
        // SAFETY: either pass reaches those elements alone.
        unsafe {
            if let Some(groups) = self.groups {
                NarrowPixels { from, to, size: [channels / unit, height], rows, groups }
                    .run(combination, dtype);
            } else {
                let (size, taps) = ([height, self.columns.outputs(), channels], [rows, Some(self.columns)]);
                WidePixels { target, from, to, size, taps, down_first }.run(combination, dtype);
            }
        }
    }

    /// Resamples the rows of `width` columns.
    ///
    /// # Safety
    /// That of [`Self::across`].
    unsafe fn down(&self, mut from: Grid, mut to: Grid, width: usize, channels: usize) {
        let &ResizePlan { target, combination, dtype, unit, down_first, .. } = self.plan;
        let [runs, len] = if self.groups.is_some() {
            from.strides.swap(0, 1);
            to.strides.swap(0, 1);
            [channels / unit, width * unit]
        } else if [from.strides[1], to.strides[1]] == [channels as isize; 2] {
            [1, width * channels]
        } else {
            [width, channels]
        };
        let (size, taps) = ([self.rows.outputs(), runs, len], [Some(self.rows), None]);
        // SAFETY: the runs of a row hold its `width * channels` elements, and no others.
        unsafe { WidePixels { target, from, to, size, taps, down_first }.run(combination, dtype) }
    }
}
