//! Listing the pixels of a task, block by block.

use crate::base::{Image, Window, even_part, parts};
use crate::conv::regions::{self, Block, Region};
use crate::gemm::{ROW_GRAIN, Row};

/// [`regions::for_each_block`], where `compute` is also told what to add to the block's offsets. Evenly spaced
/// pixels, as a pointwise layer has them, are then listed once for all blocks.
pub(super) fn for_each_block(
    window: Window,
    images: [Image<'_>; 2],
    rows: &mut [Row],
    compute: &mut dyn FnMut(Block<'_>, Row),
) {
    let Some(step) = even_step(&window, &images) else {
        return regions::for_each_block(window, images, rows, &mut |block| compute(block, [0; 2]));
    };
    let offsets = |pixel: usize| step.map(|step| step.wrapping_mul(pixel as isize));
    let pixels = images[1].height() * images[1].width();
    let most = even_part(pixels, rows.len(), ROW_GRAIN);
    for (pixel, row) in rows[..most].iter_mut().enumerate() {
        *row = offsets(pixel);
    }
    for part in parts(pixels, most) {
        let region = Region { rows: 0..part.len(), taps: [0..1, 0..1], depth_taps: 0..1 };
        compute(Block { rows: &rows[..part.len()], regions: &[region] }, offsets(part.start));
    }
}

/// The offsets from each pixel to the next, if they are all the same, and the window is one tap without padding.
fn even_step(window: &Window, [input, output]: &[Image<'_>; 2]) -> Option<Row> {
    let ([height, width, _], from, to) = (output.size(), input.strides(), output.strides());
    let is_pointwise = [(window.y, height, input.height()), (window.x, width, input.width())]
        .iter()
        .all(|&(axis, outputs, len)| axis.size == 1 && axis.start == 0 && axis.span(outputs) <= len);
    let across = [from.column.wrapping_mul(window.x.stride as isize), to.column];
    let down = [from.row.wrapping_mul(window.y.stride as isize), to.row];
    let is_even = height == 1 || down == across.map(|step| step.wrapping_mul(width as isize));
    (is_pointwise && is_even).then_some(across)
}
