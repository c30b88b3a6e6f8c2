//! One-dimensional windows along the rows of planes.
//!
//! No input serves two sums of a tile, so each product takes a load or a shuffle. The tile spans
//! several planes because they share the work of placing a vector that overhangs its row.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::planes::Planes;
use crate::base::{Axis, Float, Window, with_float};
use crate::simd::{F32s, Kernel, Span, Target, unrolled};

/// The tile's planes, and its vectors along a row.
const PLANES: usize = 4;
const VECTORS: usize = 2;

type Tile<S> = [[F32s<S>; VECTORS]; PLANES];

pub(super) fn suits(window: &Window) -> bool {
    window.y == Axis::POINT && window.x.stride == 1
}

/// # Safety
/// That of [`Planes::run`], for a window that [`suits`].
pub(super) unsafe fn run(planes: Planes<'_>, target: Target) {
    with_float!(planes.input.dtype(), T => match planes.weights.channels {
        1 => Rows::<T, 1>(planes, PhantomData).dispatch(target),
        _ => Rows::<T, 4>(planes, PhantomData).dispatch(target),
    })
}

/// `UNIT` is the number of channels in a plane.
struct Rows<'a, T, const UNIT: usize>(Planes<'a>, PhantomData<T>);

impl<T: Float, const UNIT: usize> WithSimd for Rows<'_, T, UNIT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let planes @ Planes { input, output, window: Window { y, x }, .. } = &self.0;
        let (lanes, sink) = (S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = ((input.width() * UNIT) as isize, output.width() * UNIT);
        let last = if Self::shifts::<S>(x) { x.size.next_multiple_of(4) } else { x.extent() - 1 };
        let reach = (last * UNIT + lanes) as isize;
        for first in (0..output.channels()).step_by(PLANES * UNIT) {
            // A short tile repeats its last plane, and the last vector overlaps the one before.
            let channels: [_; PLANES] =
                std::array::from_fn(|i| (first + i * UNIT).min(output.channels() - UNIT));
            let (sources, offsets) =
                (channels.map(|c| planes.source::<T>(c)), channels.map(|c| output.channel_offset(c)));
            for row in 0..output.height() {
                let from = y.position(row, 0).wrapping_mul(input.strides().row);
                let (rows, to) =
                    (sources.map(|plane| plane.wrapping_offset(from)), row as isize * output.strides().row);
                for column in (0..outputs).step_by(VECTORS * lanes) {
                    let columns: [_; VECTORS] = std::array::from_fn(|i| {
                        (column + i * lanes).min(outputs.saturating_sub(lanes)) as isize
                    });
                    let starts = columns.map(|column| column + x.start * UNIT as isize);
                    // SAFETY: the promise of `run`. The tile lies within a row of each plane.
                    unsafe {
                        let sums = if starts[0] >= 0 && starts[VECTORS - 1] + reach <= inputs {
                            self.tile::<S, false>(simd, channels, rows, starts)
                        } else {
                            self.tile::<S, true>(simd, channels, rows, starts)
                        };
                        for plane in 0..PLANES {
                            for vector in 0..VECTORS {
                                sink.write::<T>(
                                    offsets[plane] + to + columns[vector],
                                    sink.clamp(sums[plane][vector]),
                                );
                            }
                        }
                    }
                }
            }
        }
    }
}

impl<T: Float, const UNIT: usize> Rows<'_, T, UNIT> {
    /// The sums of the windows that begin at `starts` in the `rows` of `channels`.
    ///
    /// # Safety
    /// Those are the block's, and the loads stay within their rows unless they may `OVERHANG`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const OVERHANG: bool>(
        &self,
        simd: S,
        channels: [usize; PLANES],
        rows: [*const T; PLANES],
        starts: [isize; VECTORS],
    ) -> Tile<S> {
        let Planes { window: Window { x, .. }, weights, .. } = &self.0;
        let mut sums = [[F32s::zero(simd); VECTORS]; PLANES];
        // SAFETY: the caller's promise.
        unsafe {
            for plane in 0..PLANES {
                sums[plane] = [Self::weight(simd, weights.bias.add(channels[plane])); VECTORS];
            }
            if Self::shifts::<S>(x) {
                let mut low = self.read::<S, OVERHANG>(simd, rows, starts, 0);
                for first in (0..x.size).step_by(4) {
                    let high = self.read::<S, OVERHANG>(simd, rows, starts, first + 4);
                    unrolled!(SHIFT < 8, {
                        if SHIFT < 4 && first + SHIFT < x.size {
                            let mut values = low;
                            for plane in 0..PLANES {
                                for vector in 0..VECTORS {
                                    values[plane][vector] =
                                        low[plane][vector].towards::<SHIFT>(high[plane][vector]);
                                }
                            }
                            self.add(&mut sums, &values, channels, first + SHIFT);
                        }
                    });
                    low = high;
                }
            } else {
                for tap in 0..x.size {
                    self.add(&mut sums, &self.read::<S, OVERHANG>(simd, rows, starts, tap), channels, tap);
                }
            }
        }
        sums
    }

    /// Whether only every fourth tap is loaded.
    #[inline(always)]
    fn shifts<S: Simd>(x: &Axis) -> bool {
        F32s::<S>::SHIFTS && UNIT == 1 && x.dilation == 1
    }

    /// A tap's inputs, under the conditions of [`Self::tile`].
    #[inline(always)]
    unsafe fn read<S: Simd, const OVERHANG: bool>(
        &self,
        simd: S,
        rows: [*const T; PLANES],
        starts: [isize; VECTORS],
        tap: usize,
    ) -> Tile<S> {
        let mut values = [[F32s::zero(simd); VECTORS]; PLANES];
        for vector in 0..VECTORS {
            let start = starts[vector] + (tap * self.0.window.x.dilation * UNIT) as isize;
            let span = Span::<S, T>::new(simd, start, self.0.input.width() * UNIT);
            for plane in 0..PLANES {
                // SAFETY: the caller's promise.
                values[plane][vector] = unsafe {
                    if OVERHANG {
                        span.read(rows[plane])
                    } else {
                        F32s::read(simd, rows[plane].offset(start))
                    }
                };
            }
        }
        values
    }

    /// Adds the products of one of the window's taps, under the conditions of [`Self::tile`].
    #[inline(always)]
    unsafe fn add<S: Simd>(
        &self,
        sums: &mut Tile<S>,
        values: &Tile<S>,
        channels: [usize; PLANES],
        tap: usize,
    ) {
        let weights = &self.0.weights;
        for plane in 0..PLANES {
            // SAFETY: the caller's promise.
            let weight = unsafe {
                Self::weight(sums[0][0].simd, weights.taps.add(tap * weights.along + channels[plane]))
            };
            for vector in 0..VECTORS {
                sums[plane][vector] = values[plane][vector].mul_add(weight, sums[plane][vector]);
            }
        }
    }

    /// # Safety
    /// `UNIT` values are readable.
    #[inline(always)]
    unsafe fn weight<S: Simd>(simd: S, from: *const f32) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe { if UNIT == 1 { F32s::splat(simd, *from) } else { F32s::read_repeated_quad(simd, from) } }
    }
}
