//! Transposing matrices in tiles: read a register from each row, shuffle, and write the columns.
//!
//! - Tables give the places of the rows and the columns, so each may stand for several axes.
//! - Tiles go down a block of rows, which makes the stores sequential in each column. The block is
//!   short enough for the next pass to find the lines of the source that this one has half used.
//! - On most CPUs, stores that miss the cache wait for each other, so each tile fetches the lines of the next.
//! - A tile at an edge overlaps its neighbour, and so stays whole.
//! - Elements of 16 bits travel in pairs, in tiles of twice the side.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use pulp::{Simd, WithSimd};

#[cfg(feature = "int8")]
use super::byte_tiles::{FewBytes, TallBytes, WideBytes};
use super::format::{LaneFormat, Side};
use super::nest::{FROM, Nest, TO};
use super::register_block::RegisterBlock;
use super::transposition::Transposition;
use crate::base::tuning::elementwise::{ALIGNED_FROM_TILES, JOINED_BELOW, TRANSPOSED_BLOCK, WIDE_TILES_FROM};
use crate::base::{CACHE_LINE, MAX_LANES};
use crate::simd::{F32s, Kernel, Target, prefetch};

/// # Safety
/// That of [`Transposition::copy`].
pub(super) unsafe fn copy(target: Target, matrices: &Transposition) {
    /// Declared here, so that nothing else can make one.
    struct Transpose<'a, T>(&'a Transposition, [Lines<'a>; 2], PhantomData<T>);

    impl<T: Tile> WithSimd for Transpose<'_, T> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            assert!(!S::IS_SCALAR, "one lane has nothing to shuffle");
            assert!(T::LANES.is_none_or(|lanes| lanes == S::F32_LANES));
            if const { !S::IS_SCALAR && (T::LANES.is_none() || T::LANES.unwrap() == S::F32_LANES) } {
                let Self(&Transposition { from, to, ref outer, .. }, lines, _) = self;
                outer.for_each(
                    #[inline(always)]
                    // SAFETY: this is one of the matrices that `copy` was given, and `T` suits it.
                    |at| unsafe { copy_matrix::<S, T>(simd, from.at(at[FROM]), to.at(at[TO]), lines) },
                );
            }
        }
    }

    let mut tables = [[MaybeUninit::uninit(); TRANSPOSED_BLOCK]; 2];
    let [rows, columns] = &mut tables;
    let lines = [Lines::new(&matrices.rows, FROM, rows), Lines::new(&matrices.columns, TO, columns)];
    let whole_registers = lines[0].count.min(lines[1].count) / target.lanes();
    match (matrices.from.format, matrices.to.format, whole_registers) {
        (LaneFormat::Bits32, LaneFormat::Bits32, 1..) if WideWords::suit(target, lines[1].count) => {
            Transpose::<WideWords>(matrices, lines, PhantomData).dispatch(target)
        }
        (LaneFormat::Bits32, LaneFormat::Bits32, 1..) => {
            Transpose::<Words>(matrices, lines, PhantomData).dispatch(target)
        }
        (LaneFormat::Bits16, _, 2..) => Transpose::<Pairs>(matrices, lines, PhantomData).dispatch(target),
        #[cfg(feature = "int8")]
        (LaneFormat::Bits8, ..) => {
            let ([rows, columns], register) = (lines.map(|lines| lines.count), 4 * target.lanes());
            if rows.min(columns) < crate::simd::SEGMENT || rows.max(columns) < register {
                Transpose::<FewBytes>(matrices, lines, PhantomData).dispatch(target)
            } else if rows >= register {
                Transpose::<TallBytes>(matrices, lines, PhantomData).dispatch(target)
            } else {
                Transpose::<WideBytes>(matrices, lines, PhantomData).dispatch(target)
            }
        }
        _ => Transpose::<AnyTile>(matrices, lines, PhantomData).dispatch(target),
    }
}

/// Where the rows lie in the source, or the columns in the destination.
#[derive(Clone, Copy)]
struct Lines<'a> {
    count: usize,
    /// The offsets of the lines in a block, which is a whole number of periods.
    offsets: &'a [isize],
    /// The lines in one step of the outermost axis, and the distance between such steps.
    period: usize,
    stride: isize,
}

impl<'a> Lines<'a> {
    #[inline]
    fn new(axes: &Nest, side: usize, table: &'a mut [MaybeUninit<isize>; TRANSPOSED_BLOCK]) -> Self {
        const { assert!(TRANSPOSED_BLOCK >= 2 * JOINED_BELOW && JOINED_BELOW >= 4 * MAX_LANES) };
        let mut lines = Self { count: 1, offsets: &[], period: 1, stride: 0 };
        let mut filled = 0;
        for axis in axes.iter() {
            let (period, stride) = (lines.count, axis.strides[side]);
            assert!(period < JOINED_BELOW);
            lines = Self { count: period * axis.len, period, stride, ..lines };
            filled = if lines.count <= TRANSPOSED_BLOCK {
                lines.count
            } else {
                TRANSPOSED_BLOCK / period * period
            };
            if period == 1 {
                (0..filled).for_each(|line| _ = table[line].write(line as isize * stride));
                continue;
            }
            for line in period..filled {
                // SAFETY: the axes before this one have written a period, and this loop the rest.
                table[line].write(unsafe { table[line - period].assume_init() } + stride);
            }
        }
        // SAFETY: the entries up to `filled` have been written.
        Self { offsets: unsafe { std::slice::from_raw_parts(table.as_ptr().cast(), filled) }, ..lines }
    }

    /// The first line, its offset and the table of the block that reaches on from the line `done`. It
    /// starts earlier if it would be shorter than `side`, and the matrix is not.
    #[inline(always)]
    fn block(&self, done: usize, side: usize) -> (usize, isize, &'a [isize]) {
        if done == 0 {
            return (0, 0, self.offsets);
        }
        let steps = done.min(self.count - side) / self.period;
        let first = steps * self.period;
        (first, steps as isize * self.stride, &self.offsets[..self.offsets.len().min(self.count - first)])
    }
}

/// # Safety
/// The rows are readable from `from` on, the columns are writable from `to` on, and `T` suits them.
#[inline(always)]
unsafe fn copy_matrix<S: Simd, T: Tile>(simd: S, from: Side, to: Side, [rows, columns]: [Lines<'_>; 2]) {
    let [height, width] = T::size::<S>();
    let mut rows_done = 0;
    while rows_done < rows.count {
        let (first_row, from_offset, row_offsets) = rows.block(rows_done, height);
        let mut columns_done = 0;
        while columns_done < columns.count {
            let (first_column, to_offset, column_offsets) = columns.block(columns_done, width);
            let (from, to) =
                (from.at(from_offset + first_column as isize), to.at(to_offset + first_row as isize));
            // SAFETY: the block is part of the matrix, and is at least as large as a tile if that is.
            unsafe { copy_block::<S, T>(simd, from, to, row_offsets, column_offsets) };
            columns_done = first_column + column_offsets.len();
        }
        rows_done = first_row + row_offsets.len();
    }
}

/// # Safety
/// That of [`Tile::copy`], but for any larger number of rows and columns too.
#[inline(always)]
unsafe fn copy_block<S: Simd, T: Tile>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
    let ([side, across], bytes) = (T::size::<S>(), T::bytes(to));
    let (height, width) =
        if T::IS_WHOLE { (side, across) } else { (side.min(rows.len()), across.min(columns.len())) };
    let (last_row, last_column) = (rows.len() - height, columns.len() - width);
    // If all columns start alike in a cache line, the second tile overlaps the first to align its stores.
    let aligns = rows.len() >= ALIGNED_FROM_TILES * side && (columns[1] * bytes) % CACHE_LINE as isize == 0;
    let second_row = if aligns { side - to.first.addr() / bytes as usize % side } else { side };
    let mut column = 0;
    loop {
        let (next_column, mut row) = (last_column.min(column + across), 0);
        loop {
            // After the last tile, the destination most likely goes on where the columns end.
            let (ahead, below) = match row == last_row && column < last_column {
                true => (next_column, side - 1),
                false => (column, row + height + side - 1),
            };
            let (tile_rows, tile_columns) = (&rows[row..][..height], &columns[column..][..width]);
            if const { T::FETCHES } {
                let fetched = to.first.wrapping_offset(below as isize * bytes);
                for &offset in &columns[ahead..][..width] {
                    prefetch(fetched.wrapping_offset(offset * bytes));
                }
            }
            let from = Side { first: from.first.wrapping_offset(column as isize * T::bytes(from)), ..from };
            let to = Side { first: to.first.wrapping_offset(row as isize * bytes), ..to };
            // SAFETY: the tile lies within the block.
            unsafe { T::copy(simd, from, to, tile_rows, tile_columns) };
            if row == last_row {
                break;
            }
            row = last_row.min(if row == 0 { second_row } else { row + side });
        }
        if column == last_column {
            break;
        }
        column = next_column;
    }
}

/// A way to transpose a tile.
pub(super) trait Tile {
    /// The size of an element, unless the formats decide it.
    const BYTES: isize = 4;
    /// Whether it cannot be smaller.
    const IS_WHOLE: bool = true;
    /// Whether the lines of the next tile are fetched.
    const FETCHES: bool = true;
    /// The lanes of its targets, unless it serves all.
    const LANES: Option<usize> = None;

    /// The size of an element, as a constant where it is one.
    #[inline(always)]
    fn bytes(_: Side) -> isize {
        Self::BYTES
    }

    /// The rows and the columns of a whole tile.
    #[inline(always)]
    fn size<S: Simd>() -> [usize; 2] {
        [S::F32_LANES * size_of::<f32>() / Self::BYTES as usize; 2]
    }

    /// # Safety
    /// - The formats and the numbers of rows and columns are those that the type serves.
    /// - At each offset of `rows` from `from`, an element for each column is readable.
    /// - At each offset of `columns` from `to`, an element for each row is writable.
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]);
}

/// Whole tiles of 32-bit elements, as they are.
struct Words;

impl Tile for Words {
    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        let mut tile = [F32s::zero(simd); MAX_LANES];
        // SAFETY: each row and each column is one register long.
        unsafe {
            for i in 0..S::F32_LANES {
                tile[i] = F32s::read(simd, from.first.cast::<f32>().offset(rows[i]));
            }
            F32s::transpose(&mut tile);
            for i in 0..S::F32_LANES {
                tile[i].write(to.first.cast::<f32>().offset(columns[i]));
            }
        }
    }
}

/// Two tiles of [`Words`] side by side, which read whole cache lines. It is for CPUs whose stores overlap.
struct WideWords;

impl WideWords {
    const WIDTH: usize = CACHE_LINE / size_of::<f32>();

    fn suit(target: Target, columns: usize) -> bool {
        Self::LANES == Some(target.lanes())
            && target.caches().overlap_stores
            && (columns >= WIDE_TILES_FROM || columns.is_multiple_of(Self::WIDTH))
    }
}

impl Tile for WideWords {
    const FETCHES: bool = false;
    const LANES: Option<usize> = Some(Self::WIDTH / 2);

    #[inline(always)]
    fn size<S: Simd>() -> [usize; 2] {
        [S::F32_LANES, Self::WIDTH]
    }

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        // The stores of the first half cannot change a copy, so it is read once.
        let mut offsets = [0; Self::WIDTH / 2];
        offsets.copy_from_slice(rows);
        let second = Side { first: from.first.wrapping_add(CACHE_LINE / 2), ..from };
        // SAFETY: these are the halves of the tile.
        unsafe {
            Words::copy(simd, from, to, &offsets, columns);
            Words::copy(simd, second, to, &offsets, &columns[S::F32_LANES..]);
        }
    }
}

/// Whole tiles of 16-bit elements, as they are. Two rows trade halves of their lanes, which leaves one
/// tile of pairs for the even columns and one for the odd.
struct Pairs;

impl Tile for Pairs {
    const BYTES: isize = 2;

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        let (from, to) = (from.first.cast::<u16>(), to.first.cast::<u16>());
        let (mut even, mut odd) = ([F32s::zero(simd); MAX_LANES], [F32s::zero(simd); MAX_LANES]);
        // SAFETY: each row and each column is one register long, and needs no alignment.
        unsafe {
            for i in 0..S::F32_LANES {
                let upper = F32s::read(simd, from.offset(rows[2 * i]).cast::<f32>());
                let lower = F32s::read(simd, from.offset(rows[2 * i + 1]).cast::<f32>());
                [even[i], odd[i]] = upper.transpose_pairs(lower);
            }
            F32s::transpose(&mut even);
            for i in 0..S::F32_LANES {
                even[i].write(to.offset(columns[2 * i]).cast::<f32>());
            }
            F32s::transpose(&mut odd);
            for i in 0..S::F32_LANES {
                odd[i].write(to.offset(columns[2 * i + 1]).cast::<f32>());
            }
        }
    }
}

/// Tiles of any formats that may be cut off, but are not empty.
struct AnyTile;

impl Tile for AnyTile {
    const IS_WHOLE: bool = false;

    #[inline(always)]
    fn bytes(side: Side) -> isize {
        side.format.bytes()
    }

    #[inline(always)]
    unsafe fn copy<S: Simd>(simd: S, from: Side, to: Side, rows: &[isize], columns: &[isize]) {
        // SAFETY: the blocks are the rows and the columns, and neither has more than there are lanes.
        unsafe {
            let mut tile = RegisterBlock::down(from, rows, columns.len()).read(simd, S::F32_LANES);
            F32s::transpose(&mut tile);
            RegisterBlock::down(to, columns, rows.len()).write(tile, S::F32_LANES);
        }
    }
}
