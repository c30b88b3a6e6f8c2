//! The register tile: a few rows by a few vectors of a [`Product`].
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::Form;
use crate::gemm::{Lookahead, Row, tallest};
use crate::simd::{Bytes, Capable, DotKernel, I32s, multiplies_by_lane, opaque, unrolled};

/// The bytes of a row that one step takes.
pub(crate) const WORD: usize = 4;

/// Steps whose inputs are adjacent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Run {
    /// The bytes from a row's first input to the run's.
    pub offset: isize,
    /// Its first row of the panel.
    pub first: usize,
    pub steps: usize,
}

// SAFETY: these are three integers of one size.
unsafe impl bytemuck::Zeroable for Run {}
// SAFETY: as above, so there is no padding, and any bits will do.
unsafe impl bytemuck::Pod for Run {}

/// The operands of the module's formula.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    /// Only the offsets of their inputs are used, which count bytes.
    pub rows: &'a [Row],
    pub input: *const u8,
    pub runs: &'a [Run],
    pub panel: *const i8,
    /// The columns of the panel, of `start` and of `sums`: whole vectors.
    pub pitch: usize,
    /// Without it, the product is added to what `sums` holds.
    pub start: Option<*const i32>,
    pub sums: *mut i32,
}

/// The rows of the tallest tile of `vectors`, or 0 if there is none.
#[inline(always)]
pub(crate) const fn tile_height<S: Simd>(vectors: usize) -> usize {
    // A target that multiplies by lane also keeps a register of inputs for each row.
    if multiplies_by_lane::<S>() && vectors == 4 { 4 } else { tallest(S::CAPABILITIES, vectors) }
}

impl Product<'_> {
    /// Computes the sums, and takes a step of `ahead` in each step of a tile.
    ///
    /// # Safety
    /// `form` is that of the target of `simd`, and the panel was packed for it. All that the formula reads is
    /// readable, in whole words, and `sums` is writable.
    #[inline(always)]
    pub unsafe fn compute<S: Simd>(&self, simd: S, form: Form, ahead: &mut Lookahead) {
        // SAFETY: the form proves the extension.
        unsafe {
            match form {
                Form::Bytes if const { !S::IS_SCALAR } => self.compute_with::<S, true>(simd, ahead),
                _ => self.compute_with::<S, false>(simd, ahead),
            }
        }
    }

    /// [`Self::compute`] in [`Form::Bytes`] if `DOT`, and otherwise in [`Form::Pairs`].
    #[inline(always)]
    pub unsafe fn compute_with<S: Simd, const DOT: bool>(&self, simd: S, ahead: &mut Lookahead) {
        // SAFETY: these are the same conditions.
        unsafe {
            match self.pitch / S::F32_LANES {
                1 => self.in_tiles::<S, DOT, 1>(simd, ahead),
                2 => self.in_tiles::<S, DOT, 2>(simd, ahead),
                3 => self.in_tiles::<S, DOT, 3>(simd, ahead),
                _ => self.in_tiles::<S, DOT, 4>(simd, ahead),
            }
        }
    }

    /// Cuts the rows into the fewest tiles, whose heights differ by at most one.
    #[inline(always)]
    unsafe fn in_tiles<S: Simd, const DOT: bool, const VECTORS: usize>(
        &self,
        simd: S,
        ahead: &mut Lookahead,
    ) {
        let tallest = const { tile_height::<S>(VECTORS) };
        assert!(tallest > 0 && self.pitch == VECTORS * S::F32_LANES);
        let (mut done, mut tiles) = (0, self.rows.len().div_ceil(tallest));
        while tiles > 0 {
            let left = self.rows.len() - done;
            let height = (1..tallest).rev().find(|height| height * tiles < left).unwrap_or(0) + 1;
            let count = left - (height - 1) * tiles;
            let (rows, sums) =
                (&self.rows[done..][..count * height], self.sums.wrapping_add(done * self.pitch));
            unrolled!(HEIGHT < 9, {
                if const { HEIGHT > 0 && HEIGHT <= tile_height::<S>(VECTORS) && !(DOT && S::IS_SCALAR) } {
                    if height == HEIGHT {
                        let tiles = Tiles::<DOT, HEIGHT, VECTORS> { product: self, rows, sums, ahead };
                        // SAFETY: the caller vouches for the extension.
                        unsafe { tiles.call_with::<S, DOT>(simd) };
                    }
                }
            });
            (done, tiles) = (done + rows.len(), tiles - count);
        }
    }
}

/// Some `rows` of a product that meets the conditions of [`Product::compute`], and their `sums`.
struct Tiles<'a, const DOT: bool, const HEIGHT: usize, const VECTORS: usize> {
    product: &'a Product<'a>,
    rows: &'a [Row],
    sums: *mut i32,
    ahead: &'a mut Lookahead,
}

impl<const DOT: bool, const HEIGHT: usize, const VECTORS: usize> WithSimd
    for Tiles<'_, DOT, HEIGHT, VECTORS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Product { input, runs, panel, start, .. }, pitch) = (*self.product, VECTORS * S::F32_LANES);
        let (mut sums, mut ahead) = (self.sums, *self.ahead);
        for rows in self.rows.chunks_exact(HEIGHT) {
            let mut inputs = [input; HEIGHT];
            for i in 0..HEIGHT {
                inputs[i] = input.wrapping_offset(rows[i][0]);
            }
            // SAFETY: these are the reads and writes of the product's formula.
            unsafe {
                let mut tile = match start {
                    Some(start) => Tile::<S, DOT, HEIGHT, VECTORS>::read(simd, start, 0),
                    None => Tile::read(simd, sums, pitch),
                };
                for run in runs {
                    tile.add_run(&inputs, run, panel, &mut ahead);
                }
                tile.write(sums);
                sums = sums.add(HEIGHT * pitch);
            }
        }
        *self.ahead = ahead;
    }
}

/// Sums in registers. Each unsafe method is given pointers to what the product's formula reads or writes for them.
struct Tile<S: Simd, const DOT: bool, const HEIGHT: usize, const VECTORS: usize>(
    [[I32s<S>; VECTORS]; HEIGHT],
);

impl<S: Simd, const DOT: bool, const HEIGHT: usize, const VECTORS: usize> Tile<S, DOT, HEIGHT, VECTORS> {
    /// The bytes of a vector of weights, and of a panel's row.
    const WEIGHTS: usize = S::F32_LANES * if DOT { Form::Bytes } else { Form::Pairs }.per_step();
    const PANEL_ROW: usize = VECTORS * Self::WEIGHTS;

    #[inline(always)]
    unsafe fn read(simd: S, from: *const i32, stride: usize) -> Self {
        let mut sums = [[I32s::zero(simd); VECTORS]; HEIGHT];
        for i in 0..HEIGHT {
            for j in 0..VECTORS {
                // SAFETY: a row holds whole vectors.
                sums[i][j] = unsafe { I32s::read(simd, from.add(i * stride + j * S::F32_LANES)) };
            }
        }
        Self(sums)
    }

    #[inline(always)]
    unsafe fn write(&self, to: *mut i32) {
        for i in 0..HEIGHT {
            for j in 0..VECTORS {
                // SAFETY: a row holds whole vectors.
                unsafe { self.0[i][j].write(to.add((i * VECTORS + j) * S::F32_LANES)) };
            }
        }
    }

    #[inline(always)]
    unsafe fn read_weights(simd: S, row: *const i8) -> [I32s<S>; VECTORS] {
        let mut weights = [I32s::zero(simd); VECTORS];
        for j in 0..VECTORS {
            // SAFETY: a row holds whole vectors.
            weights[j] = unsafe {
                let from = row.add(j * Self::WEIGHTS);
                if const { DOT } { I32s::read(simd, from.cast()) } else { I32s::read_pairs(simd, from) }
            };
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
        let simd = self.0[0][0].simd();
        let (mut offset, end) = (run.offset, run.offset.wrapping_add((run.steps * WORD) as isize));
        // SAFETY: these are the reads of the run's steps.
        unsafe {
            let mut row = panel.add(run.first * Self::PANEL_ROW);
            if const { multiplies_by_lane::<S>() } {
                for _ in 0..run.steps / 4 {
                    let mut words = [I32s::zero(simd); HEIGHT];
                    for i in 0..HEIGHT {
                        words[i] = I32s::read(simd, inputs[i].wrapping_offset(offset).cast());
                    }
                    self.add_step_by_lane::<0>(&words, row);
                    self.add_step_by_lane::<1>(&words, row);
                    self.add_step_by_lane::<2>(&words, row);
                    self.add_step_by_lane::<3>(&words, row);
                    (offset, row) =
                        (opaque(offset.wrapping_add(4 * WORD as isize)), row.add(4 * Self::PANEL_ROW));
                }
            }
            while offset != end {
                // Narrow tiles have no load slot to spare.
                if VECTORS > 1 {
                    ahead.step();
                }
                let weights = Self::read_weights(simd, row);
                for i in 0..HEIGHT {
                    let word =
                        I32s::splat(simd, inputs[i].wrapping_offset(offset).cast::<i32>().read_unaligned());
                    for j in 0..VECTORS {
                        self.0[i][j] = Form::add_products::<S, DOT>(self.0[i][j], word, weights[j]);
                    }
                }
                (offset, row) = (opaque(offset.wrapping_add(WORD as isize)), row.add(Self::PANEL_ROW));
            }
        }
    }

    /// One of the four steps whose inputs are `words`, and whose weights start at `rows`.
    #[inline(always)]
    unsafe fn add_step_by_lane<const STEP: usize>(&mut self, words: &[I32s<S>; HEIGHT], rows: *const i8) {
        // SAFETY: these are the step's weights, and `DOT` proves the extension.
        unsafe {
            let weights = Self::read_weights(words[0].simd(), rows.add(STEP * Self::PANEL_ROW));
            for j in 0..VECTORS {
                let weights = if const { DOT } { weights[j] } else { weights[j].split_pairs() };
                for i in 0..HEIGHT {
                    let sum = self.0[i][j];
                    self.0[i][j] = if const { DOT } {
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
