//! Computing a [`Product`] as strips of equal register tiles.

use pulp::{Simd, WithSimd};

use super::lookahead::Lookahead;
use super::product::{MAX_WIDTH, Product, Row};
use super::shapes::{has_height, tallest};
use super::tile::{Spilled, TURN, Tile};
use crate::base::Scratch;
use crate::simd::{Capable, Kernel};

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
        Self { ahead: Lookahead::IDLE, spilled: spilled.try_into().expect("the length is that of the type") }
    }
}

impl Product<'_> {
    /// Computes the product.
    ///
    /// # Safety
    /// Whatever the module's formula reads is readable, and its outputs are writable and distinct.
    /// Each run lies within `offsets`.
    #[inline(always)]
    pub unsafe fn compute<S: Simd>(&self, simd: S, state: &mut TileState<'_>) {
        debug_assert!(self.runs.iter().all(|&[first, end]| first <= end && end <= self.offsets.len()));
        debug_assert!((1..=MAX_WIDTH).contains(&self.width));
        let vectors = (self.width << usize::from(self.paired)).div_ceil(S::F32_LANES);
        match (vectors, self.paired) {
            (1, false) => Strips::<1, false>(self, state).run(simd),
            (2, false) => Strips::<2, false>(self, state).run(simd),
            (3, false) => Strips::<3, false>(self, state).run(simd),
            (4, false) => Strips::<4, false>(self, state).run(simd),
            (1, true) => Strips::<1, true>(self, state).run(simd),
            (2, true) => Strips::<2, true>(self, state).run(simd),
            (3, true) => Strips::<3, true>(self, state).run(simd),
            (4, true) => Strips::<4, true>(self, state).run(simd),
            _ => no_such_tile(),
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

#[cold]
fn no_such_tile() -> ! {
    panic!("the target has no tile of this size")
}

impl<const VECTORS: usize, const PAIRED: bool> Strips<'_, '_, VECTORS, PAIRED> {
    /// No code is generated for a width that the target lacks.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const { tallest(S::CAPABILITIES, VECTORS) > 0 && !(PAIRED && S::IS_SCALAR) } {
            self.call(simd)
        } else {
            no_such_tile()
        }
    }
}

impl<const VECTORS: usize, const PAIRED: bool> WithSimd for Strips<'_, '_, VECTORS, PAIRED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(product, state) = self;
        let tallest = const { tallest(S::CAPABILITIES, VECTORS) };
        let mut rest = product.rows;
        while !rest.is_empty() {
            // Tiles of nearly equal height, since a low one waits for its own results.
            let tiles = rest.len().div_ceil(tallest);
            // A vector of quads spans several rows.
            let in_quads = tallest - tallest % (S::F32_LANES / 4).max(2);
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
                3 if simple => Strip::<3, VECTORS, PAIRED, true> { product, rows, state }.run(simd),
                6 if simple => Strip::<6, VECTORS, PAIRED, true> { product, rows, state }.run(simd),
                8 if simple => Strip::<8, VECTORS, PAIRED, true> { product, rows, state }.run(simd),
                1 => Strip::<1, VECTORS, PAIRED> { product, rows, state }.run(simd),
                2 => Strip::<2, VECTORS, PAIRED> { product, rows, state }.run(simd),
                3 => Strip::<3, VECTORS, PAIRED> { product, rows, state }.run(simd),
                4 => Strip::<4, VECTORS, PAIRED> { product, rows, state }.run(simd),
                5 => Strip::<5, VECTORS, PAIRED> { product, rows, state }.run(simd),
                6 => Strip::<6, VECTORS, PAIRED> { product, rows, state }.run(simd),
                7 => Strip::<7, VECTORS, PAIRED> { product, rows, state }.run(simd),
                _ => Strip::<8, VECTORS, PAIRED> { product, rows, state }.run(simd),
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

impl<const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool, const SIMPLE: bool>
    Strip<'_, '_, HEIGHT, VECTORS, PAIRED, SIMPLE>
{
    /// No code is generated for a height that the target lacks.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const {
            let tallest = tallest(S::CAPABILITIES, VECTORS);
            has_height(tallest, HEIGHT) && (!SIMPLE || HEIGHT == tallest && !S::IS_SCALAR)
        } {
            self.call(simd)
        } else {
            no_such_tile()
        }
    }
}

impl<const HEIGHT: usize, const VECTORS: usize, const PAIRED: bool, const SIMPLE: bool> WithSimd
    for Strip<'_, '_, HEIGHT, VECTORS, PAIRED, SIMPLE>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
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
            // SAFETY: these rows are part of a product that `compute` was given.
            unsafe {
                let tile = Tile::<S, HEIGHT, VECTORS, PAIRED>::accumulate(simd, product, rows, &mut ahead);
                if SIMPLE || Tile::<S, HEIGHT, VECTORS, PAIRED>::fits_rows(product) {
                    tile.store_rows(product, rows);
                } else if Tile::<S, HEIGHT, VECTORS, PAIRED>::fits_quads(product, rows) {
                    tile.store_quads(product, rows);
                } else {
                    tile.store_in_pieces(self.product, rows, self.state.spilled);
                }
            }
        }
        self.state.ahead = ahead;
    }
}
