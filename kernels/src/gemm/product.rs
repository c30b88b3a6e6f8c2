//! A matrix product of a few vectors' width, and how it is cut into register [tiles](super::tile).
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

use pulp::{Simd, WithSimd};

use super::lookahead::Lookahead;
use super::tile::{Remainder, Spilled, TURN, Tile};
use crate::base::{MAX_LANES, Scratch};
use crate::simd::Kernel;
use crate::stage::Sink;

/// The most vectors in a panel's row, and the most elements.
pub(crate) const MAX_VECTORS: usize = 4;
pub(crate) const MAX_WIDTH: usize = MAX_VECTORS * MAX_LANES;
/// A number of rows that every tile's height divides.
pub(crate) const ROW_GRAIN: usize = 24;
/// The adjacent inputs that the inner loop finds from one offset, where it can.
pub(crate) const BURST: usize = 4;
/// The bias of a product that has none.
pub(crate) static NO_BIAS: [f32; MAX_WIDTH] = [0.0; _];

/// The offsets of a row's first input and first output.
pub(crate) type Row = [isize; 2];
/// The first of some consecutive steps, and the one after the last.
pub(crate) type Run = [usize; 2];

/// What a series of products carries from one to the next.
pub(crate) struct TileState<'a> {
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
pub(crate) struct Product<'a> {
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
pub(crate) const fn best_vectors(lanes: usize) -> usize {
    if lanes == 8 { 2 } else { MAX_VECTORS }
}

/// The height of the tallest tile of `vectors` that stays in registers, or 0 if there is none.
pub(crate) const fn tallest(lanes: usize, vectors: usize) -> usize {
    match (lanes, vectors) {
        (1, _) => 4,
        (8, 3) => 3,
        (8, 4) => 0,
        (8, 2) | (_, 3 | 4) => 6,
        _ => 8,
    }
}

/// Where a paired panel's row of `pitch` elements holds the weight of `column` for input 0 or 1 of
/// the step. Two vectors share their columns crosswise, so that one exchange of neighbours lines them
/// up for the sum. In a vector that is left over, a column has two adjacent lanes.
pub(crate) fn paired_position(lanes: usize, pitch: usize, column: usize, input: usize) -> usize {
    let (first, lane) = (column / lanes * 2 * lanes, column % lanes);
    match pitch - first > lanes {
        true => first + ((lane ^ input) & 1) * lanes + (lane & !1) + input,
        false => first + 2 * lane + input,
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

    /// Whether the product is one run of whole turns, stored straight to rows. Most are, and in a
    /// shallow one the tests for anything else would take a tenth of a tile's time.
    #[inline(always)]
    fn is_simple<S: Simd, const VECTORS: usize, const PAIRED: bool>(&self) -> bool {
        matches!(*self, Self { runs: &[[first, end]], bursts: true, .. } if (end - first).is_multiple_of(TURN))
            && Tile::<S, 1, VECTORS, PAIRED>::fits_rows(self)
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
            // A vector of quads spans several rows.
            let in_quads = if S::F32_LANES == MAX_LANES { tallest / 4 * 4 } else { tallest / 2 * 2 };
            let (height, count) = match rest.len().checked_sub(tiles * (tallest - 1)) {
                _ if product.quad_stride != 4 && rest.len() >= in_quads => (in_quads, rest.len() / in_quads),
                Some(0) => (tallest - 1, tiles),
                Some(tall) => (tallest, tall),
                None => ((1..=rest.len().div_ceil(tiles)).rfind(|&h| has_height(tallest, h)).unwrap_or(1), 1),
            };
            let rows;
            (rows, rest) = rest.split_at(height * count);
            let simple = height == tallest && product.is_simple::<S, VECTORS, PAIRED>();
            match height {
                3 if simple => Strip::<3, VECTORS, PAIRED, true> { product, rows, state }.call(simd),
                6 if simple => Strip::<6, VECTORS, PAIRED, true> { product, rows, state }.call(simd),
                8 if simple => Strip::<8, VECTORS, PAIRED, true> { product, rows, state }.call(simd),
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

/// Some rows of a product that meets the conditions of [`Product::compute`], and may be known to be
/// [`SIMPLE`](Product::is_simple).
struct Strip<
    'a,
    's,
    const HEIGHT: usize,
    const VECTORS: usize,
    const PAIRED: bool,
    const SIMPLE: bool = false,
> {
    product: &'a Product<'a>,
    rows: &'a [Row],
    state: &'a mut TileState<'s>,
}

impl<const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool, const SIMPLE: bool> WithSimd
    for Strip<'_, '_, HEIGHT, VECTORS, PAIRED, SIMPLE>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const {
            let tallest = tallest(S::F32_LANES, VECTORS);
            !has_height(tallest, HEIGHT) || SIMPLE && HEIGHT != tallest || PAIRED && S::IS_SCALAR
        } {
            unreachable!();
        }
        // The same product, in a form that shows the compiler what is known of it.
        let (run, simple);
        let product = if SIMPLE {
            let [first, end] = self.product.runs[0];
            run = [[first, first + (end - first) / TURN * TURN]];
            simple = Product { runs: &run, bursts: true, ..*self.product };
            &simple
        } else {
            self.product
        };
        let mut ahead = self.state.ahead;
        for rows in self.rows.as_chunks::<HEIGHT>().0 {
            // SAFETY: the conditions of `Product::compute`.
            unsafe {
                let tile = Tile::<S, HEIGHT, VECTORS, PAIRED>::accumulate(simd, product, rows, &mut ahead);
                if SIMPLE || Tile::<S, HEIGHT, VECTORS, PAIRED>::fits_rows(product) {
                    tile.store_rows(product, rows);
                } else if Tile::<S, HEIGHT, VECTORS, PAIRED>::fits_quads(product, rows) {
                    tile.store_quads(product, rows);
                } else {
                    tile.spill(self.state.spilled);
                    Remainder { product: self.product, rows, sums: self.state.spilled }.call(simd);
                }
            }
        }
        self.state.ahead = ahead;
    }
}
