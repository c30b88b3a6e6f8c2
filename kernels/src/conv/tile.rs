//! The register tile: a few rows by a few vectors of a matrix product.
//!
//! ```text
//! for row in rows, column in 0..width:
//!     sum = bias[column]
//!     for step in runs: sum += input[row.input + offsets[step]] * panel[step][column]
//!     output[row.output + column] = clamp(sum + addend[row.output + column])
//! ```
//!
//! Two tables stand in for the left matrix, so any window over any layout is read where it lies,
//! and padding is simply a gap between runs.
//!
//! A *paired* product takes two adjacent inputs a step, and gives each column two lanes that are
//! added at the end. That fills the vectors when there are 8, 24 or 40 columns, and halves the loads
//! when there are 16.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::Sink;
use crate::Scratch;
use crate::simd::{F32s, Kernel, MAX_LANES, prefetch_far};

/// The most vectors in a panel's row.
pub(super) const MAX_VECTORS: usize = 4;
/// A number of rows that every tile's height divides.
pub(super) const ROW_GRAIN: usize = 24;
/// The adjacent inputs that one turn of the inner loop takes, where it can.
pub(super) const BURST: usize = 4;
/// The bias of a product that has none.
pub(super) static NO_BIAS: [f32; MAX_VECTORS * MAX_LANES] = [0.0; _];

/// The offsets of a row's first input and first output.
pub(super) type Row = [isize; 2];
/// The first of some consecutive steps, and the one after the last.
pub(super) type Run = [usize; 2];

/// Memory to fetch into the second-level cache, a little at a time. A tile takes two
/// steps of it in each burst.
#[derive(Clone, Copy)]
pub(super) struct Lookahead {
    next: *const u8,
    bytes_per_step: usize,
}

impl Lookahead {
    /// Covers `len` elements from `first` in the course of `steps`, at no more than a line a step.
    #[inline(always)]
    pub fn new(first: *const f32, len: usize, steps: usize) -> Self {
        Self { next: first.cast(), bytes_per_step: (4 * len).div_ceil(steps.max(1)).min(crate::CACHE_LINE) }
    }

    /// The same pace, from another address.
    #[inline(always)]
    pub fn starting_at(self, first: *const f32) -> Self {
        Self { next: first.cast(), ..self }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        prefetch_far(self.next);
        self.next = self.next.wrapping_add(self.bytes_per_step);
    }
}

/// What a series of products carries from one to the next.
pub(super) struct TileState<'a> {
    pub ahead: Lookahead,
    spilled: &'a mut Spilled,
}

impl<'a> TileState<'a> {
    pub const SCRATCH_BYTES: usize = Scratch::bytes_for::<f32>(size_of::<Spilled>() / 4);

    #[inline(always)]
    pub fn new(scratch: &mut Scratch<'a>) -> Self {
        let spilled = scratch.take::<f32>(size_of::<Spilled>() / 4).as_chunks_mut().0;
        let ahead = Lookahead::new(NO_BIAS.as_ptr(), 0, 1);
        Self { ahead, spilled: spilled.try_into().expect("the length is that of the type") }
    }
}

/// The operands of the module's formula.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub rows: &'a [Row],
    pub input: *const f32,
    pub offsets: &'a [isize],
    pub runs: &'a [Run],
    /// Whether each run's inputs, from its start on, come in groups of `BURST` adjacent ones.
    pub bursts: bool,
    /// A row of whole vectors for each step.
    pub panel: *const f32,
    /// Like a row of the panel.
    pub bias: *const f32,
    /// The number of columns, which take at most `MAX_VECTORS`.
    pub width: usize,
    pub paired: bool,
    pub sink: Sink,
    /// The distance in the output from a column to the one four further on.
    pub quad_stride: isize,
}

/// The width of the most efficient tile.
pub(super) const fn best_vectors(lanes: usize) -> usize {
    if lanes == 8 { 2 } else { MAX_VECTORS }
}

/// The height of the tallest tile of `vectors` that stays in registers, or 0 if there is none.
pub(super) const fn tallest(lanes: usize, vectors: usize) -> usize {
    match (lanes, vectors) {
        (1, _) | (8, 3) => 4,
        (8, 4) => 0,
        (8, 2) | (_, 4) => 6,
        _ => 8,
    }
}

/// Tiles come in few heights, to save code. The two tallest add up to nearly any number of rows.
const fn has_height(tallest: usize, height: usize) -> bool {
    height <= tallest && (height + 1 >= tallest || height.is_power_of_two())
}

impl Product<'_> {
    /// Computes the product.
    ///
    /// # Safety
    /// Whatever the module's formula reads is readable, and its outputs are writable and distinct.
    /// Each run lies within `offsets`.
    #[inline(always)]
    pub unsafe fn compute<S: Simd>(&self, simd: S, state: &mut TileState<'_>) {
        let vectors = (self.width << usize::from(self.paired)).div_ceil(S::F32_LANES);
        match (vectors, self.paired) {
            (1, false) => Strips::<1, false>(self, state).call(simd),
            (2, false) => Strips::<2, false>(self, state).call(simd),
            (3, false) => Strips::<3, false>(self, state).call(simd),
            (4, false) => Strips::<4, false>(self, state).call(simd),
            (1, true) => Strips::<1, true>(self, state).call(simd),
            (2, true) => Strips::<2, true>(self, state).call(simd),
            (3, true) => Strips::<3, true>(self, state).call(simd),
            (4, true) => Strips::<4, true>(self, state).call(simd),
            _ => unreachable!("no tile has {vectors} vectors"),
        }
    }
}

/// A product that meets the conditions of [`Product::compute`], to be cut into strips of equal tiles.
struct Strips<'a, 's, const VECTORS: usize, const PAIRED: bool>(&'a Product<'a>, &'a mut TileState<'s>);

impl<const VECTORS: usize, const PAIRED: bool> WithSimd for Strips<'_, '_, VECTORS, PAIRED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(product, state) = self;
        let tallest = const { tallest(S::F32_LANES, VECTORS) };
        assert!(tallest > 0 && !(PAIRED && S::IS_SCALAR));
        let mut rest = product.rows;
        while !rest.is_empty() {
            // Tiles of nearly equal height, since a low one waits for its own results.
            let tiles = rest.len().div_ceil(tallest);
            let (height, count) = match rest.len().checked_sub(tiles * (tallest - 1)) {
                Some(0) => (tallest - 1, tiles),
                Some(tall) => (tallest, tall),
                None => ((1..=rest.len().div_ceil(tiles)).rfind(|&h| has_height(tallest, h)).unwrap_or(1), 1),
            };
            let rows;
            (rows, rest) = rest.split_at(height * count);
            match height {
                1 => Strip::<1, VECTORS, PAIRED> { product, rows, state }.call(simd),
                2 => Strip::<2, VECTORS, PAIRED> { product, rows, state }.call(simd),
                3 => Strip::<3, VECTORS, PAIRED> { product, rows, state }.call(simd),
                4 => Strip::<4, VECTORS, PAIRED> { product, rows, state }.call(simd),
                5 => Strip::<5, VECTORS, PAIRED> { product, rows, state }.call(simd),
                6 => Strip::<6, VECTORS, PAIRED> { product, rows, state }.call(simd),
                7 => Strip::<7, VECTORS, PAIRED> { product, rows, state }.call(simd),
                _ => Strip::<8, VECTORS, PAIRED> { product, rows, state }.call(simd),
            }
        }
    }
}

/// Some rows of a product that meets the conditions of [`Product::compute`].
struct Strip<'a, 's, const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool> {
    product: &'a Product<'a>,
    rows: &'a [Row],
    state: &'a mut TileState<'s>,
}

impl<const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool> WithSimd
    for Strip<'_, '_, HEIGHT, VECTORS, PAIRED>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { !has_height(tallest(S::F32_LANES, VECTORS), HEIGHT) || PAIRED && S::IS_SCALAR } {
            unreachable!();
        }
        let mut ahead = self.state.ahead;
        for rows in self.rows.as_chunks::<HEIGHT>().0 {
            // SAFETY: the conditions of `Product::compute`.
            unsafe {
                let tile =
                    Tile::<S, HEIGHT, VECTORS, PAIRED>::accumulate(simd, self.product, rows, &mut ahead);
                tile.finish(self.product, rows, self.state.spilled);
            }
        }
        self.state.ahead = ahead;
    }
}

/// Sums in registers. Every method has the conditions of [`Product::compute`].
struct Tile<S: Simd, const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool>(
    [[F32s<S>; VECTORS]; HEIGHT],
);

impl<S: Simd, const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool>
    Tile<S, HEIGHT, VECTORS, PAIRED>
{
    /// The vectors of a finished row.
    const RESULTS: usize = if PAIRED { VECTORS.div_ceil(2) } else { VECTORS };

    #[inline(always)]
    unsafe fn read_panel_row(simd: S, from: *const f32) -> [F32s<S>; VECTORS] {
        let mut row = [F32s::zero(simd); VECTORS];
        for j in 0..VECTORS {
            // SAFETY: a row holds whole vectors.
            row[j] = unsafe { F32s::read(simd, from.add(j * S::F32_LANES)) };
        }
        row
    }

    #[inline(always)]
    unsafe fn add_step(
        sums: &mut [[F32s<S>; VECTORS]; HEIGHT],
        inputs: &[*const f32; HEIGHT],
        offset: isize,
        panel: *const f32,
    ) {
        let simd = sums[0][0].simd;
        // SAFETY: these are the reads of one step of the module's formula.
        unsafe {
            let weights = Self::read_panel_row(simd, panel);
            for i in 0..HEIGHT {
                let from = inputs[i].wrapping_offset(offset);
                let input = if PAIRED { F32s::read_pair(simd, from) } else { F32s::splat(simd, *from) };
                for j in 0..VECTORS {
                    sums[i][j] = weights[j].mul_add(input, sums[i][j]);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn accumulate(
        simd: S,
        product: &Product<'_>,
        rows: &[Row; HEIGHT],
        ahead: &mut Lookahead,
    ) -> Self {
        let (pitch, burst) = (VECTORS * S::F32_LANES, BURST >> usize::from(PAIRED));
        let mut inputs = [product.input; HEIGHT];
        for i in 0..HEIGHT {
            inputs[i] = inputs[i].wrapping_offset(rows[i][0]);
        }
        // SAFETY: these are the reads of the module's formula.
        unsafe {
            let mut sums = [Self::read_panel_row(simd, product.bias); HEIGHT];
            for &[first, end] in product.runs {
                let (mut step, mut panel) = (first, product.panel.add(first * pitch));
                // Keeping count takes a quarter of a step's instructions, so a burst does it once.
                while product.bursts && step + burst <= end {
                    let offset = *product.offsets.get_unchecked(step);
                    for k in 0..burst {
                        Self::add_step(
                            &mut sums,
                            &inputs,
                            offset + (k * BURST / burst) as isize,
                            panel.add(k * pitch),
                        );
                        // Narrow tiles have no load slot to spare.
                        if VECTORS > 1 && k % (burst / 2) == 0 {
                            ahead.step();
                        }
                    }
                    (step, panel) = (step + burst, panel.add(burst * pitch));
                }
                for &offset in product.offsets.get_unchecked(step..end) {
                    Self::add_step(&mut sums, &inputs, offset, panel);
                    panel = panel.add(pitch);
                }
            }
            if PAIRED {
                for row in &mut sums {
                    for j in 0..Self::RESULTS {
                        row[j] = row[2 * j].add_pairs(row[(2 * j + 1).min(VECTORS - 1)]);
                    }
                }
            }
            Self(sums)
        }
    }

    #[inline(always)]
    fn update(&mut self, change: impl Fn(F32s<S>, usize, usize) -> F32s<S>) {
        for i in 0..HEIGHT {
            for j in 0..Self::RESULTS {
                self.0[i][j] = change(self.0[i][j], i, j);
            }
        }
    }

    /// Adds the addend, clamps and stores, each in a pass that is skipped where it would do nothing.
    #[inline(always)]
    unsafe fn finish(mut self, product: &Product<'_>, rows: &[Row; HEIGHT], spilled: &mut Spilled) {
        let (simd, lanes) = (self.0[0][0].simd, S::F32_LANES);
        let Product { sink: Sink { output, addend, clamp }, quad_stride, width, .. } = *product;
        let last = width - (Self::RESULTS - 1) * lanes;
        let adjacent = quad_stride == 4;
        // Only AVX-512 stores part of a vector at no cost.
        if last < lanes && !(adjacent && lanes == MAX_LANES) {
            for i in 0..HEIGHT {
                for j in 0..Self::RESULTS {
                    self.0[i][j].store(&mut spilled[i][j * lanes..]);
                }
            }
            return Remainder { product, rows, sums: spilled }.call(simd);
        }
        let mut starts = [0; HEIGHT];
        for i in 0..HEIGHT {
            starts[i] = rows[i][1];
        }
        let masked = |j: usize| lanes == MAX_LANES && j + 1 == Self::RESULTS;
        let in_row = |i: usize, j: usize| starts[i] + (j * lanes) as isize;
        let in_quads = |i: usize, j: usize| {
            starts[i] + (j * lanes / 4) as isize * quad_stride + (j * lanes % 4) as isize
        };

        // SAFETY: these are the addend's and the output's elements in the module's formula.
        unsafe {
            if !addend.is_null() && adjacent {
                self.update(
                    #[inline(always)]
                    |sum, i, j| match masked(j) {
                        true => sum + F32s::read_partial(simd, addend.offset(in_row(i, j)), last),
                        false => sum + F32s::read(simd, addend.offset(in_row(i, j))),
                    },
                );
            } else if !addend.is_null() {
                self.update(
                    #[inline(always)]
                    |sum, i, j| sum + F32s::read_quads(simd, addend.offset(in_quads(i, j)), quad_stride),
                );
            }
            if clamp.min != f32::NEG_INFINITY {
                self.update(
                    #[inline(always)]
                    |sum, _, _| sum.at_least(clamp.min),
                );
            }
            if clamp.max != f32::INFINITY {
                self.update(
                    #[inline(always)]
                    |sum, _, _| sum.at_most(clamp.max),
                );
            }
            if adjacent {
                for i in 0..HEIGHT {
                    for j in 0..Self::RESULTS {
                        if masked(j) {
                            self.0[i][j].write_partial(output.offset(in_row(i, j)), last);
                        } else {
                            self.0[i][j].write(output.offset(in_row(i, j)));
                        }
                    }
                }
            } else {
                for j in 0..Self::RESULTS {
                    for i in 0..HEIGHT {
                        self.0[i][j].write_quads(output.offset(in_quads(i, j)), quad_stride);
                    }
                }
            }
        }
    }
}

/// A tile whose last vector is partial, with the conditions of [`Product::compute`].
struct Remainder<'a> {
    product: &'a Product<'a>,
    rows: &'a [Row],
    sums: &'a Spilled,
}

/// A tile's sums in memory, with room to read a vector from any column.
type Spilled = [[f32; (MAX_VECTORS + 1) * MAX_LANES]; 8];

impl WithSimd for Remainder<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Product { sink, quad_stride, width, .. } = *self.product;
        let piece = if quad_stride == 4 { S::F32_LANES } else { S::F32_LANES.min(4) };
        for column in (0..width).step_by(piece) {
            let sink = sink.offset((column / 4) as isize * quad_stride + (column % 4) as isize);
            for (row, sums) in self.rows.iter().zip(self.sums) {
                // SAFETY: these columns of the row are adjacent in the output.
                unsafe { sink.put(row[1], F32s::load(simd, &sums[column..]), piece.min(width - column)) };
            }
        }
    }
}
