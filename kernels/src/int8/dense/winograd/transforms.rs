//! From a band's pixels to its points, and from their sums to those of its outputs. Each goes down the columns of a
//! patch, and then along its rows, through memory: no target has registers for a whole patch.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::formulas::{input_points, outputs, unscaled};
use super::products::Values;
use super::{POINTS, SIDE, SLICE, TILE};
use crate::simd::{I16s, I32s, opaque};

/// Fills the values of so many `patches` down and across.
pub(super) struct ToPoints<'a> {
    /// Rows of pixels that cover the patches, from the first of the channels that are wanted.
    pub pixels: &'a [i16],
    /// The elements of a pixel.
    pub pixel: usize,
    pub patches: [usize; 2],
    pub layout: Values,
    pub values: &'a mut [i16],
}

impl WithSimd for ToPoints<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { pixels, pixel, patches: [down, across], layout, values } = self;
        let row = (TILE * across + 2) * pixel;
        assert!((TILE * down + 2) * row - pixel + layout.patch <= pixels.len());
        assert!(layout.patch.is_multiple_of(I16s::<S>::LEN) && layout.holds(down * across, values));
        for patch in 0..down * across {
            let corner = TILE * (patch / across * row + patch % across * pixel);
            for channel in (0..layout.patch).step_by(I16s::<S>::LEN) {
                let mut line = [I16s(I32s::zero(simd)); SIDE];
                // SAFETY: the slices have been checked.
                unsafe {
                    let from = pixels.as_ptr().add(corner + channel);
                    let to = values.as_mut_ptr().add(patch * layout.patch + channel);
                    for x in counted(SIDE) {
                        for y in 0..SIDE {
                            line[y] = I16s::read(simd, from.add(x * pixel).add(y * row));
                        }
                        for (y, point) in input_points(line).into_iter().enumerate() {
                            point.write(to.add(x * layout.point).add(y * SIDE * layout.point));
                        }
                    }
                    for y in counted(SIDE) {
                        let to = to.add(y * SIDE * layout.point);
                        for x in 0..SIDE {
                            line[x] = I16s::read(simd, to.add(x * layout.point));
                        }
                        for (x, point) in input_points(line).into_iter().enumerate() {
                            point.write(to.add(x * layout.point));
                        }
                    }
                }
            }
        }
    }
}

/// Turns the `sums` of a row of patches, which are overwritten, into four rows of pixels. A point and a pixel each
/// have room for a slice.
pub(super) struct FromPoints<'a> {
    pub sums: &'a mut [i32],
    /// What the sums of the outputs start at: whole vectors of the slice.
    pub start: &'a [i32],
    pub pixels: &'a mut [i32],
}

impl WithSimd for FromPoints<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { sums, start, pixels }, pitch) = (self, SLICE * S::F32_LANES);
        let row = sums.len() / POINTS * TILE;
        assert!(TILE * row <= pixels.len() && start.len() <= pitch);
        for (patch, sums) in sums.chunks_exact_mut(POINTS * pitch).enumerate() {
            for (vector, start) in start.chunks_exact(S::F32_LANES).enumerate() {
                let mut line = [I32s::zero(simd); SIDE];
                // SAFETY: the slices have been checked.
                unsafe {
                    let sums = sums.as_mut_ptr().add(vector * S::F32_LANES);
                    for x in counted(SIDE) {
                        let sums = sums.add(x * pitch);
                        for y in 0..SIDE {
                            line[y] = I32s::read(simd, sums.add(y * SIDE * pitch));
                        }
                        for (y, sum) in outputs(line).into_iter().enumerate() {
                            sum.write(sums.add(y * SIDE * pitch));
                        }
                    }
                    let start = I32s::read(simd, start.as_ptr());
                    let to = pixels.as_mut_ptr().add(patch * TILE * pitch + vector * S::F32_LANES);
                    for y in counted(TILE) {
                        for x in 0..SIDE {
                            line[x] = I32s::read(simd, sums.add(y * SIDE * pitch).add(x * pitch));
                        }
                        for (x, sum) in outputs(line).into_iter().enumerate() {
                            (unscaled(sum) + start).write(to.add(y * row).add(x * pitch));
                        }
                    }
                }
            }
        }
    }
}

/// `0..len` for a loop that must not be unrolled, since the compiler would then keep the patch on the stack.
#[inline(always)]
fn counted(len: usize) -> std::ops::Range<usize> {
    0..opaque(len as isize) as usize
}
