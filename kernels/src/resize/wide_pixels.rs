//! Taps that are runs of adjacent elements, with one weight for a whole run.
//!
//! ```text
//! for y, for x:
//!     to[y][x][..] = fold of from[taps of y][taps of x][..]
//! ```
//!
//! A run is the channels of a pixel or, where only the height changes, a whole row. Up to two taps
//! on each axis are folded at once, so bilinear images are written in order and need no scratch.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::fold::{Fold, Pass, fold, read, write};
use super::table::Taps;
use crate::base::Grid;
use crate::base::tuning::resize::RUN_AHEAD;
use crate::simd::{F32s, Kernel, Target, prefetch, seldom};

/// The vectors that share each weight of a long filter, and hide the latency of its sum.
const BLOCK: usize = 4;

/// To run it, `to` is writable for `size`, and `from` is readable for the inputs of the taps and shares
/// nothing with `to`. Both have runs of adjacent elements.
#[derive(Clone, Copy)]
pub(super) struct WidePixels<'a> {
    pub target: Target,
    pub from: Grid,
    pub to: Grid,
    /// The rows and columns of outputs, and the length of a run, which is not 0.
    pub size: [usize; 3],
    /// None where an axis stays as it is. If both have several taps, neither has more than two.
    pub taps: [Option<&'a Taps<'a>>; 2],
    /// Whether taps are folded down the rows before they are folded across.
    pub down_first: bool,
}

impl Pass for WidePixels<'_> {
    unsafe fn run_as<F: Fold>(self) {
        /// Declared here, so that nothing else can make one.
        struct Checked<'a, F>(&'a WidePixels<'a>, PhantomData<F>);

        impl<F: Fold> WithSimd for Checked<'_, F> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                // SAFETY: the caller of `run_as` vouches for the grids.
                unsafe { resample::<F, S>(simd, *self.0) }
            }
        }
        debug_assert!(self.from.strides[2] == 1 && self.to.strides[2] == 1 && self.size[2] > 0);
        Checked::<F>(&self, PhantomData).dispatch(self.target);
    }
}

/// The choice of a loop is made for a whole row where it can be, since a run may be a single vector.
///
/// # Safety
/// That of [`WidePixels`].
#[inline(always)]
unsafe fn resample<F: Fold, S: Simd>(simd: S, pass: WidePixels<'_>) {
    let WidePixels { from, to, size: [height, width, len], taps: [rows, columns], down_first, .. } = pass;
    let [row_stride, stride, _] = from.strides;
    let ahead = RUN_AHEAD / size_of::<F::Element>();
    let ahead =
        if len < ahead && width > 1 { (ahead / len) as isize * to.strides[1] } else { ahead as isize };
    for y in 0..height {
        let (top, down) = rows.map_or((y, &[1.0][..]), |rows| (rows.first(y), rows.weights(y)));
        let source = from.first.cast::<F::Element>().wrapping_offset(top as isize * row_stride);
        let sink = to.first.cast::<F::Element>().wrapping_offset(y as isize * to.strides[0]);
        let run = |x: usize, left: usize| Run::<F, S> {
            simd,
            from: source.wrapping_offset(left as isize * stride),
            to: sink.wrapping_offset(x as isize * to.strides[1]),
            len,
            ahead,
        };
        let runs = (0..width).map(|x| run(x, columns.map_or(x, |columns| columns.first(x))));
        // SAFETY: a run is an output and its first tap, and each arm reads the taps that it has weights for.
        unsafe {
            if const { !F::COMBINES } {
                for run in runs {
                    run.copy();
                }
                continue;
            }
            match (down, columns.filter(|columns| columns.has_several())) {
                (&[_], Some(columns)) => {
                    for (x, (left, across)) in columns.iter().enumerate() {
                        match *across {
                            [a, b] => run(x, left).line([a, b], stride),
                            [a, b, c, d] if b * c != 0.0 => run(x, left).line([a, b, c, d], stride),
                            _ => run(x, left).many(across, stride),
                        }
                    }
                }
                (&[a, b], Some(columns)) => {
                    for (x, (left, across)) in columns.iter().enumerate() {
                        match *across {
                            [c, d] if down_first => run(x, left).square([a, b], [c, d], [row_stride, stride]),
                            [c, d] => run(x, left).square([c, d], [a, b], [stride, row_stride]),
                            _ => run(x, left).line([a, b], row_stride),
                        }
                    }
                }
                (&[a, b], None) => {
                    for run in runs {
                        run.line([a, b], row_stride);
                    }
                }
                (&[a, b, c, d], None) if b * c != 0.0 => {
                    for run in runs {
                        run.line([a, b, c, d], row_stride);
                    }
                }
                _ => {
                    for run in runs {
                        run.many(down, row_stride);
                    }
                }
            }
        }
    }
}

/// One output. Its methods require that `len` elements are writable at `to`, and readable at each tap.
struct Run<F: Fold, S> {
    simd: S,
    from: *const F::Element,
    to: *mut F::Element,
    len: usize,
    /// From an output to a later one, which is fetched while this one is written.
    ahead: isize,
}

impl<F: Fold, S: Simd> Run<F, S> {
    #[inline(always)]
    unsafe fn copy(&self) {
        // SAFETY: the one tap is readable wherever the output is written.
        unsafe {
            self.fill(
                0,
                #[inline(always)]
                |from, len| read(self.simd, from, len),
            );
        }
    }

    /// A few taps that lie `stride` apart, none of which has a weight of zero.
    #[inline(always)]
    unsafe fn line<const TAPS: usize>(&self, weights: [f32; TAPS], stride: isize) {
        // SAFETY: every tap is readable wherever the output is written.
        unsafe {
            self.fill(
                0,
                #[inline(always)]
                |from, len| self.fold_line::<1, false>(&weights, stride, from, len)[0],
            );
        }
    }

    /// Two lines of two taps. Those of a line lie `near` apart, and the lines lie `far` apart.
    #[inline(always)]
    unsafe fn square(&self, inner: [f32; 2], outer: [f32; 2], [near, far]: [isize; 2]) {
        // SAFETY: all four taps are readable wherever the output is written.
        unsafe {
            self.fill(
                0,
                #[inline(always)]
                |from, len| {
                    fold::<F, S, 1>(
                        2,
                        #[inline(always)]
                        |line| {
                            let from = from.offset(line as isize * far);
                            (
                                F32s::splat(self.simd, outer[line]),
                                self.fold_line::<1, false>(&inner, near, from, len),
                            )
                        },
                    )[0]
                },
            );
        }
    }

    /// Any taps that lie `stride` apart.
    #[inline(always)]
    unsafe fn many(&self, weights: &[f32], stride: isize) {
        let (lanes, mut at) = (S::F32_LANES, 0);
        // SAFETY: a block ends within the run, and every tap is readable wherever the output is written.
        unsafe {
            while at + BLOCK * lanes <= self.len {
                let results = self.fold_line::<BLOCK, true>(weights, stride, self.from.add(at), lanes);
                for (i, &result) in results.iter().enumerate() {
                    self.store(result, at + i * lanes, lanes);
                }
                at += BLOCK * lanes;
            }
            if at < self.len {
                self.fill(
                    at,
                    #[inline(always)]
                    |from, len| self.fold_line::<1, true>(weights, stride, from, len)[0],
                );
            }
        }
    }

    /// Folds `N` vectors of `len` elements each, whose first tap is at `from`.
    #[inline(always)]
    unsafe fn fold_line<const N: usize, const MAY_BE_ZERO: bool>(
        &self,
        weights: &[f32],
        stride: isize,
        from: *const F::Element,
        len: usize,
    ) -> [F32s<S>; N] {
        let simd = self.simd;
        fold::<F, S, N>(
            weights.len(),
            #[inline(always)]
            |tap| {
                let (weight, mut values) = (weights[tap], [F32s::zero(simd); N]);
                // A tap of weight zero contributes nothing, even if it is NaN.
                if MAY_BE_ZERO && F::SUMS && weight.to_bits() << 1 == 0 {
                    seldom();
                } else {
                    for (i, value) in values.iter_mut().enumerate() {
                        // SAFETY: the caller vouches for these vectors of every tap.
                        *value = unsafe { read(simd, from.offset(tap as isize * stride).add(i * len), len) };
                    }
                }
                (F32s::splat(simd, weight), values)
            },
        )
    }

    /// Writes the run from `at` on. `result` takes a place in the first tap, and the elements to read there.
    #[inline(always)]
    unsafe fn fill(&self, mut at: usize, result: impl Fn(*const F::Element, usize) -> F32s<S>) {
        let (lanes, &Self { from, len, .. }) = (S::F32_LANES, self);
        // SAFETY: every vector ends within the run.
        unsafe {
            if len < lanes {
                return self.store(result(from, len), 0, len);
            }
            while at + lanes < len {
                self.store(result(from.add(at), lanes), at, lanes);
                at += lanes;
            }
            // The last vector overlaps the one before it.
            self.store(result(from.add(len - lanes), lanes), len - lanes, lanes);
        }
    }

    /// Writes `len` elements of the run, from `at` on.
    #[inline(always)]
    unsafe fn store(&self, value: F32s<S>, at: usize, len: usize) {
        if const { !S::IS_SCALAR } {
            prefetch(self.to.wrapping_add(at).wrapping_offset(self.ahead));
        }
        // SAFETY: the caller keeps within the run.
        unsafe { write(value, self.to.add(at), len) }
    }
}
