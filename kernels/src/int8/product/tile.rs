//! The register tile: a few rows by a few vectors of a [`Product`].
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::strips::{has_float_finish, is_tall};
use super::{Fixed, Form, Product, Run, WORD};
use crate::base::MAX_LANES;
use crate::gemm::{Lookahead, Row, STEPS_PER_FETCH};
use crate::int8::epilogue::{Columns, Finish, ScaledRows};
use crate::simd::{Bytes, Capable, F32s, I32s, opaque, prefetch_far, unrolled};

/// The steps that one turn of the inner loop takes: the words in a vector of a target that multiplies by lane.
pub(super) const TURN: usize = 4;

/// Some `rows` of a product that meets the conditions of [`Product::compute`], and their `sums`.
pub(super) struct Tiles<'a, F: Fixed, const PAIRED: bool, const HEIGHT: usize, const VECTORS: usize> {
    pub product: &'a Product<'a>,
    pub rows: &'a [Row],
    pub sums: *mut i32,
    pub ahead: &'a mut Lookahead,
    pub form: PhantomData<F>,
}

impl<F: Fixed, const PAIRED: bool, const HEIGHT: usize, const VECTORS: usize> WithSimd
    for Tiles<'_, F, PAIRED, HEIGHT, VECTORS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Product { input, feed, runs, panel, start, finish, floats, fetched, .. } = *self.product;
        let (mut sums, mut ahead) = (self.sums, *self.ahead);
        let pitch = Tile::<S, F, PAIRED, HEIGHT, VECTORS>::RESULTS * S::F32_LANES;
        for rows in self.rows.chunks_exact(HEIGHT) {
            let mut inputs = [input; HEIGHT];
            for i in 0..HEIGHT {
                inputs[i] = input.wrapping_offset(rows[i][0]);
            }
            if let (true, Some(feed)) = (F::HAS_BYTES, feed) {
                feed.pass(simd, inputs[HEIGHT - 1], HEIGHT);
            }
            // SAFETY: these are the reads and writes of the product's formula.
            unsafe {
                let mut tile = match start {
                    _ if PAIRED => Tile([[I32s::zero(simd); VECTORS]; HEIGHT], PhantomData),
                    Some(start) => Tile::<S, F, PAIRED, HEIGHT, VECTORS>::read(simd, start, 0),
                    None => Tile::read(simd, sums, pitch),
                };
                for (index, run) in runs.iter().enumerate() {
                    if const { has_float_finish::<S>(F::FORM, VECTORS) && is_tall::<S>(PAIRED, [HEIGHT, VECTORS]) }
                        && let (Some(output), Some(row)) = (fetched, rows.get(index))
                    {
                        for column in (0..VECTORS * S::F32_LANES).step_by(MAX_LANES) {
                            prefetch_far(output.wrapping_offset(row[1]).wrapping_add(column));
                        }
                    }
                    tile.add_run(&inputs, run, panel, &mut ahead);
                }
                if const { PAIRED } {
                    tile.join_pairs(start.map_or((sums.cast_const(), pitch), |start| (start, 0)));
                }
                if const { !is_tall::<S>(PAIRED, [HEIGHT, VECTORS]) } {
                    tile.write(sums);
                } else if let Some(finish) = finish {
                    tile.finish(finish, rows);
                } else if const { has_float_finish::<S>(F::FORM, VECTORS) }
                    && let Some(floats) = floats
                {
                    tile.finish_floats(floats, rows);
                } else {
                    tile.write(sums);
                }
                sums = sums.wrapping_add(HEIGHT * pitch);
            }
        }
        *self.ahead = ahead;
    }
}

/// Sums in registers. Each unsafe method is given pointers to what the product's formula reads or writes for them.
struct Tile<S: Simd, F: Fixed, const PAIRED: bool, const HEIGHT: usize, const VECTORS: usize>(
    [[I32s<S>; VECTORS]; HEIGHT],
    PhantomData<F>,
);

impl<S: Simd, F: Fixed, const PAIRED: bool, const HEIGHT: usize, const VECTORS: usize>
    Tile<S, F, PAIRED, HEIGHT, VECTORS>
{
    /// The vectors of a finished row.
    const RESULTS: usize = if PAIRED { VECTORS.div_ceil(2) } else { VECTORS };
    /// The bytes of a vector of weights, and of a panel's row.
    const WEIGHTS: usize = S::F32_LANES * F::FORM.per_step();
    const PANEL_ROW: usize = Self::RESULTS * Self::WEIGHTS;
    /// The steps that are taken at once.
    const STRIDE: usize = if PAIRED { 2 } else { 1 };
    /// Whether the tile fetches ahead. Those of narrow layers have no load slot to spare.
    const FETCHES: bool = Self::RESULTS > if S::CAPABILITIES.line_wide { 2 } else { 1 };
    /// Whether the steps are taken in turns. Only tall tiles repay the code. Without dot products, the compiler
    /// would reorder the sums of a turn, and spill them.
    const IN_TURNS: bool = S::CAPABILITIES.lane_operands
        || matches!(F::FORM, Form::Bytes) && is_tall::<S>(PAIRED, [HEIGHT, VECTORS]);

    #[inline(always)]
    unsafe fn read(simd: S, from: *const i32, stride: usize) -> Self {
        let mut sums = [[I32s::zero(simd); VECTORS]; HEIGHT];
        for i in 0..HEIGHT {
            for j in 0..VECTORS {
                // SAFETY: a row holds whole vectors.
                sums[i][j] = unsafe { I32s::read(simd, from.add(i * stride + j * S::F32_LANES)) };
            }
        }
        Self(sums, PhantomData)
    }

    /// Adds the two lanes of each column to its `start`, whose rows are `stride` apart. The results come first in a row.
    #[inline(always)]
    unsafe fn join_pairs(&mut self, (start, stride): (*const i32, usize)) {
        for i in 0..HEIGHT {
            for j in 0..Self::RESULTS {
                let joined = self.0[i][2 * j].add_neighbours(self.0[i][(2 * j + 1).min(VECTORS - 1)]);
                // SAFETY: a row holds whole vectors.
                self.0[i][j] =
                    joined + unsafe { I32s::read(joined.simd(), start.add(i * stride + j * S::F32_LANES)) };
            }
        }
    }

    #[inline(always)]
    unsafe fn write(&self, to: *mut i32) {
        for i in 0..HEIGHT {
            for j in 0..Self::RESULTS {
                // SAFETY: a row holds whole vectors.
                unsafe { self.0[i][j].write(to.add((i * Self::RESULTS + j) * S::F32_LANES)) };
            }
        }
    }

    #[inline(always)]
    unsafe fn finish_floats(&self, floats: &ScaledRows<'_>, rows: &[Row]) {
        unrolled!(ROW < 8, {
            if let Some(sums) = self.0.get(ROW) {
                // SAFETY: the output has the columns at each row.
                unsafe { floats.write(sums, &rows[ROW], 0) };
            }
        });
    }

    /// Writes the bytes of `rows`.
    #[inline(always)]
    unsafe fn finish(&self, finish: &Finish, rows: &[Row]) {
        // SAFETY: these are the same conditions.
        unsafe {
            match const { Self::RESULTS } {
                1 => self.finish_vectors::<1>(finish, rows),
                2 => self.finish_vectors::<2>(finish, rows),
                3 => self.finish_vectors::<3>(finish, rows),
                _ => self.finish_vectors::<4>(finish, rows),
            }
        }
    }

    #[inline(always)]
    unsafe fn finish_vectors<const RESULTS: usize>(&self, finish: &Finish, rows: &[Row]) {
        // These are read for each tile, since no register is free to hold them during its steps.
        let (simd, columns) = (self.0[0][0].simd(), finish.columns);
        let mut multipliers = [F32s::zero(simd); RESULTS];
        for j in 0..RESULTS {
            multipliers[j] = F32s::load(simd, &finish.multipliers[j * S::F32_LANES..]);
        }
        // SAFETY: these are the same conditions.
        unsafe {
            if columns.is_plain {
                self.write_bytes::<RESULTS, true>(multipliers, &columns, rows);
            } else {
                self.write_bytes::<RESULTS, false>(multipliers, &columns, rows);
            }
        }
    }

    #[inline(always)]
    unsafe fn write_bytes<const RESULTS: usize, const PLAIN: bool>(
        &self,
        multipliers: [F32s<S>; RESULTS],
        columns: &Columns,
        rows: &[Row],
    ) {
        unrolled!(TOP < 8, {
            if const { RESULTS == Self::RESULTS && TOP < HEIGHT && TOP.is_multiple_of(4 / RESULTS) } {
                let together = const { 4 / RESULTS }.min(HEIGHT - TOP);
                let (mut values, mut offsets) = ([F32s::zero(multipliers[0].simd); 4], [0; 4]);
                for i in 0..together {
                    offsets[i] = rows[TOP + i][1];
                    for j in 0..RESULTS {
                        values[i * RESULTS + j] = self.0[TOP + i][j].to_f32() * multipliers[j];
                    }
                }
                // SAFETY: the output and the residual have the columns at each row.
                unsafe { columns.write::<S, RESULTS, PLAIN>(values, &offsets[..together]) };
            }
        });
    }

    #[inline(always)]
    unsafe fn read_weights(simd: S, row: *const i8) -> [I32s<S>; VECTORS] {
        let mut weights = [I32s::zero(simd); VECTORS];
        for j in 0..VECTORS {
            // SAFETY: a row holds whole vectors.
            weights[j] = unsafe { F::read_weights(simd, row.add(j * Self::WEIGHTS)) };
        }
        weights
    }

    #[inline(always)]
    unsafe fn add_run(
        &mut self,
        inputs: &[*const u8; HEIGHT],
        run: &Run,
        panel: *const i8,
        ahead: &mut Lookahead,
    ) {
        let after = |offset: isize, steps: usize| offset.wrapping_add((steps * WORD) as isize);
        let (mut offset, end) = (run.offset, after(run.offset, run.steps));
        // SAFETY: these are the reads of the run's steps.
        unsafe {
            let mut row = panel.add(run.first * Self::PANEL_ROW);
            if const { Self::IN_TURNS } {
                let end = after(offset, run.steps / TURN * TURN);
                while offset != end {
                    for _ in 0..if Self::FETCHES { TURN / STEPS_PER_FETCH } else { 0 } {
                        ahead.step();
                    }
                    self.add_turn(inputs, offset, row);
                    (offset, row) = (opaque(after(offset, TURN)), row.add(TURN * Self::PANEL_ROW));
                }
            }
            while offset != end {
                if Self::FETCHES {
                    ahead.step();
                }
                self.add_step(inputs, offset, row);
                (offset, row) =
                    (opaque(after(offset, Self::STRIDE)), row.add(Self::STRIDE * Self::PANEL_ROW));
            }
        }
    }

    #[inline(always)]
    unsafe fn add_turn(&mut self, inputs: &[*const u8; HEIGHT], offset: isize, rows: *const i8) {
        let simd = self.0[0][0].simd();
        // SAFETY: these are the reads of the turn's steps.
        unsafe {
            if const { S::CAPABILITIES.lane_operands } {
                let mut words = [I32s::zero(simd); HEIGHT];
                for i in 0..HEIGHT {
                    words[i] = I32s::read(simd, inputs[i].wrapping_offset(offset).cast());
                }
                self.add_step_by_lane::<0>(&words, rows);
                self.add_step_by_lane::<1>(&words, rows);
                self.add_step_by_lane::<2>(&words, rows);
                self.add_step_by_lane::<3>(&words, rows);
            } else {
                unrolled!(STEP < 8, {
                    if const { STEP < TURN && STEP.is_multiple_of(Self::STRIDE) } {
                        self.add_step(
                            inputs,
                            offset.wrapping_add((STEP * WORD) as isize),
                            rows.add(STEP * Self::PANEL_ROW),
                        );
                    }
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn add_step(&mut self, inputs: &[*const u8; HEIGHT], offset: isize, row: *const i8) {
        let simd = self.0[0][0].simd();
        // SAFETY: these are the reads of one step, or of a pair of them, and the form proves the extension.
        unsafe {
            if const { S::CAPABILITIES.lane_operands && !F::HAS_BYTES } {
                let mut words = [I32s::zero(simd); HEIGHT];
                for i in 0..HEIGHT {
                    let from = inputs[i].wrapping_offset(offset).cast::<i32>();
                    words[i] = I32s::splat(simd, from.read_unaligned()).pinned();
                }
                return self.add_step_by_lane::<0>(&words, row);
            }
            let weights = Self::read_weights(simd, row);
            for i in 0..HEIGHT {
                let from = inputs[i].wrapping_offset(offset).cast::<i32>();
                let words = if const { PAIRED } {
                    I32s::read_pair(simd, from)
                } else {
                    I32s::splat(simd, from.read_unaligned())
                };
                for j in 0..VECTORS {
                    self.0[i][j] = F::add_products(self.0[i][j], words, weights[j]);
                }
            }
        }
    }

    /// One of the four steps whose inputs are `words`, and whose weights start at `rows`.
    #[inline(always)]
    unsafe fn add_step_by_lane<const STEP: usize>(&mut self, words: &[I32s<S>; HEIGHT], rows: *const i8) {
        // SAFETY: these are the step's weights, and the form proves the extension.
        unsafe {
            let weights = Self::read_weights(words[0].simd(), rows.add(STEP * Self::PANEL_ROW));
            for j in 0..VECTORS {
                let weights = if const { F::HAS_BYTES } { weights[j] } else { weights[j].split_pairs() };
                for i in 0..HEIGHT {
                    let sum = self.0[i][j];
                    self.0[i][j] = if const { F::HAS_BYTES } {
                        sum.add_byte_products_by_lane::<STEP>(
                            Bytes::from_words(words[i]),
                            Bytes::from_words(weights),
                        )
                    } else {
                        sum.add_pair_products_by_lane::<STEP>(words[i], weights)
                    };
                }
            }
        }
    }
}
