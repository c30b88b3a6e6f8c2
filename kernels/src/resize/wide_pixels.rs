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
use crate::simd::{F32s, Kernel, Target};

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

/// The taps of one output along one axis.
#[derive(Clone, Copy)]
struct Line<'a> {
    /// From the grid's first element to the first tap.
    offset: isize,
    stride: isize,
    weights: &'a [f32],
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn of<F: Fold>(taps: Option<&'a Taps<'a>>, index: usize, stride: isize) -> Self {
        let (first, weights) = match taps {
            Some(taps) if F::COMBINES => (taps.first(index), taps.weights(index)),
            Some(taps) => (taps.first(index), &[1.0][..]),
            None => (index, &[1.0][..]),
        };
        Self { offset: first as isize * stride, stride, weights }
    }
}

/// # Safety
/// That of [`WidePixels`].
#[inline(always)]
unsafe fn resample<F: Fold, S: Simd>(simd: S, pass: WidePixels<'_>) {
    let WidePixels { from, to, size: [height, width, len], taps: [rows, columns], down_first, .. } = pass;
    for y in 0..height {
        let down = Line::of::<F>(rows, y, from.strides[0]);
        for x in 0..width {
            let across = Line::of::<F>(columns, x, from.strides[1]);
            // SAFETY: these are the output's run, and the run of its first tap. Each arm reads its taps alone.
            unsafe {
                let to = to
                    .first
                    .cast::<F::Element>()
                    .offset(y as isize * to.strides[0] + x as isize * to.strides[1]);
                let from = from.first.cast::<F::Element>().offset(down.offset + across.offset).cast_const();
                let run = Run::<F, S> { simd, from, to, len };
                if const { !F::COMBINES } {
                    run.copy();
                    continue;
                }
                let [inner, outer] = if down_first { [down, across] } else { [across, down] };
                match (inner.weights, outer.weights) {
                    (&[a, b], &[c, d]) => run.two_by_two([[a, b], [c, d]], [inner.stride, outer.stride]),
                    ([_], _) | (_, [_]) => {
                        let line = if inner.weights.len() == 1 { outer } else { inner };
                        match *line.weights {
                            [_] => run.copy(),
                            [a, b] => run.two([a, b], line.stride),
                            _ => run.many(line),
                        }
                    }
                    _ => unreachable!("long filters take a pass for each axis"),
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

    #[inline(always)]
    unsafe fn two(&self, weights: [f32; 2], stride: isize) {
        let simd = self.simd;
        // SAFETY: both taps are readable wherever the output is written.
        unsafe {
            self.fill(
                0,
                #[inline(always)]
                |from, len| {
                    Self::blend(weights, [read(simd, from, len), read(simd, from.offset(stride), len)])
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn two_by_two(&self, [inner, outer]: [[f32; 2]; 2], [near, far]: [isize; 2]) {
        let simd = self.simd;
        // SAFETY: all four taps are readable wherever the output is written.
        unsafe {
            self.fill(
                0,
                #[inline(always)]
                |from, len| {
                    let first = [read(simd, from, len), read(simd, from.offset(near), len)];
                    let second =
                        [read(simd, from.offset(far), len), read(simd, from.offset(far + near), len)];
                    Self::blend(outer, [Self::blend(inner, first), Self::blend(inner, second)])
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn many(&self, line: Line<'_>) {
        let (lanes, mut at) = (S::F32_LANES, 0);
        // SAFETY: a block ends within the run, and every tap is readable wherever the output is written.
        unsafe {
            while at + BLOCK * lanes <= self.len {
                let results = self.fold_line::<BLOCK>(line, self.from.add(at), lanes);
                for (i, result) in results.into_iter().enumerate() {
                    write(result, self.to.add(at + i * lanes), lanes);
                }
                at += BLOCK * lanes;
            }
            if at < self.len {
                self.fill(
                    at,
                    #[inline(always)]
                    |from, len| self.fold_line::<1>(line, from, len)[0],
                );
            }
        }
    }

    #[inline(always)]
    fn blend(weights: [f32; 2], values: [F32s<S>; 2]) -> F32s<S> {
        fold::<F, S, 1>(
            2,
            #[inline(always)]
            |tap| (F32s::splat(values[0].simd, weights[tap]), [values[tap]]),
        )[0]
    }

    /// Folds `N` vectors of `len` elements each, whose first tap is at `from`.
    #[inline(always)]
    unsafe fn fold_line<const N: usize>(
        &self,
        line: Line<'_>,
        from: *const F::Element,
        len: usize,
    ) -> [F32s<S>; N] {
        let simd = self.simd;
        fold::<F, S, N>(
            line.weights.len(),
            #[inline(always)]
            |tap| {
                let (weight, mut values) = (line.weights[tap], [F32s::zero(simd); N]);
                // A tap of weight zero contributes nothing, even if it is NaN.
                if weight.to_bits() << 1 != 0 {
                    for (i, value) in values.iter_mut().enumerate() {
                        // SAFETY: the caller vouches for these vectors of every tap.
                        *value =
                            unsafe { read(simd, from.offset(tap as isize * line.stride).add(i * len), len) };
                    }
                }
                (F32s::splat(simd, weight), values)
            },
        )
    }

    /// Writes the run from `at` on. `result` takes a place in the first tap, and the elements to read there.
    #[inline(always)]
    unsafe fn fill(&self, mut at: usize, result: impl Fn(*const F::Element, usize) -> F32s<S>) {
        let (lanes, &Self { from, to, len, .. }) = (S::F32_LANES, self);
        // SAFETY: every vector ends within the run.
        unsafe {
            if len < lanes {
                return write(result(from, len), to, len);
            }
            while at + lanes < len {
                write(result(from.add(at), lanes), to.add(at), lanes);
                at += lanes;
            }
            // The last vector overlaps the one before it.
            write(result(from.add(len - lanes), lanes), to.add(len - lanes), lanes);
        }
    }
}
