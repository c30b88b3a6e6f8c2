//! The register tile: a few rows by a few vectors of a [`Product`].
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::lookahead::{Lookahead, STEPS_PER_FETCH};
use super::product::{BURST, MAX_VECTORS, Product, Row};
use crate::base::{Clamp, MAX_LANES};
use crate::simd::{Capable, F32s, Kernel, anchored, in_register, never, unrolled};
use crate::stage::Sink;

/// The steps that one turn of the inner loop takes, where the inputs come in bursts.
pub(super) const TURN: usize = 4;

/// What multiplies the vector `j` of a panel's row, given the step's broadcast input or pair of inputs.
#[inline(always)]
pub(crate) fn step_factor<S: Simd, const VECTORS: usize, const PAIRED: bool>(
    input: F32s<S>,
    j: usize,
) -> F32s<S> {
    if const { PAIRED && S::CAPABILITIES.lane_operands } && j < VECTORS / 2 * 2 {
        input.splat_lane(j % 2)
    } else {
        input
    }
}

/// Adds the two lanes of each column in a row of a paired product. The results fill its first half.
#[inline(always)]
pub(crate) fn join_pairs<S: Simd, const VECTORS: usize>(row: &mut [F32s<S>; VECTORS]) {
    for j in 0..VECTORS.div_ceil(2) {
        row[j] = match row.get(2 * j + 1) {
            Some(&second) if const { S::CAPABILITIES.lane_operands } => row[2 * j] + second,
            Some(crossed) => row[2 * j] + crossed.exchange::<1>(),
            None => row[2 * j].add_pairs(),
        };
    }
}

/// Sums in registers.
///
/// Each unsafe method is given a product that meets the conditions of [`Product::compute`], some of its
/// rows, and pointers to what the product's formula reads or writes for them.
pub(super) struct Tile<S: Simd, const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool>(
    [[F32s<S>; VECTORS]; HEIGHT],
);

impl<S: Simd, const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool>
    Tile<S, HEIGHT, VECTORS, PAIRED>
{
    /// The vectors of a finished row.
    const RESULTS: usize = if PAIRED { VECTORS.div_ceil(2) } else { VECTORS };
    /// The steps that share a burst of inputs.
    const BURST_STEPS: usize = if PAIRED { BURST / 2 } else { BURST };
    /// Whether a burst's inputs are multiplied where they lie in a register. A vector that is left over from
    /// a paired row needs two of them at once.
    const BY_LANE: bool = S::CAPABILITIES.lane_operands && (!PAIRED || VECTORS.is_multiple_of(2));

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
        (offset, within_burst): (isize, usize),
        panel: *const f32,
    ) {
        let simd = sums[0][0].simd;
        // SAFETY: these are the reads of one step of the product's formula.
        unsafe {
            let weights = Self::read_panel_row(simd, panel);
            for i in 0..HEIGHT {
                let from = inputs[i].wrapping_offset(offset).add(within_burst);
                let input = if PAIRED { F32s::read_pair(simd, from) } else { F32s::splat(simd, *from) };
                for j in 0..VECTORS {
                    let factor = step_factor::<S, VECTORS, PAIRED>(input, j);
                    sums[i][j] = weights[j].mul_add(factor, sums[i][j]).pinned();
                }
            }
        }
    }

    /// Takes the steps of one burst, with one load for each row. The tallest tile leaves only two registers
    /// for weights, so each vector of them is used up while the next one arrives.
    #[inline(always)]
    unsafe fn add_burst_by_lane(
        sums: &mut [[F32s<S>; VECTORS]; HEIGHT],
        inputs: &[*const f32; HEIGHT],
        offset: isize,
        panel: *const f32,
    ) {
        let (simd, count) = (sums[0][0].simd, Self::BURST_STEPS * VECTORS);
        // SAFETY: these are the reads of a burst's steps, and a vector is as long as a burst.
        unsafe {
            let mut weights = F32s::read(simd, panel);
            let mut bursts = [weights; HEIGHT];
            for i in 0..HEIGHT {
                bursts[i] = F32s::read(simd, inputs[i].wrapping_offset(offset)).pinned();
            }
            unrolled!(INDEX < 16, {
                if const { INDEX < Self::BURST_STEPS * VECTORS } {
                    let (step, j) = (INDEX / VECTORS, INDEX % VECTORS);
                    let lane = if PAIRED { 2 * step + j % 2 } else { step };
                    let next = F32s::read(simd, panel.add((INDEX + 1).min(count - 1) * S::F32_LANES));
                    for i in 0..HEIGHT {
                        sums[i][j] = weights.mul_add(bursts[i].splat_lane(lane), sums[i][j]).pinned();
                    }
                    weights = next;
                }
            });
            let _ = weights;
        }
    }

    #[inline(always)]
    pub unsafe fn accumulate(
        simd: S,
        product: &Product<'_>,
        rows: &[Row; HEIGHT],
        ahead: &mut Lookahead,
    ) -> Self {
        let (pitch, burst) = (VECTORS * S::F32_LANES, Self::BURST_STEPS);
        let (mut inputs, mut moved) = ([product.input; HEIGHT], 0);
        for i in 0..HEIGHT {
            inputs[i] = inputs[i].wrapping_offset(rows[i][0]);
        }
        // SAFETY: these are the reads of the product's formula.
        unsafe {
            let mut sums = [Self::read_panel_row(simd, product.bias); HEIGHT];
            for &[first, end] in product.runs {
                let mut panel = product.panel.add(first * pitch);
                let offsets = product.offsets.get_unchecked(first..end);
                // Keeping count takes a quarter of a step's instructions, so a turn does it once.
                let (turns, rest) =
                    if product.bursts { offsets.as_chunks::<TURN>() } else { (&[][..], offsets) };
                'turns: for offsets in turns {
                    // A lone vector's inputs are operands of its products, and on Intel an index in
                    // their address splits each in two. So the pointers move instead.
                    if const { VECTORS == 1 && !PAIRED && S::CAPABILITIES.broadcast_operands } {
                        let step = offsets[0].wrapping_sub(std::mem::replace(&mut moved, offsets[0]));
                        for i in 0..HEIGHT {
                            inputs[i] = in_register(inputs[i].wrapping_offset(step));
                        }
                    }
                    if const { VECTORS * S::F32_LANES > 2 * MAX_LANES } {
                        ahead.catch_up(TURN / STEPS_PER_FETCH);
                    }
                    // Narrow tiles have no load slot to spare. Between steps, a fetch would make the
                    // compiler load all that precedes it first, and spill it.
                    for _ in 0..if VECTORS > 1 { TURN / STEPS_PER_FETCH } else { 0 } {
                        ahead.step();
                    }
                    if const { Self::BY_LANE } {
                        Self::add_burst_by_lane(&mut sums, &inputs, offsets[0], panel);
                        if const { PAIRED } {
                            Self::add_burst_by_lane(
                                &mut sums,
                                &inputs,
                                offsets[TURN / 2],
                                panel.add(TURN / 2 * pitch),
                            );
                        }
                    } else {
                        let panel = anchored(panel);
                        for k in 0..TURN {
                            let at = (offsets[k - k % burst].wrapping_sub(moved), k % burst * BURST / burst);
                            Self::add_step(&mut sums, &inputs, at, panel.add(k * pitch));
                            if k + 1 < TURN && never() {
                                break 'turns;
                            }
                        }
                    }
                    panel = panel.add(TURN * pitch);
                }
                for &offset in rest {
                    if VECTORS > 1 {
                        ahead.step();
                    }
                    Self::add_step(&mut sums, &inputs, (offset.wrapping_sub(moved), 0), panel);
                    panel = panel.add(pitch);
                }
            }
            if PAIRED {
                for row in &mut sums {
                    join_pairs(row);
                }
            }
            Self(sums)
        }
    }

    /// Visits each result with its row and its place there. A loop over the rows does not reliably
    /// unroll, and the sums would then live in memory.
    #[inline(always)]
    fn each(&mut self, mut visit: impl FnMut(&mut F32s<S>, usize, usize)) {
        unrolled!(ROW < 8, {
            if let Some(row) = self.0.get_mut(ROW) {
                for j in 0..Self::RESULTS {
                    visit(&mut row[j], ROW, j);
                }
            }
        });
    }

    /// The columns in the last result of a row.
    #[inline(always)]
    fn last_len(product: &Product<'_>) -> usize {
        product.width - (Self::RESULTS - 1) * S::F32_LANES
    }

    /// Whether a row's result `j` may be partial.
    #[inline(always)]
    const fn is_masked(j: usize) -> bool {
        S::CAPABILITIES.cheap_masks && j + 1 == Self::RESULTS
    }

    #[inline(always)]
    pub fn fits_rows(product: &Product<'_>) -> bool {
        product.quad_stride == 4
            && (Self::last_len(product) == S::F32_LANES || Self::is_masked(Self::RESULTS - 1))
    }

    /// Finishes a tile that [fits rows](Self::fits_rows). Each result is stored as soon as it is
    /// clamped: the stores take longest, and hold up the next tile.
    #[inline(always)]
    pub unsafe fn store_rows(mut self, product: &Product<'_>, rows: &[Row; HEIGHT]) {
        debug_assert!(Self::fits_rows(product));
        let (simd, last, Sink { output, addend, clamp }) =
            (self.0[0][0].simd, Self::last_len(product), product.sink);
        let mut starts = [0; HEIGHT];
        for i in 0..HEIGHT {
            starts[i] = rows[i][1];
        }
        let at = |i: usize, j: usize| starts[i] + (j * S::F32_LANES) as isize;
        // SAFETY: these are the addend's and the output's elements in the product's formula.
        unsafe {
            if !addend.is_null() {
                self.each(
                    #[inline(always)]
                    |sum, i, j| {
                        let from = addend.offset(at(i, j));
                        *sum = *sum
                            + if Self::is_masked(j) {
                                F32s::read_partial(simd, from, last)
                            } else {
                                F32s::read(simd, from)
                            };
                    },
                );
            }
            if (clamp.min, clamp.max) == (Clamp::NONE.min, Clamp::NONE.max) {
                self.each(
                    #[inline(always)]
                    |sum, i, j| Self::write(*sum, output.offset(at(i, j)), j, last),
                );
            } else {
                let [min, max] = [F32s::splat(simd, clamp.min), F32s::splat(simd, clamp.max)];
                self.each(
                    #[inline(always)]
                    |sum, i, j| Self::write(sum.clamp(min, max), output.offset(at(i, j)), j, last),
                );
            }
        }
    }

    /// Writes a row's result `j`, where the last one has `last` columns.
    #[inline(always)]
    unsafe fn write(result: F32s<S>, to: *mut f32, j: usize, last: usize) {
        // SAFETY: only the last result of a row can be short, and it is then masked.
        unsafe { if Self::is_masked(j) { result.write_partial(to, last) } else { result.write(to) } }
    }

    /// The pixels that a vector holds in a plane of quads.
    const PIXELS: usize = S::F32_LANES.div_ceil(4);

    /// Whether the output has whole quads, in which the `rows` make up whole vectors.
    #[inline(always)]
    pub fn fits_quads(product: &Product<'_>, rows: &[Row; HEIGHT]) -> bool {
        let mut fits =
            !S::IS_SCALAR && HEIGHT.is_multiple_of(Self::PIXELS) && product.width.is_multiple_of(4);
        for i in 0..HEIGHT {
            fits &= rows[i][1] == rows[i - i % Self::PIXELS][1] + (i % Self::PIXELS * 4) as isize;
        }
        fits
    }

    /// Finishes a tile that [fits quads](Self::fits_quads). Storing them singly would cost as much as
    /// twelve steps, so they are transposed until each vector lies in one plane.
    #[inline(always)]
    pub unsafe fn store_quads(mut self, product: &Product<'_>, rows: &[Row; HEIGHT]) {
        debug_assert!(Self::fits_quads(product, rows));
        let (simd, Sink { output, addend, clamp }) = (self.0[0][0].simd, product.sink);
        let [min, max] = [F32s::splat(simd, clamp.min), F32s::splat(simd, clamp.max)];
        for distance in [1, 2] {
            unrolled!(ROW < 8, {
                if distance < Self::PIXELS && (ROW / distance).is_multiple_of(2) && ROW + distance < HEIGHT {
                    for j in 0..Self::RESULTS {
                        let other = (ROW + distance) % HEIGHT;
                        [self.0[ROW % HEIGHT][j], self.0[other][j]] =
                            self.0[ROW % HEIGHT][j].unzip_quads(self.0[other][j]);
                    }
                }
            });
        }
        let quads = product.width / 4;
        self.each(
            #[inline(always)]
            |sum, i, j| {
                let quad = j * Self::PIXELS + i % Self::PIXELS;
                if j + 1 < Self::RESULTS || quad < quads {
                    let at = rows[i - i % Self::PIXELS][1] + quad as isize * product.quad_stride;
                    // SAFETY: these are the addend's and the output's elements in the product's formula.
                    unsafe {
                        let sum =
                            if addend.is_null() { *sum } else { *sum + F32s::read(simd, addend.offset(at)) };
                        sum.clamp(min, max).write(output.offset(at));
                    }
                }
            },
        );
    }

    /// Finishes any other tile, by way of memory.
    #[inline(always)]
    pub unsafe fn store_in_pieces(
        mut self,
        product: &Product<'_>,
        rows: &[Row; HEIGHT],
        spilled: &mut Spilled,
    ) {
        self.each(
            #[inline(always)]
            |sum, i, j| sum.store(&mut spilled[i][j * S::F32_LANES..]),
        );
        SpilledTile { product, rows, sums: spilled }.call(self.0[0][0].simd);
    }
}

/// A tile that is stored a piece at a time, with the conditions of [`Product::compute`].
struct SpilledTile<'a> {
    product: &'a Product<'a>,
    rows: &'a [Row],
    sums: &'a Spilled,
}

/// A tile's sums in memory, with room to read a vector from any column.
pub(super) type Spilled = [[f32; (MAX_VECTORS + 1) * MAX_LANES]; 8];

impl WithSimd for SpilledTile<'_> {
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
