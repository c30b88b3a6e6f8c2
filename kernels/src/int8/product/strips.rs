//! The operands of a product, and cutting it into tiles.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::form::InBytes;
use super::tile::{TURN, Tiles};
use super::{Feed, Fixed, Form, with_form};
use crate::gemm::{Lookahead, Row, best_vectors, tallest};
use crate::int8::epilogue::{Finish, ScaledRows};
use crate::simd::{Capabilities, Capable, unrolled};

/// The bytes of a row that one step takes.
pub(crate) const WORD: usize = 4;

/// From so many rows on, every tile is [tall](is_tall): 42 rows are six tiles of seven, but 41 need one of six.
pub(crate) const FEWEST_FINISHED_ROWS: usize = 42;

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

impl Run {
    /// Some `steps` of rows that are adjacent bytes.
    #[inline(always)]
    pub fn of(steps: Range<usize>) -> Self {
        Self { offset: (steps.start * WORD) as isize, first: steps.start, steps: steps.len() }
    }

    /// The same in a run for each row of the widest tile.
    #[inline(always)]
    pub fn for_each_row(steps: Range<usize>) -> [Self; 6] {
        let end_of = |runs: usize| steps.end.min(steps.start + runs * steps.len().div_ceil(6 * TURN) * TURN);
        std::array::from_fn(|index| Self::of(end_of(index)..end_of(index + 1)))
    }
}

// SAFETY: these are three integers of one size.
unsafe impl bytemuck::Zeroable for Run {}
// SAFETY: as above, so there is no padding, and any bits will do.
unsafe impl bytemuck::Pod for Run {}

/// The operands of the module's formula.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    /// Their offsets count bytes. Those of the outputs count elements.
    pub rows: &'a [Row],
    pub input: *const u8,
    /// What makes the input as the tiles go, in a form of bytes. The rows are then among its pixels, in their order.
    pub feed: Option<&'a Feed>,
    pub runs: &'a [Run],
    pub panel: *const i8,
    /// The columns of the panel, of `start` and of `sums`: whole vectors.
    pub pitch: usize,
    /// Without it, the product is added to what `sums` holds.
    pub start: Option<*const i32>,
    pub sums: *mut i32,
    /// With it, bytes are written instead of `sums`. It needs a `start`, and [`FEWEST_FINISHED_ROWS`].
    pub finish: Option<&'a Finish>,
    /// With it, floats are written instead of `sums`. The product must be one that [`finishes_floats`].
    pub floats: Option<&'a ScaledRows<'a>>,
    /// An output of floats. Before each run, a tile that could write them fetches its columns of one more row.
    pub fetched: Option<*const f32>,
}

/// Whether tiles of so many `vectors` have the code to write floats: the widest, on bytes.
pub(super) const fn has_float_finish<S: Simd>(form: Form, vectors: usize) -> bool {
    form.has_bytes() && vectors == best_vectors(S::CAPABILITIES)
}

/// Whether all tiles of a product of this size can write floats.
#[inline(always)]
pub(crate) fn finishes_floats<S: Simd>(form: Form, [rows, columns]: [usize; 2]) -> bool {
    let vectors = columns / S::F32_LANES;
    columns.is_multiple_of(S::F32_LANES)
        && has_float_finish::<S>(form, vectors)
        && is_tall::<S>(false, [rows / rows.div_ceil(tile_height::<S>(vectors)), vectors])
}

/// The rows of the tallest tile of `vectors`, or 0 if there is none.
#[inline(always)]
pub(crate) const fn tile_height<S: Simd>(vectors: usize) -> usize {
    // A target that multiplies by lane also keeps a register of inputs for each row.
    if S::CAPABILITIES.lane_operands && vectors == 4 { 4 } else { tallest(S::CAPABILITIES, vectors) }
}

/// The same for a tile that may be paired.
const fn tallest_tile<S: Simd>(vectors: usize, paired: bool) -> usize {
    if paired { 8 } else { tile_height::<S>(vectors) }
}

/// Whether a tile has one of the two heights that do nearly all the work. Only those repay more code.
pub(super) const fn is_tall<S: Simd>(paired: bool, [height, vectors]: [usize; 2]) -> bool {
    height + 1 >= tallest_tile::<S>(vectors, paired)
}

/// Whether such a tile is compiled for the target.
const fn has_tile<S: Simd>(paired: bool, [height, vectors]: [usize; 2]) -> bool {
    height > 0 && height <= tallest_tile::<S>(vectors, paired)
}

/// The most columns of a paired product. Only on wide vectors does half of one repay the code.
#[inline(always)]
pub(crate) const fn most_paired_columns(capabilities: Capabilities) -> usize {
    if capabilities.line_wide { 3 * capabilities.lanes / 2 } else { 0 }
}

impl Product<'_> {
    /// Computes the sums, while all but narrow tiles take a step of `ahead` for at least every two of their own.
    ///
    /// # Safety
    /// `form` is that of the target of `simd`, and the panel was packed for it. All that the formula reads is
    /// readable, in whole words, and `sums` is writable, or the columns of `finish` are at each row.
    #[inline(always)]
    pub unsafe fn compute<S: Simd>(&self, simd: S, form: Form, ahead: &mut Lookahead) {
        // SAFETY: these are the same conditions.
        unsafe { with_form!(S, form, F => self.compute_with::<S, F>(simd, ahead)) }
    }

    #[inline(always)]
    unsafe fn compute_with<S: Simd, F: Fixed>(&self, simd: S, ahead: &mut Lookahead) {
        assert!(self.pitch.is_multiple_of(S::F32_LANES));
        // SAFETY: these are the same conditions.
        unsafe {
            match self.pitch / S::F32_LANES {
                1 => self.in_tiles::<S, F, false, 1>(simd, ahead),
                2 => self.in_tiles::<S, F, false, 2>(simd, ahead),
                3 => self.in_tiles::<S, F, false, 3>(simd, ahead),
                _ => self.in_tiles::<S, F, false, 4>(simd, ahead),
            }
        }
    }

    /// [`Self::compute`] in [`Form::Bytes`] for a paired panel of so many `columns`.
    ///
    /// # Safety
    /// Those conditions, and each run has an even first step and an even number of them.
    #[inline(always)]
    pub unsafe fn compute_paired<S: Simd>(&self, simd: S, columns: usize, ahead: &mut Lookahead) {
        assert!(
            columns <= most_paired_columns(S::CAPABILITIES)
                && self.pitch == columns.next_multiple_of(S::F32_LANES)
        );
        if const { most_paired_columns(S::CAPABILITIES) > 0 } {
            // SAFETY: these are the same conditions.
            unsafe {
                match (2 * columns).div_ceil(S::F32_LANES) {
                    1 => self.in_tiles::<S, InBytes, true, 1>(simd, ahead),
                    2 => self.in_tiles::<S, InBytes, true, 2>(simd, ahead),
                    _ => self.in_tiles::<S, InBytes, true, 3>(simd, ahead),
                }
            }
        }
    }

    /// Cuts the rows into the fewest tiles, whose heights differ by at most one.
    #[inline(always)]
    unsafe fn in_tiles<S: Simd, F: Fixed, const PAIRED: bool, const VECTORS: usize>(
        &self,
        simd: S,
        ahead: &mut Lookahead,
    ) {
        let tallest = const { tallest_tile::<S>(VECTORS, PAIRED) };
        assert!(tallest > 0 && (self.finish.is_none() || self.rows.len() >= FEWEST_FINISHED_ROWS));
        let (mut done, mut tiles) = (0, self.rows.len().div_ceil(tallest));
        while tiles > 0 {
            let left = self.rows.len() - done;
            let height = (1..tallest).rev().find(|height| height * tiles < left).unwrap_or(0) + 1;
            let count = left - (height - 1) * tiles;
            let (rows, sums) =
                (&self.rows[done..][..count * height], self.sums.wrapping_add(done * self.pitch));
            unrolled!(HEIGHT < 9, {
                if const { has_tile::<S>(PAIRED, [HEIGHT, VECTORS]) } && height == HEIGHT {
                    let tiles = Tiles::<F, PAIRED, HEIGHT, VECTORS> {
                        product: self,
                        rows,
                        sums,
                        ahead,
                        form: PhantomData,
                    };
                    // SAFETY: the caller vouches for the form.
                    unsafe { F::call(simd, tiles) };
                }
            });
            (done, tiles) = (done + rows.len(), tiles - count);
        }
    }
}
