//! Pooling small square windows on NCHW and NCHW4 planes where they lie.
//!
//! A strip is one vector of an output row, and slides down its plane. Each row of inputs is folded
//! once, and stays in a register for every window that holds it. Sums go in the order of
//! [`direct`](super::direct) on staged planes, which serves the rows that a target cannot read.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::reduction::{Counts, Reduction};
use crate::conv::even_part;
use crate::element::with_element;
use crate::simd::{F32s, Kernel, Span, Vector};
use crate::{Arrangement, Clamp, DType, Element, Image, ImageMut, Target, Window};

/// The strips that are set up at once, for all planes.
const STRIPS: usize = 16;
/// The output rows of a strip: the cache lines that it shares with the next are then still at hand.
const BAND_ROWS: usize = 16;

/// Whether there is a kernel for `window`.
pub(super) fn suit(Window { y, x }: Window) -> bool {
    let square = (y.size, y.stride, y.dilation) == (x.size, x.stride, x.dilation);
    square && matches!((x.size, x.stride, x.dilation), (3 | 5, 1, 1) | (2 | 3, 2, 1))
}

/// A block of the output, which has the input's type or is f32, and the same channels of the input.
pub(super) struct Planes<'a> {
    pub arrangement: Arrangement,
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
    /// As the block sees it, like the counts down and along its rows.
    pub window: Window,
    pub counts: [Counts; 2],
    pub clamp: Clamp,
}

impl Planes<'_> {
    /// # Safety
    /// Strips [`suit`] the window, both images are in the arrangement, and a [`Span`] can read the
    /// input's rows on `target`, which has vectors.
    pub unsafe fn run<R: Reduction>(self, target: Target) {
        let quads = self.arrangement == Arrangement::Quads;
        with_element!(self.input.dtype(), T => match (self.window.x.size, self.window.x.stride, quads) {
            (3, 1, _) => self.with::<R, T, 3, 1, false>(target),
            (_, 1, _) => self.with::<R, T, 5, 1, false>(target),
            (2, _, false) => self.with::<R, T, 2, 2, false>(target),
            (2, _, true) => self.with::<R, T, 2, 2, true>(target),
            (_, _, false) => self.with::<R, T, 3, 2, false>(target),
            (_, _, true) => self.with::<R, T, 3, 2, true>(target),
        })
    }

    fn with<R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool>(
        self,
        target: Target,
    ) {
        Strips::<R, T, TAPS, STRIDE, QUADS>(self, PhantomData).dispatch(target);
    }
}

/// `QUADS` says that a stride of 2 skips four lanes at a time.
struct Strips<'a, R, T, const TAPS: usize, const STRIDE: usize, const QUADS: bool>(
    Planes<'a>,
    PhantomData<(R, T)>,
);

/// What a strip needs on every plane.
#[derive(Clone, Copy)]
struct Strip<S: Simd, T, const TAPS: usize, const STRIDE: usize> {
    /// Its first element in an output row.
    column: usize,
    /// The vectors that hold each tap's inputs, and the padding in their lanes outside the row.
    spans: [[(Span<S, T>, F32s<S>); STRIDE]; TAPS],
    /// The multipliers for windows with one counted row, with two, and so on.
    scales: [F32s<S>; TAPS],
}

impl<R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool> WithSimd
    for Strips<'_, R, T, TAPS, STRIDE, QUADS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let Planes { arrangement, input, output, .. } = &self.0;
        let (unit, lanes) = (arrangement.unit(), S::F32_LANES);
        let ([height, width, channels], band) = (output.size(), BAND_ROWS);
        let full = self.0.counts[0].full_outputs(height);
        let mut strips = [self.strip(simd, 0); STRIPS];
        for first in (0..width * unit).step_by(STRIPS * lanes) {
            let strips = &mut strips[..(width * unit - first).div_ceil(lanes).min(STRIPS)];
            for (i, strip) in strips.iter_mut().enumerate() {
                // The last strip overlaps the one before, as a partial store can be slow.
                *strip = self.strip(simd, (first + i * lanes).min((width * unit).saturating_sub(lanes)));
            }
            let band = even_part(height, band, 1);
            for channel in (0..channels).step_by(unit) {
                let plane = input.address::<T>(0, 0, channel);
                let mut top = 0;
                while top < height {
                    for strip in &*strips {
                        let (rows, offset) = (top..height.min(top + band), output.channel_offset(channel));
                        // SAFETY: the promise of `run`. These are rows of a plane of each image.
                        unsafe { self.slide(simd, strip, &full, plane, offset, rows) };
                    }
                    top += band;
                }
            }
        }
    }
}

impl<R: Reduction, T: Element, const TAPS: usize, const STRIDE: usize, const QUADS: bool>
    Strips<'_, R, T, TAPS, STRIDE, QUADS>
{
    #[inline(always)]
    fn strip<S: Simd>(&self, simd: S, column: usize) -> Strip<S, T, TAPS, STRIDE> {
        let Planes { arrangement, input, window, counts, .. } = &self.0;
        let (unit, zero) = (arrangement.unit(), F32s::zero(simd));
        let (len, padding) = (input.width() * unit, F32s::splat(simd, R::IDENTITY));
        let mut spans = [[(Span::new(simd, 0, len), zero); STRIDE]; TAPS];
        for (tap, spans) in spans.iter_mut().enumerate() {
            for (part, span) in spans.iter_mut().enumerate() {
                let start = window.x.position(0, tap) * unit as isize
                    + (column * STRIDE + part * S::F32_LANES) as isize;
                let [first, end] =
                    [-start, len as isize - start].map(|lane| lane.clamp(0, S::F32_LANES as isize));
                let outside = padding.splice(first as usize, zero.splice(end as usize, padding));
                *span = (Span::new(simd, start, len), outside);
            }
        }
        let mut scales = [zero; TAPS];
        if R::AVERAGES {
            let columns = counts[1].of_lanes(simd, column, unit);
            for (rows, scale) in (1u8..).zip(&mut scales) {
                *scale = F32s::splat(simd, 1.0) / (columns * f32::from(rows));
            }
        }
        Strip { column, spans, scales }
    }

    /// Computes `rows` of the output plane at `offset` from the input `plane`.
    ///
    /// # Safety
    /// That of [`Planes::run`], and the images have those planes and rows.
    #[inline(always)]
    unsafe fn slide<S: Simd>(
        &self,
        simd: S,
        strip: &Strip<S, T, TAPS, STRIDE>,
        full: &Range<usize>,
        plane: *const T,
        offset: isize,
        rows: Range<usize>,
    ) {
        let Planes { arrangement, input, ref output, window, counts: [down, _], clamp } = self.0;
        let (width, clamps) = (S::F32_LANES.min(output.width() * arrangement.unit()), clamp != Clamp::NONE);
        let (steps, identity) = ([input.strides().row, output.strides().row], F32s::splat(simd, R::IDENTITY));
        let (scales, strip) = (&strip.scales, *strip);
        let mut row = window.y.position(rows.start, 0);
        let mut from = plane.wrapping_offset(row.wrapping_mul(steps[0]));
        let mut next = std::convert::identity(
            #[inline(always)]
            || {
                // SAFETY: a row of the plane.
                let folded = if (row as usize) < input.height() {
                    unsafe { Self::fold_row(&strip, from) }
                } else {
                    identity
                };
                (row, from) = (row + 1, from.wrapping_offset(steps[0]));
                folded
            },
        );
        let mut folded = [identity; TAPS];
        for folded in &mut folded[STRIDE..] {
            *folded = next();
        }
        let mut to = offset + rows.start as isize * steps[1] + strip.column as isize;
        for y in rows {
            for tap in 0..TAPS {
                folded[tap] = if tap + STRIDE < TAPS { folded[tap + STRIDE] } else { next() };
            }
            let mut result = R::fold(folded);
            if R::AVERAGES {
                result =
                    result * if full.contains(&y) { strip.scales[TAPS - 1] } else { scales[down.of(y) - 1] };
            }
            if clamps {
                result = result.clamp(clamp.min, clamp.max);
            }
            // SAFETY: the strip's part of a row of the output.
            unsafe {
                if T::DTYPE == DType::F32 || output.dtype() == DType::F32 {
                    result.write_partial(output.first_byte().cast::<f32>().offset(to), width);
                } else {
                    result.write_partial(output.first_byte().cast::<T>().offset(to), width);
                }
            }
            to = to.wrapping_add(steps[1]);
        }
    }

    /// # Safety
    /// A row of the input starts at `row`.
    #[inline(always)]
    unsafe fn fold_row<S: Simd>(strip: &Strip<S, T, TAPS, STRIDE>, row: *const T) -> F32s<S> {
        let mut taps = strip.scales;
        for tap in (0..TAPS).step_by(STRIDE) {
            let mut parts = [taps[0]; STRIDE];
            for (part, (span, outside)) in parts.iter_mut().zip(strip.spans[tap]) {
                // SAFETY: the caller's promise.
                *part = unsafe { span.read(row) };
                if R::IDENTITY != 0.0 {
                    *part = part.or_bits(outside);
                }
            }
            if STRIDE == 1 {
                taps[tap] = parts[0];
                continue;
            }
            // The lanes that one tap skips are those of the next.
            let (low, high) = (parts[0], parts[STRIDE - 1]);
            let [even, odd] = if QUADS { low.unzip_quads(high) } else { low.unzip(high) };
            taps[tap] = even;
            if tap + 1 < TAPS {
                taps[tap + 1] = odd;
            }
        }
        R::fold(taps)
    }
}
