//! Running an activation as an elementwise function.

use super::copy::copy_image;
use super::operator::Operator;
use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::{Activation, DType, Grid, Image, ImageMut};
use crate::simd::Target;

/// Applies `activation` to `image` in place.
pub fn activate(target: Target, activation: Activation, mut image: ImageMut<'_>) {
    if activation == Activation::NONE {
        return;
    }
    // Whole quads lie in long runs, which a last, partial quad must not spoil.
    let (strides, channels) = (image.strides(), image.channels());
    let whole = if strides.quad == strides.lane.wrapping_mul(4) { channels } else { channels / 4 * 4 };
    let operator = Operator::activating(activation);
    for part in [0..whole, whole..channels] {
        image.reborrow().select(part).for_each_rows(|mut rows| {
            let grid = rows.grid();
            // SAFETY: the grid is `rows`, which are borrowed exclusively.
            unsafe { operator.run(target, [1, rows.count(), rows.row_len()], &[grid], &grid) }
        });
    }
}

/// Copies `from` to `to`, and applies `activation` there. Panics if their sizes differ.
#[inline]
pub fn copy_activated(target: Target, activation: Activation, from: Image<'_>, mut to: ImageMut<'_>) {
    if activation == Activation::NONE {
        copy_image(target, from, to);
    } else if let Some((size, [from, to])) = common_runs([from, to.view()]) {
        // SAFETY: the grids are the images, and `to` came as an exclusive view.
        unsafe { Operator::activating(activation).run(target, size, &[from], &to) }
    } else {
        copy_image(target, from, to.reborrow());
        activate(target, activation, to);
    }
}

/// Two images of `f32` as grids with the longest rows that are adjacent in both, if they have an
/// arrangement in common. Panics if their sizes differ.
fn common_runs(images: [Image<'_>; 2]) -> Option<([usize; 3], [Grid; 2])> {
    assert_eq!(images[0].size(), images[1].size());
    let images = if images.iter().all(Image::can_flatten) { images.map(Image::flatten) } else { images };
    let ([height, width, channels], strides) = (images[0].size(), images.map(|image| image.strides()));
    let share = |arrangement| images.iter().all(|image| image.dtype() == DType::F32 && image.is(arrangement));
    let ([mut rows, mut len], steps) = if share(Interleaved) {
        ([width, channels], strides.map(|strides| strides.column))
    } else if share(Planar) && strides.iter().all(|strides| strides.quad == strides.lane.wrapping_mul(4)) {
        ([channels, width], strides.map(|strides| strides.lane))
    } else if share(Quads) {
        ([channels / 4, 4 * width], strides.map(|strides| strides.quad))
    } else {
        return None;
    };
    if steps == [len as isize; 2] {
        (rows, len) = (1, rows * len);
    }
    let grid = |side: usize| Grid {
        first: images[side].first_byte(),
        dtype: DType::F32,
        strides: [strides[side].row, steps[side], 1],
    };
    Some(([height, rows, len], [grid(0), grid(1)]))
}
