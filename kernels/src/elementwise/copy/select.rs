//! Choosing how to copy.

use super::rearrange::{self, Rearrangement};
use super::transfer::Transfer;
use super::{runs, strided};
use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::tuning::elementwise::{
    CONVERSION_CYCLES, EDGE_REGISTER_CYCLES, FEW_TO_COPY, RUN_CYCLES, SHUFFLED_REGISTER_CYCLES, STRIDED_BLOCK,
};
use crate::base::{Grid, Image, ImageMut};
use crate::elementwise::blocks::{BlockBuffer, block_size, blocks};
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
    let rearranges = rearrange::serves(target, from.dtype(), to.dtype());
    let (way, strides, [rows, len]) = match (arrangements(from), arrangements(to.view())) {
        ([true, ..], [true, ..]) => (None, [a.column, b.column], [width, channels]),
        ([_, true, _], [_, true, _]) => (None, [a.lane, b.lane], [channels, width]),
        ([.., true], [.., true]) => (None, [a.quad, b.quad], [quads, 4 * width]),
        _ if !rearranges => return copy_any(target, from, to),
        ([true, ..], [.., true]) => (Some(Rearrangement::TransposeQuads), [a.column, b.quad], [width, quads]),
        ([.., true], [true, ..]) => (Some(Rearrangement::TransposeQuads), [a.quad, b.column], [quads, width]),
        ([_, true, _], [.., true]) => (Some(Rearrangement::Weave), [a.lane, b.quad], [quads, width]),
        ([.., true], [_, true, _]) => (Some(Rearrangement::Unweave), [a.quad, b.lane], [quads, width]),
        _ => return copy_any(target, from, to),
    };
    let from = Grid { first: from.first_byte(), dtype: from.dtype(), strides: [a.row, strides[0], 1] };
    let to = Grid { first: to.first_byte(), dtype: to.dtype(), strides: [b.row, strides[1], 1] };
    // SAFETY: each plane of the grids is a row of its image, which lies as the match has found.
    unsafe {
        match way {
            None => copy_grid(target, [height, rows, len], from, to),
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
pub(crate) unsafe fn copy_grid(target: Target, size @ [planes, rows, len]: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0) && from.first != to.first);
    let in_runs = from.strides[2] == 1 && to.strides[2] == 1;
    // SAFETY: both ways reach the grids' elements alone.
    unsafe {
        if in_runs && (len >= target.lanes() || planes * rows <= FEW_TO_COPY) {
            runs::copy(target, size, from, to);
        } else {
            copy_folded(target, &Transfer { size, from, to }.folded());
        }
    }
}

/// Takes the way with the fewest cycles for an element.
///
/// # Safety
/// That of [`copy_grid`], for a folded transfer.
#[inline(never)]
unsafe fn copy_folded(target: Target, transfer: &Transfer) {
    let &Transfer { size, from, to } = transfer;
    debug_assert!(to.strides.iter().all(|&stride| stride >= 0));
    let (tile, in_tiles) = strided::tile(target, transfer);
    let in_tiles = if from.dtype == to.dtype { in_tiles } else { in_tiles + CONVERSION_CYCLES };
    // SAFETY: each way reaches the grids' elements alone, and has had its strides checked.
    unsafe {
        if from.strides[2] == 1 && to.strides[2] == 1 && RUN_CYCLES <= in_tiles * size[2] as f32 {
            runs::copy(target, size, from, to);
        } else if let Some((way, Transfer { size, from, to }, cycles)) = transposition(target, transfer)
            && cycles <= in_tiles
        {
            rearrange::copy(target, way, size, from, to);
        } else if from.dtype == to.dtype {
            strided::copy(target, transfer, tile);
        } else {
            convert_in_blocks(target, transfer);
        }
    }
}

/// If the two sides of a folded transfer are adjacent along different axes, the arguments for
/// [`rearrange::copy`], and its cycles for an element.
#[inline]
fn transposition(target: Target, transfer: &Transfer) -> Option<(Rearrangement, Transfer, f32)> {
    let serves =
        transfer.to.strides[2] == 1 && rearrange::serves(target, transfer.from.dtype, transfer.to.dtype);
    let axis = (0..2).rfind(|&axis| serves && transfer.from.strides[axis] == 1)?;
    let Transfer { size: [planes, rows, len], from, .. } = transfer.reordered([1 - axis, 2, axis]);
    let (to, lanes) = (transfer.reordered([1 - axis, axis, 2]).to, target.lanes());
    let (weaves, unweaves) = (to.strides[1] == rows as isize, from.strides[1] == len as isize);
    let (way, size, registers) = match (rows, len) {
        (2 | 3, _) if weaves && len >= lanes => {
            (Rearrangement::NarrowWeave { inverse: false }, [planes, rows, len], rows)
        }
        (_, 2 | 3) if unweaves && rows >= lanes => {
            (Rearrangement::NarrowWeave { inverse: true }, [planes, len, rows], len)
        }
        (4, _) if weaves => (Rearrangement::Weave, [planes, 1, len], 4),
        (_, 4) if unweaves => (Rearrangement::Unweave, [planes, 1, rows], 4),
        _ => (Rearrangement::Transpose, [planes, rows, len], lanes),
    };
    let moved = rows.min(lanes) * len.min(lanes);
    let whole = moved == registers * lanes || target.capabilities().cheap_masks;
    let cycles = if whole { SHUFFLED_REGISTER_CYCLES } else { EDGE_REGISTER_CYCLES } * registers as f32;
    Some((way, Transfer { size, from, to }, cycles / moved as f32))
}

/// Converts blocks that lie without gaps, in buffers for the sides that have some.
///
/// # Safety
/// That of [`copy_grid`].
#[inline(never)]
unsafe fn convert_in_blocks(target: Target, &Transfer { size, from, to }: &Transfer) {
    debug_assert!(from.dtype != to.dtype);
    let (mut gathered, mut converted) =
        (BlockBuffer::<STRIDED_BLOCK>::uninit(), BlockBuffer::<STRIDED_BLOCK>::uninit());
    for (place, part) in blocks(size, block_size(size, STRIDED_BLOCK, &[from], &to)) {
        let (from, to) = (from.at(place), to.at(place));
        let dense = |grid: Grid, buffer| {
            Grid::dense(if grid.is_dense(part) { grid.first } else { buffer }, grid.dtype, part)
        };
        let (source, sink) = (dense(from, gathered.first()), dense(to, converted.first()));
        // SAFETY: each call reaches one block of a grid, or a buffer, which is written before it is read.
        unsafe {
            if source.first != from.first {
                copy_grid(target, part, from, source);
            }
            runs::copy(target, [1, 1, part.iter().product()], source, sink);
            if sink.first != to.first {
                copy_grid(target, part, sink, to);
            }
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
fn copy_any(target: Target, from: Image<'_>, to: ImageMut<'_>) {
    assert!(from.size() == to.size() && !from.is_empty());
    let ([height, width, channels], to) = (from.size(), to.view());
    let is_even = |image: Image<'_>| has_uniform_channels(image) || image.is(Interleaved);
    let together = if is_even(from) && is_even(to) { channels } else { 1 };
    let grid = |image: Image<'_>, channel: usize| {
        let (first, strides) = (image.select(channel..channels).first_byte(), image.strides());
        Grid { first, dtype: image.dtype(), strides: [strides.row, strides.column, strides.lane] }
    };
    for channel in (0..channels).step_by(together) {
        // SAFETY: the grids are those channels of the images, and `to` came as an exclusive view.
        unsafe { copy_grid(target, [height, width, together], grid(from, channel), grid(to, channel)) }
    }
}
