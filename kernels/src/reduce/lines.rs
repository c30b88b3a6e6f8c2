//! Lines of `f32` in memory, as the terms of an ordered fold.

use pulp::Simd;

use super::ordered::Terms;
use super::reduction::Reduction;
use crate::simd::{F32s, Vector};

/// `LINES` lines that take turns in a run of adjacent elements: one row, or the quad of a plane.
#[derive(Clone, Copy)]
pub(crate) struct AdjacentLines<'a, S, const LINES: usize> {
    simd: S,
    values: &'a [f32],
}

impl<'a, S: Simd, const LINES: usize> AdjacentLines<'a, S, LINES> {
    /// Panics if the lines are empty, or do not fit a register side by side.
    #[inline(always)]
    pub fn new(simd: S, values: &'a [f32]) -> Self {
        assert!(LINES <= S::F32_LANES && LINES <= values.len());
        Self { simd, values }
    }
}

impl<S: Simd, const LINES: usize> Terms for AdjacentLines<'_, S, LINES> {
    type Vector = F32s<S>;
    const STRANDS: usize = S::F32_LANES.div_ceil(LINES);

    #[inline(always)]
    fn len(self) -> usize {
        self.values.len() / LINES
    }

    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, filler: f32) -> F32s<S> {
        debug_assert!(at + if WHOLE { Self::STRANDS } else { 1 } <= self.len());
        // SAFETY: the slice holds the element at `at`, and a partial read stops at its end.
        unsafe {
            let from = self.values.as_ptr().add(at * LINES);
            if const { WHOLE || Self::STRANDS == 1 } {
                F32s::read(self.simd, from)
            } else {
                self.splat(filler).read_over(from, S::F32_LANES.min((self.len() - at) * LINES))
            }
        }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32s<S> {
        F32s::splat(self.simd, value)
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(mut strands: F32s<S>) -> F32s<S> {
        if const { LINES <= 8 && 8 < S::F32_LANES } {
            strands = R::combine(strands, strands.exchange::<8>());
        }
        if const { LINES <= 4 && 4 < S::F32_LANES } {
            strands = R::combine(strands, strands.exchange::<4>());
        }
        if const { LINES <= 2 && 2 < S::F32_LANES } {
            strands = R::combine(strands, strands.exchange::<2>());
        }
        if const { LINES <= 1 && 1 < S::F32_LANES } {
            strands = R::combine(strands, strands.exchange::<1>());
        }
        strands
    }
}

/// A number of adjacent elements that fit one vector, and how to move them.
pub(crate) trait Breadth: Copy {
    type Vector: Vector;

    fn splat(self, value: f32) -> Self::Vector;

    /// # Safety
    /// `from` is readable for that many elements.
    unsafe fn read(self, from: *const f32) -> Self::Vector;

    /// # Safety
    /// `to` is writable for that many elements.
    unsafe fn write(self, value: Self::Vector, to: *mut f32);
}

/// Every lane of a `V`.
#[derive(Clone, Copy)]
pub(crate) struct AllLanes<V: Vector>(pub V::Simd);

impl<V: Vector> Breadth for AllLanes<V> {
    type Vector = V;

    #[inline(always)]
    fn splat(self, value: f32) -> V {
        V::repeat(F32s::splat(self.0, value))
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> V {
        // SAFETY: the breadth is that of a `V`.
        unsafe { V::read(self.0, from) }
    }

    #[inline(always)]
    unsafe fn write(self, value: V, to: *mut f32) {
        // SAFETY: the breadth is that of a `V`.
        unsafe { value.write(to) }
    }
}

/// The first lanes of a register.
#[derive(Clone, Copy)]
pub(crate) struct FirstLanes<S>(S, usize);

impl<S: Simd> FirstLanes<S> {
    /// As many of `len` as fit. Panics if that is none.
    #[inline(always)]
    pub fn up_to(simd: S, len: usize) -> Self {
        assert!(len > 0);
        Self(simd, len.min(S::F32_LANES))
    }
}

impl<S: Simd> Breadth for FirstLanes<S> {
    type Vector = F32s<S>;

    #[inline(always)]
    fn splat(self, value: f32) -> F32s<S> {
        F32s::splat(self.0, value)
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32s<S> {
        // SAFETY: `up_to` keeps the breadth between one lane and a register.
        unsafe { F32s::read_partial(self.0, from, self.1) }
    }

    #[inline(always)]
    unsafe fn write(self, value: F32s<S>, to: *mut f32) {
        // SAFETY: `up_to` keeps the breadth between one lane and a register.
        unsafe { value.write_partial(to, self.1) }
    }
}

/// Lines that lie side by side, one to a lane.
#[derive(Clone, Copy)]
pub(crate) struct ColumnLines<B> {
    breadth: B,
    first: *const f32,
    step: isize,
    len: usize,
}

impl<B: Breadth> ColumnLines<B> {
    /// # Safety
    /// - `len` is not zero.
    /// - `breadth` is readable at `len` places, `step` apart from `first` on, while the result is used.
    #[inline(always)]
    pub unsafe fn new(breadth: B, first: *const f32, step: isize, len: usize) -> Self {
        debug_assert!(len > 0 && first.is_aligned());
        Self { breadth, first, step, len }
    }
}

impl<B: Breadth> Terms for ColumnLines<B> {
    type Vector = B::Vector;
    const STRANDS: usize = 1;

    #[inline(always)]
    fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, _: f32) -> B::Vector {
        debug_assert!(at < self.len);
        // SAFETY: `at` is one of the places that `new` was given.
        unsafe { self.breadth.read(self.first.offset(at as isize * self.step)) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> B::Vector {
        self.breadth.splat(value)
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(strands: B::Vector) -> B::Vector {
        strands
    }
}
