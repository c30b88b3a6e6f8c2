//! Choosing how to copy.

use super::format::{LaneFormat, Side};
use super::nest::{CopyAxis, FROM, Nest, TO};
use super::transfer::Transfer;
use super::transposition::Transposition;
use super::{quads, runs, strided, weave};
use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::tuning::elementwise::{
    CONVERSION_CYCLES, CONVERTED_RUN_CYCLES, FEW_TILES, FEW_TO_COPY, RUN_CYCLES, STRIDED_BLOCK,
};
use crate::base::{DType, Grid, Image, ImageMut};
use crate::elementwise::blocks::{BlockBuffer, block_size, blocks};
use crate::simd::Target;

/// Copies `from` to `to`, rounding to nearest even if that narrows. Panics if their sizes differ, or if
/// their types do and are not both floats.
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
    let grids = |strides: [isize; 2]| {
        let source =
            Grid { first: from.first_byte(), dtype: from.dtype(), strides: [a.row, strides[FROM], 1] };
        (source, Grid { first: to.first_byte(), dtype: to.dtype(), strides: [b.row, strides[TO], 1] })
    };
    // SAFETY: in each of the three, a plane is a row of an image, which lies as the match below has found.
    let in_runs = |strides, rows, len| unsafe {
        let (from, to) = grids(strides);
        copy_grid(target, [height, rows, len], from, to)
    };
    // SAFETY: as above.
    let transposed = |strides, rows, len, formats| unsafe {
        let (from, to) = grids(strides);
        #[cfg(feature = "int8")]
        if from.dtype.is_byte() {
            // A quad of bytes is too short for a kernel of its own, but is most often a word.
            let source = |y| Grid { strides: [from.strides[1], 4, 1], ..from.at([y, 0, 0]) };
            let sink = |y| Grid { strides: [4, to.strides[1], 1], ..to.at([y, 0, 0]) };
            let transfer = |y| Transfer { size: [rows, len, 4], from: source(y), to: sink(y) }.folded();
            return (0..height).for_each(|y| copy_folded(target, &transfer(y), &Nest::EMPTY));
        }
        quads::transpose(target, [height, rows, len], from, to, formats)
    };
    // SAFETY: as above.
    let woven = |side, formats: [LaneFormat; 2]| unsafe {
        let ((from, to), mut lanes, mut outer) = (grids([0; 2]), Nest::EMPTY, Nest::EMPTY);
        lanes.push(CopyAxis { len: 4, strides: [a.lane, b.lane] });
        outer.insert(CopyAxis { len: height, strides: [a.row, b.row] });
        outer.insert(CopyAxis { len: quads, strides: [a.quad, b.quad] });
        let sides = [Side::new(from, formats[FROM]), Side::new(to, formats[TO])];
        weave::copy(target, sides, side, &lanes, width, &outer)
    };
    match (
        arrangements(from),
        arrangements(to.view()),
        LaneFormat::shuffled(target, from.dtype(), to.dtype()),
    ) {
        ([true, ..], [true, ..], _) => in_runs([a.column, b.column], width, channels),
        ([_, true, _], [_, true, _], _) => in_runs([a.lane, b.lane], channels, width),
        ([.., true], [.., true], _) => in_runs([a.quad, b.quad], quads, 4 * width),
        ([true, ..], [.., true], Some(formats)) => transposed([a.column, b.quad], width, quads, formats),
        ([.., true], [true, ..], Some(formats)) => transposed([a.quad, b.column], quads, width, formats),
        ([_, true, _], [.., true], Some(formats)) if width >= formats[FROM].shortest_woven() => {
            woven(TO, formats)
        }
        ([.., true], [_, true, _], Some(formats)) if width >= formats[FROM].shortest_woven() => {
            woven(FROM, formats)
        }
        _ => copy_any(target, from, to),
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
            copy_folded(target, &Transfer { size, from, to }.folded(), &Nest::EMPTY);
        }
    }
}

/// Copies along up to six `axes`, between the elements of two types at `first`. The way is chosen once,
/// and not for each grid.
///
/// # Safety
/// That of `copy_grid`, for the elements that the axes reach.
pub unsafe fn copy_axes(target: Target, axes: &[CopyAxis], first: [(*mut u8, DType); 2]) {
    let mut outer = Nest::EMPTY;
    axes.iter().for_each(|&axis| outer.insert(axis));
    // The finest axis of each side keeps whole cache lines in use, and a long one repays the loops.
    let row = outer.take_least(|_| 0);
    let rows = outer.take_least(|axis| axis.strides[FROM].unsigned_abs().wrapping_sub(1));
    let longest = row.len.max(rows.len).max(outer.first().map_or(1, |axis| axis.len));
    let wants_longer = longest <= FEW_TILES && outer.iter().any(|axis| axis.len > 2 * longest);
    let planes = outer.take_least(|axis| if wants_longer { usize::MAX - axis.len } else { 0 });
    let grid = |side: usize| {
        let (first, dtype) = first[side];
        Grid { first, dtype, strides: [planes, rows, row].map(|axis| axis.strides[side]) }
    };
    let transfer = Transfer { size: [planes.len, rows.len, row.len], from: grid(FROM), to: grid(TO) };
    // SAFETY: the grids at the places of `outer` are the caller's elements.
    unsafe { copy_folded(target, &transfer.folded(), &outer) }
}

/// Takes the way with the fewest cycles for an element.
///
/// # Safety
/// That of [`copy_grid`], for a folded transfer at all the places of `outer`.
#[inline(never)]
unsafe fn copy_folded(target: Target, transfer: &Transfer, outer: &Nest) {
    let &Transfer { size, from, to } = transfer;
    debug_assert!(to.strides.iter().all(|&stride| stride >= 0));
    #[cfg(feature = "int8")]
    if outer.is_empty()
        && let Some(words) = transfer.in_words()
    {
        // SAFETY: the words are the same bytes.
        return unsafe { copy_folded(target, &words, outer) };
    }
    let (tile, in_tiles) = strided::tile(target, transfer);
    let (in_tiles, run_cycles) = match from.dtype == to.dtype {
        true => (in_tiles, RUN_CYCLES),
        false => (in_tiles + CONVERSION_CYCLES, CONVERTED_RUN_CYCLES),
    };
    // SAFETY: each way reaches the grids' elements alone, and has had its strides checked.
    unsafe {
        if from.strides[2] == 1 && to.strides[2] == 1 && run_cycles <= in_tiles * size[2] as f32 {
            outer.for_each(|offsets| {
                let Transfer { from, to, .. } = transfer.at(offsets);
                runs::copy(target, size, from, to);
            });
        } else if let Some(matrices) = Transposition::of(target, transfer, outer)
            && matrices.cycles(target) <= in_tiles
        {
            matrices.copy(target);
        } else if from.dtype == to.dtype {
            strided::copy(target, transfer, outer, tile);
        } else {
            outer.for_each(|offsets| convert_in_blocks(target, &transfer.at(offsets)));
        }
    }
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
