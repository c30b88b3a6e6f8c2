//! Choosing how to copy.

use super::rearrange::{self, Rearrangement};
use super::{runs, strided};
use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::{Grid, Image, ImageMut};
use crate::simd::Target;

/// Copies `from` to `to`, rounding to nearest even if that narrows. Panics if their sizes differ.
pub fn copy_image(target: Target, from: Image<'_>, to: ImageMut<'_>) {
    assert_eq!(from.size(), to.size());
    if from.is_empty() {
        return;
    }
    let flat = from.can_flatten() && to.can_flatten();
    let (from, mut to) = if flat { (from.flatten(), to.flatten()) } else { (from, to) };
    let [height, width, channels] = from.size();

    // Whole quads have fast moves, which a last, partial quad must not spoil.
    let whole = channels / 4 * 4;
    let only_quads = |image: Image<'_>| image.select(0..whole).is(Quads) && !image.is(Interleaved);
    if 0 < whole && whole < channels && (only_quads(from) || only_quads(to.view())) {
        copy_image(target, from.select(0..whole), to.reborrow().select(0..whole));
        return copy_image(target, from.select(whole..channels), to.select(whole..channels));
    }

    let (a, b, quads) = (from.strides(), to.strides(), channels / 4);
    let (way, strides, [rows, len]) = match (arrangements(from), arrangements(to.view())) {
        ([true, ..], [true, ..]) => (None, [a.column, b.column], [width, channels]),
        ([_, true, _], [_, true, _]) => (None, [a.lane, b.lane], [channels, width]),
        ([.., true], [.., true]) => (None, [a.quad, b.quad], [quads, 4 * width]),
        _ if !rearrange::serves(target, from.dtype(), to.dtype()) => return copy_singly(target, from, to),
        ([true, ..], [.., true]) => (Some(Rearrangement::TransposeQuads), [a.column, b.quad], [width, quads]),
        ([.., true], [true, ..]) => (Some(Rearrangement::TransposeQuads), [a.quad, b.column], [quads, width]),
        ([true, ..], [_, true, _]) => (Some(Rearrangement::Transpose), [a.column, b.lane], [width, channels]),
        ([_, true, _], [true, ..]) => (Some(Rearrangement::Transpose), [a.lane, b.column], [channels, width]),
        ([_, true, _], [.., true]) => (Some(Rearrangement::Weave), [a.lane, b.quad], [quads, width]),
        ([.., true], [_, true, _]) => (Some(Rearrangement::Unweave), [a.quad, b.lane], [quads, width]),
        _ => return copy_singly(target, from, to),
    };
    let from = Grid { first: from.first_byte(), dtype: from.dtype(), strides: [a.row, strides[0], 1] };
    let to = Grid { first: to.first_byte(), dtype: to.dtype(), strides: [b.row, strides[1], 1] };
    // SAFETY: each plane of the grids is a row of its image, which lies as the match has found.
    unsafe {
        match way {
            None => runs::copy(target, [height, rows, len], from, to),
            Some(way) => rearrange::copy(target, way, [height, rows, len], from, to),
        }
    }
}

/// Copies between grids of any strides and types.
///
/// # Safety
/// - `size` is not empty.
/// - `from` is readable, and `to` is writable, meets no element twice, and shares none with `from`.
#[inline]
pub(crate) unsafe fn copy_grid(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0) && from.first != to.first);
    // SAFETY: each way reaches the grids' elements alone, and the match has checked its strides.
    unsafe {
        match [from.strides[2], to.strides[2]] {
            [1, 1] => runs::copy(target, size, from, to),
            [0, 1] if size[2] > 1 => strided::copy(target, size, from, to),
            _ => copy_image(target, from.image(size), to.image(size)),
        }
    }
}

fn has_uniform_channels(image: Image<'_>) -> bool {
    image.strides().quad == image.strides().lane.wrapping_mul(4)
}

/// Whether an image is interleaved, planar and in quads.
#[inline]
fn arrangements(image: Image<'_>) -> [bool; 3] {
    [image.is(Interleaved), image.is(Planar) && has_uniform_channels(image), image.is(Quads)]
}

/// Panics if the images are empty, or their sizes differ.
fn copy_singly(target: Target, from: Image<'_>, to: ImageMut<'_>) {
    assert!(from.size() == to.size() && !from.is_empty());
    let ([height, width, channels], to) = (from.size(), to.view());
    let together = if has_uniform_channels(from) && has_uniform_channels(to) { channels } else { 1 };
    // The innermost loop takes the longer axis.
    let across_channels = together > width;
    let grid = |image: Image<'_>, y: usize, channel: usize| {
        let first = image.crop(y..y + 1, 0..width).select(channel..channels).first_byte();
        let (column, lane) = (image.strides().column, image.strides().lane);
        let strides = if across_channels { [0, column, lane] } else { [0, lane, column] };
        Grid { first, dtype: image.dtype(), strides }
    };
    let size = if across_channels { [1, width, together] } else { [1, together, width] };
    for y in 0..height {
        for channel in (0..channels).step_by(together) {
            // SAFETY: the grids are those channels of a row, and `to` came as an exclusive view.
            unsafe { strided::copy(target, size, grid(from, y, channel), grid(to, y, channel)) }
        }
    }
}
