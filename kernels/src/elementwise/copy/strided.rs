//! Copying within one type at any strides, a tile at a time, and filling.
//!
//! With cheap masks a tile is as many elements as lie within a register or two on both sides: sixteen
//! at a stride of 2 or -1, or five pixels of three channels. Elsewhere it is one element.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::nest::{FROM, Nest, TO};
use super::transfer::{Transfer, descending};
use crate::base::tuning::elementwise::{ELEMENT_CYCLES, FEW_TILES, TILE_CYCLES, TILES_AHEAD, TILES_PER_PASS};
use crate::base::{Grid, ImageMut};
use crate::simd::{Capable, Kernel, LaneMove, Target, prefetch};

/// Sets every element of `image` to zero.
pub fn clear_image(mut image: ImageMut<'_>) {
    image.for_each_rows(|mut rows| {
        let (grid, bytes) = (rows.grid(), rows.row_len() * rows.dtype().size());
        if rows.row_len() < 4 && grid.dtype.size() <= size_of::<u32>() {
            // These are spare lanes, too few for a call each.
            let mut zero = 0u32;
            let from = Grid { first: (&raw mut zero).cast(), dtype: grid.dtype, strides: [0; 3] };
            let transfer = Transfer { size: [1, rows.count(), rows.row_len()], from, to: grid }.folded();
            // SAFETY: the zero is as large as an element, and the rows are borrowed exclusively.
            return unsafe { copy_elements(&transfer, &Nest::EMPTY) };
        }
        for row in 0..rows.count() {
            // SAFETY: this is one of the rows, which are borrowed exclusively.
            unsafe { grid.at([0, row, 0]).first.write_bytes(0, bytes) }
        }
    });
}

/// The size of the tile that one step moves, for a folded transfer, and the cycles for an element.
#[inline]
pub(super) fn tile(target: Target, transfer: &Transfer) -> ([usize; 3], f32) {
    let (mut tile, bytes) = ([1; 3], transfer.to.dtype.size());
    if !target.capabilities().cheap_masks || !matches!(bytes, 2 | 4) {
        return (tile, ELEMENT_CYCLES);
    }
    let [mut from_room, mut to_room] = LaneMove::<u32>::windows(bytes).map(|len| len - 1);
    let fitting = |room: usize, stride: usize| room.checked_div(stride).unwrap_or(usize::MAX);
    for axis in descending(transfer.distances()).into_iter().rev() {
        let [from, to] = [transfer.from, transfer.to].map(|grid| grid.strides[axis].unsigned_abs());
        let further = (transfer.size[axis] - 1).min(fitting(from_room, from)).min(fitting(to_room, to));
        (from_room, to_room) = (from_room - further * from, to_room - further * to);
        tile[axis] += further;
    }
    let cycles = TILE_CYCLES / tile.iter().product::<usize>() as f32;
    if cycles < ELEMENT_CYCLES { (tile, cycles) } else { ([1; 3], ELEMENT_CYCLES) }
}

/// # Safety
/// That of [`copy_grid`](super::copy_grid), for a folded transfer within one type at each place of `outer`,
/// and its [`tile`].
pub(super) unsafe fn copy(target: Target, transfer: &Transfer, outer: &Nest, tile: [usize; 3]) {
    debug_assert!(transfer.from.dtype == transfer.to.dtype);
    // SAFETY: each arm moves integers of the elements' size.
    unsafe {
        match transfer.to.dtype.size() {
            _ if tile == [1; 3] => copy_elements(transfer, outer),
            2 => copy_tiles::<u16>(target, transfer, outer, tile),
            4 => copy_tiles::<u32>(target, transfer, outer, tile),
            bytes => unreachable!("no tile of {tile:?} has elements of {bytes} bytes"),
        }
    }
}

/// # Safety
/// That of [`copy`], for a tile of one element.
#[inline]
unsafe fn copy_elements(transfer: &Transfer, outer: &Nest) {
    // SAFETY: each arm moves integers of the elements' size.
    unsafe {
        match transfer.to.dtype.size() {
            1 => copy_singly::<u8>(transfer, outer),
            2 => copy_singly::<u16>(transfer, outer),
            4 => copy_singly::<u32>(transfer, outer),
            bytes => unreachable!("no copy has elements of {bytes} bytes"),
        }
    }
}

/// # Safety
/// That of [`copy`], for elements that have the size of `Bits`.
#[inline(never)]
unsafe fn copy_singly<Bits: Copy>(transfer: &Transfer, outer: &Nest) {
    debug_assert!(transfer.to.dtype.size() == size_of::<Bits>());
    for_each_run::<Bits>(transfer, outer, [1; 3], |from, to, [from_step, to_step], count| {
        // SAFETY: every offset is that of an element of the run.
        unsafe {
            if [from_step, to_step] == [0, 1] {
                let value = from.read();
                return (0..count).for_each(|at| to.add(at).write(value));
            }
            (0..count as isize)
                .for_each(|at| to.offset(at * to_step).write(from.offset(at * from_step).read()));
        }
    });
}

/// # Safety
/// That of [`copy`], for elements that have the size of `Bits`, and a tile of more than one.
#[inline(always)]
unsafe fn copy_tiles<Bits: Copy + From<u8>>(
    target: Target,
    transfer: &Transfer,
    outer: &Nest,
    tile: [usize; 3],
) {
    debug_assert!(transfer.to.dtype.size() == size_of::<Bits>() && target.capabilities().cheap_masks);

    /// Declared here, so that nothing else can make one.
    struct CopyTiles<'a, Bits>(&'a Transfer, &'a Nest, [usize; 3], PhantomData<Bits>);

    impl<Bits: Copy + From<u8>> WithSimd for CopyTiles<'_, Bits> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            if const { S::CAPABILITIES.cheap_masks } {
                let Self(transfer, outer, tile, _) = self;
                let (lowest, lanes) = lane_move::<Bits>(transfer, tile);
                for_each_run::<Bits>(
                    transfer,
                    outer,
                    tile,
                    #[inline(always)]
                    |from, to, [from_step, to_step], count| {
                        for at in 0..count as isize {
                            prefetch(to.wrapping_offset(to_step.wrapping_mul(at + TILES_AHEAD)));
                            // SAFETY: the move reaches one tile of the grids that `copy_tiles` was given.
                            unsafe {
                                lanes.apply(
                                    simd,
                                    from.offset(lowest + at * from_step),
                                    to.offset(at * to_step),
                                )
                            }
                        }
                    },
                );
            }
        }
    }
    CopyTiles::<Bits>(transfer, outer, tile, PhantomData).dispatch(target);
}

/// The offset of the lowest element that a tile reads, and the move whose source starts there.
#[inline(always)]
fn lane_move<Bits: Copy + From<u8>>(transfer: &Transfer, tile: [usize; 3]) -> (isize, LaneMove<Bits>) {
    let ([planes, rows, len], from, to) =
        (tile.map(|len| len as isize), transfer.from.strides, transfer.to.strides);
    let lowest = (planes - 1) * from[0].min(0) + (rows - 1) * from[1].min(0) + (len - 1) * from[2].min(0);
    let mut lanes = LaneMove::new();
    for plane in 0..planes {
        for row in 0..rows {
            for at in 0..len {
                let offset = |strides: [isize; 3]| plane * strides[0] + row * strides[1] + at * strides[2];
                lanes.add((offset(from) - lowest) as usize, offset(to) as usize);
            }
        }
    }
    (lowest, lanes)
}

/// Covers a transfer at each place of `outer` with runs of tiles, and gives `run` the first elements, the distances between
/// tiles, and their number. A last tile overlaps the one before it, and so stays whole.
///
/// Runs follow the finest axis that has more than a few tiles. If they pass over a finer one, they are
/// cut short, so that the next pass finds their cache lines.
#[inline(always)]
fn for_each_run<Bits>(
    transfer: &Transfer,
    outer: &Nest,
    tile: [usize; 3],
    run: impl Fn(*const Bits, *mut Bits, [isize; 2], usize),
) {
    let (size, order) = (transfer.size, descending(transfer.distances()));
    let is_long = |axis: usize| size[axis] > FEW_TILES * tile[axis];
    let is_longer = |a: usize, b: usize| size[a] * tile[b] > size[b] * tile[a];
    let [coarse, middle, fine] = order;
    let order = match () {
        _ if is_long(fine) || !is_longer(middle, fine) && !is_longer(coarse, fine) => order,
        _ if is_long(middle) || !is_longer(coarse, middle) => [coarse, fine, middle],
        _ => [middle, fine, coarse],
    };
    let Transfer { size: [planes, rows, len], from, to } = transfer.reordered(order);
    let [tile_planes, tile_rows, tile_len] = [tile[order[0]], tile[order[1]], tile[order[2]]];
    let longest =
        if order[2] == fine || planes * rows == tile_planes * tile_rows { len } else { TILES_PER_PASS };
    let steps = [from.strides[2], to.strides[2]].map(|stride| stride.wrapping_mul(tile_len as isize));
    let whole_tiles = len / tile_len;
    outer.for_each(
        #[inline(always)]
        |offsets| {
            let source = from.first.cast::<Bits>().wrapping_offset(offsets[FROM]);
            let sink = to.first.cast::<Bits>().wrapping_offset(offsets[TO]);
            let mut done = 0;
            while done * tile_len < len {
                let (at, count) =
                    ((done * tile_len).min(len - tile_len), (whole_tiles - done).clamp(1, longest));
                let mut plane = 0;
                while plane < planes {
                    let mut row = 0;
                    while row < rows {
                        let place = [plane.min(planes - tile_planes), row.min(rows - tile_rows), at];
                        let offset = |strides: [isize; 3]| {
                            (0..3).map(|axis| place[axis] as isize * strides[axis]).sum()
                        };
                        run(
                            source.wrapping_offset(offset(from.strides)),
                            sink.wrapping_offset(offset(to.strides)),
                            steps,
                            count,
                        );
                        row += tile_rows;
                    }
                    plane += tile_planes;
                }
                done += count;
            }
        },
    );
}
