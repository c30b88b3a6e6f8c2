//! Any window on interleaved pixels.
//!
//! Padding is skipped. The windows of a row that touch none at their sides have the same taps, so a tile takes
//! the next few vectors of them, whichever pixels those belong to. At stride 1, pixels without gaps are one run,
//! which fills every lane however few the channels are. The last vector of a run overlaps the one before.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::windows::{Formula, Outcome, Taps};
use crate::base::{Arrangement, Image, ImageMut, Window};
use crate::simd::{Bytes, Kernel, Target};
use crate::sliding::Counts;

/// The vectors that share the loops over a window.
const TILE: usize = 4;

/// A block of a pool.
pub(super) struct Pixels<'a> {
    pub formula: Formula,
    pub window: Window,
    /// Down the rows and along them.
    pub counts: [Counts; 2],
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
}

/// Panics unless both images are interleaved bytes with the same channels.
///
/// # Safety
/// The window is in range, and a whole vector is readable from the start of each pixel of the input.
pub(super) unsafe fn run(target: Target, pixels: Pixels<'_>) {
    let images = [pixels.input, pixels.output.view()];
    assert!(images.iter().all(|image| image.dtype().is_byte() && image.is(Arrangement::Interleaved)));
    assert!(images[0].channels() == images[1].channels() && !images[1].is_empty());
    match pixels.formula.outcome {
        Outcome::Average => Sweep::<true>(pixels).dispatch(target),
        Outcome::GreatestByte | Outcome::Maximum => Sweep::<false>(pixels).dispatch(target),
    }
}

struct Sweep<'a, const AVERAGES: bool>(Pixels<'a>);

/// Runs of outputs whose windows have the same taps.
#[derive(Clone, Copy)]
struct Runs {
    count: usize,
    len: usize,
    /// The first tap of the first output.
    from: *const u8,
    to: *mut u8,
    /// From a run to the next, in the input and in the output.
    strides: [isize; 2],
    /// Where the next vector starts in the first run.
    at: usize,
}

impl Runs {
    /// Splits off the next `N` vectors, of `len` bytes each.
    #[inline(always)]
    fn take<const N: usize>(&mut self, len: usize) -> ([*const u8; N], [*mut u8; N]) {
        let (mut from, mut to) = ([self.from; N], [self.to; N]);
        for index in 0..N {
            let at = self.at.min(self.len - len);
            (from[index], to[index]) = (self.from.wrapping_add(at), self.to.wrapping_add(at));
            self.at += len;
            if self.at >= self.len {
                self.from = self.from.wrapping_offset(self.strides[0]);
                self.to = self.to.wrapping_offset(self.strides[1]);
                self.at = 0;
            }
        }
        (from, to)
    }
}

impl<const AVERAGES: bool> WithSimd for Sweep<'_, AVERAGES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Pixels { formula, window, input, ref output, .. } = self.0;
        let interior = window.x.interior(output.width(), input.width());
        for y in 0..output.height() {
            let mut x = 0;
            while x < output.width() {
                let end = if interior.contains(&x) { interior.end } else { x + 1 };
                let (mut runs, taps) = self.runs(y, x..end);
                let vectors = runs.count * runs.len.div_ceil(Bytes::<S>::LEN);
                // SAFETY: the runs have this many vectors. One that is longer than its run starts at a pixel.
                unsafe {
                    for _ in 0..vectors / TILE {
                        Self::tile::<S, TILE>(simd, &formula, &mut runs, &taps);
                    }
                    for _ in 0..vectors % TILE {
                        Self::tile::<S, 1>(simd, &formula, &mut runs, &taps);
                    }
                }
                x = end;
            }
        }
    }
}

impl<const AVERAGES: bool> Sweep<'_, AVERAGES> {
    /// Describes some `columns` of output row `y` that have the same taps.
    #[inline(always)]
    fn runs(&self, y: usize, columns: Range<usize>) -> (Runs, Taps) {
        let Pixels { window, counts, input, ref output, .. } = self.0;
        let (x, channels, from, to) = (columns.start, output.channels(), input.strides(), output.strides());
        let (down, along) = (window.y.taps(y, input.height()), window.x.taps(x, input.width()));
        let taps = Taps {
            counts: [down.len(), along.len()],
            steps: [
                from.row.wrapping_mul(window.y.dilation as isize),
                from.column.wrapping_mul(window.x.dilation as isize),
            ],
            divisor: if AVERAGES { counts[0].of(y) as f32 * counts[1].of(x) as f32 } else { 1.0 },
        };
        let strides = [from.column.wrapping_mul(window.x.stride as isize), to.column];
        let is_one_run = strides == [channels as isize; 2];
        let (top, left) = (window.y.position(y, down.start), window.x.position(x, along.start));
        let first_tap = top.wrapping_mul(from.row).wrapping_add(left.wrapping_mul(from.column));
        let runs = Runs {
            count: if is_one_run { 1 } else { columns.len() },
            len: if is_one_run { columns.len() * channels } else { channels },
            from: input.first_byte().wrapping_offset(first_tap),
            to: output.first_byte().wrapping_offset(y as isize * to.row + x as isize * to.column),
            strides,
            at: 0,
        };
        (runs, taps)
    }

    /// Computes the next `N` vectors.
    ///
    /// # Safety
    /// The runs have that many left. Each is writable, and a whole vector is readable at each of its taps.
    #[inline(always)]
    unsafe fn tile<S: Simd, const N: usize>(simd: S, formula: &Formula, runs: &mut Runs, taps: &Taps) {
        let len = runs.len.min(Bytes::<S>::LEN);
        let (from, to) = runs.take::<N>(len);
        // SAFETY: these are the caller's vectors, of which `len` bytes lie within their runs.
        unsafe {
            let results = if const { AVERAGES } {
                formula.averages(simd, from, taps)
            } else {
                formula.maxima(simd, from, taps)
            };
            for (result, to) in results.into_iter().zip(to) {
                if len == Bytes::<S>::LEN { result.write(to) } else { result.write_partial(to, len) }
            }
        }
    }
}
