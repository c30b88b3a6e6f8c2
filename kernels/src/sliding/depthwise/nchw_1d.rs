//! One-dimensional windows along the rows of planes.
//!
//! No input serves two sums of a tile, so each product takes a load or a shuffle. The tile spans
//! several planes because they share the work of placing a vector that overhangs its row.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::planes::DepthwisePlanes;
use crate::base::{Axis, DType, Float, Window, with_float};
use crate::simd::{F32s, Kernel, Span, Target, Vouched, unrolled};

/// The tile's planes, and its vectors along a row.
pub(super) const PLANES: usize = 4;
const VECTORS: usize = 2;

type PlaneVectors<S> = [[F32s<S>; VECTORS]; PLANES];

/// Whether there is a kernel for `window`.
pub(super) fn suits(window: &Window) -> bool {
    window.y == Axis::POINT && window.x.stride == 1
}

/// Whether it is compiled for planes of `unit` channels of `dtype`.
pub(super) fn reads(unit: usize, dtype: DType) -> bool {
    unit == 1 || dtype == DType::F32
}

/// # Safety
/// - The planes are [reachable](DepthwisePlanes::is_reachable), and the weights are the block's.
/// - This kernel [`reads`] them, and it [`suits`] the window of the whole call.
/// - The input has a row for each of the block's.
pub(super) unsafe fn run(target: Target, planes: DepthwisePlanes<'_>) {
    let (Window { y, x }, unit, dtype) = (planes.window, planes.weights.channels, planes.input.dtype());
    debug_assert!(planes.is_reachable(target) && reads(unit, dtype) && (y.size, x.stride) == (1, 1));
    debug_assert!(y.start >= 0 && y.position(planes.output.height(), 0) <= planes.input.height() as isize);
    // SAFETY: each arm names the planes' type and unit.
    unsafe {
        match unit {
            1 => with_float!(dtype, T => DepthwiseNchw1d::<T, 1>(planes, Vouched::new()).dispatch(target)),
            _ => DepthwiseNchw1d::<f32, 4>(planes, Vouched::new()).dispatch(target),
        }
    }
}

/// Planes of `UNIT` channels of `T`, under the conditions of [`run`].
struct DepthwiseNchw1d<'a, T, const UNIT: usize>(DepthwisePlanes<'a>, Vouched<T>);

impl<T: Float, const UNIT: usize> WithSimd for DepthwiseNchw1d<'_, T, UNIT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } {
            unreachable!("the scalar target does not select this kernel");
        }
        let planes @ DepthwisePlanes { input, output, window: Window { y, x }, .. } = &self.0;
        let (lanes, sink) = (S::F32_LANES, planes.sink(simd));
        let (inputs, outputs) = ((input.width() * UNIT) as isize, output.width() * UNIT);
        let last = if Self::can_shift::<S>() && x.dilation == 1 {
            x.size.next_multiple_of(4)
        } else {
            x.extent() - 1
        };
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
                    // SAFETY: the tile lies within a row of each plane, and loads that leave the
                    // input's row overhang.
                    unsafe {
                        // Widening hides the cost of an overhanging load, so the half types have no other.
                        let sums = if const { matches!(T::DTYPE, DType::F32) }
                            && starts[0] >= 0
                            && starts[VECTORS - 1] + reach <= inputs
                        {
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

impl<T: Float, const UNIT: usize> DepthwiseNchw1d<'_, T, UNIT> {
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
    ) -> PlaneVectors<S> {
        debug_assert!(channels.iter().all(|channel| channel + UNIT <= self.0.output.channels()));
        let DepthwisePlanes { window: Window { x, .. }, weights, .. } = &self.0;
        let mut sums = [[F32s::zero(simd); VECTORS]; PLANES];
        // SAFETY: the channels are the block's, each tap is below the window's size, and `read` gets
        // the same rows.
        unsafe {
            for plane in 0..PLANES {
                sums[plane] = [Self::weight(simd, weights.bias.add(channels[plane])); VECTORS];
            }
            if const { Self::can_shift::<S>() } && x.dilation == 1 {
                let mut low = self.read::<S, OVERHANG>(simd, rows, starts, 0);
                for first in (0..x.size).step_by(4) {
                    let high = self.read::<S, OVERHANG>(simd, rows, starts, first + 4);
                    unrolled!(SHIFT < 8, {
                        if const { SHIFT < 4 } && first + SHIFT < x.size {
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

    /// Whether only every fourth of adjacent taps is loaded.
    const fn can_shift<S: Simd>() -> bool {
        F32s::<S>::SHIFTS && UNIT == 1
    }

    /// A tap's inputs.
    ///
    /// # Safety
    /// `rows` are rows of the input, and the loads stay within them unless they may `OVERHANG`.
    #[inline(always)]
    unsafe fn read<S: Simd, const OVERHANG: bool>(
        &self,
        simd: S,
        rows: [*const T; PLANES],
        starts: [isize; VECTORS],
        tap: usize,
    ) -> PlaneVectors<S> {
        let mut values = [[F32s::zero(simd); VECTORS]; PLANES];
        for vector in 0..VECTORS {
            let start = starts[vector] + (tap * self.0.window.x.dilation * UNIT) as isize;
            let len = self.0.input.width() * UNIT;
            if const { OVERHANG } {
                let span = Span::<S, T>::new(simd, start, len);
                for plane in 0..PLANES {
                    // SAFETY: a span reads only within its row.
                    values[plane][vector] = unsafe { span.read(rows[plane]) };
                }
            } else {
                debug_assert!(start >= 0 && start as usize + S::F32_LANES <= len);
                for plane in 0..PLANES {
                    // SAFETY: without an overhang, the vector lies within its row.
                    values[plane][vector] = unsafe { F32s::read(simd, rows[plane].offset(start)) };
                }
            }
        }
        values
    }

    /// Adds the products of one of the window's taps.
    ///
    /// # Safety
    /// The window has `tap`, and planes of the block start at `channels`.
    #[inline(always)]
    unsafe fn add<S: Simd>(
        &self,
        sums: &mut PlaneVectors<S>,
        values: &PlaneVectors<S>,
        channels: [usize; PLANES],
        tap: usize,
    ) {
        debug_assert!(tap < self.0.window.x.size);
        let weights = &self.0.weights;
        for plane in 0..PLANES {
            // SAFETY: the packed weights have this tap for each of the block's channels.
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
        // SAFETY: each side reads `UNIT` values.
        unsafe { if UNIT == 1 { F32s::splat(simd, *from) } else { F32s::read_repeated_quad(simd, from) } }
    }
}
