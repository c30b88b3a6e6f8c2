//! One-dimensional windows along the rows of planes.
//!
//! No input serves two sums of a tile, so each product takes a load. The tile spans several planes
//! because they share the work of placing a vector that overhangs its row.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::planes::Planes;
use crate::element::with_element;
use crate::simd::{F32s, Kernel, Span};
use crate::{Axis, Element, Target, Window};

/// The tile's planes, and its vectors along a row.
const PLANES: usize = 4;
const VECTORS: usize = 2;

pub(super) fn suits(window: &Window) -> bool {
    window.y == Axis::POINT && window.x.stride == 1
}

/// # Safety
/// That of [`Planes::run`], for a window that [`suits`].
pub(super) unsafe fn run(planes: Planes<'_>, target: Target) {
    with_element!(planes.input.dtype(), T => match planes.weights.channels {
        1 => Rows::<T, 1>(planes, PhantomData).dispatch(target),
        _ => Rows::<T, 4>(planes, PhantomData).dispatch(target),
    })
}

/// `UNIT` is the number of channels in a plane.
struct Rows<'a, T, const UNIT: usize>(Planes<'a>, PhantomData<T>);

impl<T: Element, const UNIT: usize> WithSimd for Rows<'_, T, UNIT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert!(!S::IS_SCALAR);
        let planes @ Planes { input, output, window: Window { y, x }, .. } = &self.0;
        let (lanes, sink) = (S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = ((input.width() * UNIT) as isize, output.width() * UNIT);
        let reach = ((x.extent() - 1) * UNIT + lanes) as isize;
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

impl<T: Element, const UNIT: usize> Rows<'_, T, UNIT> {
    /// The sums of the windows that begin at `starts` in the `rows` of `channels`.
    ///
    /// # Safety
    /// Those are the block's, and the windows stay within their rows unless they may `OVERHANG`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const OVERHANG: bool>(
        &self,
        simd: S,
        channels: [usize; PLANES],
        rows: [*const T; PLANES],
        starts: [isize; VECTORS],
    ) -> [[F32s<S>; VECTORS]; PLANES] {
        let Planes { input, window: Window { x, .. }, weights, .. } = &self.0;
        let mut sums = [[F32s::zero(simd); VECTORS]; PLANES];
        // SAFETY: the caller's promise.
        unsafe {
            for plane in 0..PLANES {
                sums[plane] = [Self::weight(simd, weights.bias.add(channels[plane])); VECTORS];
            }
            for tap in 0..x.size {
                let (shift, taps) =
                    ((tap * x.dilation * UNIT) as isize, weights.taps.add(tap * weights.along));
                for vector in 0..VECTORS {
                    let start = starts[vector] + shift;
                    let span = Span::<S, T>::new(simd, start, input.width() * UNIT);
                    for plane in 0..PLANES {
                        let row = rows[plane];
                        let value =
                            if OVERHANG { span.read(row) } else { F32s::read(simd, row.offset(start)) };
                        let sum = &mut sums[plane][vector];
                        *sum = value.mul_add(Self::weight(simd, taps.add(channels[plane])), *sum);
                    }
                }
            }
        }
        sums
    }

    /// # Safety
    /// `UNIT` values are readable.
    #[inline(always)]
    unsafe fn weight<S: Simd>(simd: S, from: *const f32) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe { if UNIT == 1 { F32s::splat(simd, *from) } else { F32s::read_repeated_quad(simd, from) } }
    }
}
