//! Cutting a call into tiles of tokens, and bringing their angles and heads within the kernel's reach.

use std::ops::Range;
use std::ptr::null;

use super::rotate::{Pairing, Rotation, rotate};
use crate::base::tuning::norm::{ROTARY_STAGED, ROTARY_TOKENS};
use crate::base::{DType, Grid, Scratch};
use crate::elementwise::copy_grid;
use crate::simd::Target;

/// A tensor of `[batch, heads, tokens, width]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heads {
    /// The first item of the batch.
    pub grid: Grid,
    /// The distance in elements to the next.
    pub batch_stride: isize,
}

impl Heads {
    fn at(self, item: usize, token: usize) -> Grid {
        let offset = item as isize * self.batch_stride * self.grid.dtype.size() as isize;
        Grid { first: self.grid.first.wrapping_offset(offset), ..self.grid }.at([0, token, 0])
    }
}

/// For each `[batch, tokens]`, a row of the tables.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Positions {
    pub first: *const i64,
    pub strides: [isize; 2],
}

/// One rotary embedding of a tensor that is not empty.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct RotaryPlan {
    pub pairing: Pairing,
    /// The batch, the heads, the tokens and the width.
    pub size: [usize; 4],
    /// The pairs that turn. The rest of a head is copied.
    pub pairs: usize,
    pub input: Heads,
    pub output: Heads,
    /// The cosines and the sines, as `[batch, rows, pairs]`.
    pub tables: [Grid; 2],
    /// Without them, a token's row is its index.
    pub positions: Option<Positions>,
}

// SAFETY: a plan holds addresses, which only its unsafe method follows.
unsafe impl Sync for RotaryPlan {}

impl RotaryPlan {
    /// The tokens in a tile.
    fn tile(&self) -> usize {
        (ROTARY_STAGED / (2 * self.pairs).max(1)).clamp(1, ROTARY_TOKENS).min(self.size[2])
    }

    /// The number of tiles, which are independent.
    pub fn tiles(&self) -> usize {
        self.size[0] * self.size[2].div_ceil(self.tile())
    }

    /// The heads that pass through scratch together, or 0 if none needs to.
    fn staged_heads(&self) -> usize {
        match self.input.grid.strides[2] == 1 && self.output.grid.strides[2] == 1 {
            true => 0,
            false => (ROTARY_STAGED / (2 * self.pairs * self.tile()).max(1)).clamp(1, self.size[1]),
        }
    }

    /// The `f32`s for the cosines, the sines and the heads.
    fn buffer_lens(&self) -> [usize; 3] {
        let angles = self.tile() * self.pairs;
        let [cos, sin] = self
            .tables
            .map(|table| if table.dtype == DType::F32 && table.strides[2] == 1 { 0 } else { angles });
        [cos, sin, 2 * angles * self.staged_heads()]
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        self.buffer_lens().into_iter().map(Scratch::bytes_for::<f32>).fold(0, usize::saturating_add)
    }

    /// Computes some of the [tiles](Self::tiles). Panics if there are not so many, or a head lacks the pairs.
    ///
    /// # Safety
    /// - The output is writable and meets no element twice, and nothing else touches those tiles of it.
    /// - The other operands are readable, and each position is a row of both tables.
    /// - The output shares memory only with an input that is equal to it.
    pub unsafe fn run(&self, target: Target, tiles: Range<usize>, mut scratch: Scratch<'_>) {
        let ([_, heads, tokens, width], tile, turned) = (self.size, self.tile(), 2 * self.pairs);
        assert!(tiles.end <= self.tiles() && turned <= width);
        let [cosines, sines, staged] = self.buffer_lens().map(|len| scratch.take::<f32>(len));
        let (mut rows, mut cos, mut sin) =
            ([0; ROTARY_TOKENS], [null(); ROTARY_TOKENS], [null(); ROTARY_TOKENS]);
        let per_item = tokens.div_ceil(tile);
        for index in tiles {
            let (item, token) = (index / per_item, index % per_item * tile);
            let (input, output, count) =
                (self.input.at(item, token), self.output.at(item, token), tile.min(tokens - token));
            // SAFETY: each step reaches these tokens of this item alone, and buffers that hold a tile.
            unsafe {
                if turned > 0 {
                    for (at, row) in rows[..count].iter_mut().enumerate() {
                        *row = self.row_of(item, token + at);
                    }
                    self.find_angles(
                        target,
                        self.tables[0].at([item, 0, 0]),
                        &rows[..count],
                        cosines,
                        &mut cos,
                    );
                    self.find_angles(
                        target,
                        self.tables[1].at([item, 0, 0]),
                        &rows[..count],
                        sines,
                        &mut sin,
                    );
                    self.turn(target, [&cos[..count], &sin[..count]], input, output, staged);
                }
                if turned < width && input.first != output.first {
                    let rest = [heads, count, width - turned];
                    copy_grid(target, rest, input.at([0, 0, turned]), output.at([0, 0, turned]));
                }
            }
        }
    }

    /// The row of the tables for a token.
    ///
    /// # Safety
    /// There is such a token, and its position is readable.
    #[inline]
    unsafe fn row_of(&self, item: usize, token: usize) -> usize {
        let Some(Positions { first, strides }) = self.positions else { return token };
        // SAFETY: this is the token's position.
        unsafe { first.offset(item as isize * strides[0] + token as isize * strides[1]).read() as usize }
    }

    /// Sets `angles` to where some `rows` of a table lie. If there is a buffer, they are copied into it.
    ///
    /// # Safety
    /// Those rows are readable.
    unsafe fn find_angles(
        &self,
        target: Target,
        table: Grid,
        rows: &[usize],
        buffer: &mut [f32],
        angles: &mut [*const f32],
    ) {
        if buffer.is_empty() {
            for (token, &row) in rows.iter().enumerate() {
                angles[token] = table.first.cast::<f32>().wrapping_offset(row as isize * table.strides[1]);
            }
            return;
        }
        let (copies, mut start) = (buffer[..rows.len() * self.pairs].as_mut_ptr(), 0);
        for (token, &row) in rows.iter().enumerate() {
            angles[token] = copies.wrapping_add(token * self.pairs);
            // Consecutive rows are copied together.
            if rows.get(token + 1) != Some(&(row + 1)) {
                let size = [1, token + 1 - start, self.pairs];
                let to = Grid::dense(angles[start].cast_mut().cast(), DType::F32, size);
                // SAFETY: these are the rows of the tokens from `start` to `token`, and their part of the buffer.
                unsafe { copy_grid(target, size, table.at([0, rows[start], 0]), to) };
                start = token + 1;
            }
        }
    }

    /// Rotates every head of a tile, through `buffer` if there is one.
    ///
    /// # Safety
    /// The grids are a tile of the operands, with a token for each of `angles`, which are readable.
    unsafe fn turn(
        &self,
        target: Target,
        angles: [&[*const f32]; 2],
        input: Grid,
        output: Grid,
        buffer: &mut [f32],
    ) {
        let Self { pairing, pairs, size: [_, heads, ..], .. } = *self;
        if buffer.is_empty() {
            // SAFETY: without a buffer, the elements of a head are adjacent.
            return unsafe { rotate(target, Rotation { pairing, pairs, heads, angles, input, output }) };
        }
        let together = self.staged_heads();
        for head in (0..heads).step_by(together) {
            let size @ [heads, ..] = [together.min(heads - head), angles[0].len(), 2 * pairs];
            let staged = Grid::dense(buffer[..size.iter().product()].as_mut_ptr().cast(), DType::F32, size);
            // SAFETY: these are heads of the tile, and the buffer has been cut to their size.
            unsafe {
                copy_grid(target, size, input.at([head, 0, 0]), staged);
                rotate(target, Rotation { pairing, pairs, heads, angles, input: staged, output: staged });
                copy_grid(target, size, staged, output.at([head, 0, 0]));
            }
        }
    }
}
