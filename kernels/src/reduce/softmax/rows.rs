//! The softmax of lines whose elements are adjacent.
//!
//! Each of the three passes ends in a long chain of dependent steps. So the passes work on different
//! rows: while one is summed, the next has its peak found, and the last but one is finished. That also
//! leaves its stores time to land before they are read.

use pulp::{Simd, WithSimd};

use super::SoftmaxForm;
use crate::base::order::STRANDS;
use crate::base::{DType, Grid};
use crate::reduce::lines::AdjacentLines;
use crate::reduce::ordered::{Terms, fold};
use crate::reduce::reduction::{Reduction, Sum};
use crate::simd::{Capable, F32s, Kernel, Pair, Target, Vector, opaque};

type Four<S> = Pair<Pair<F32s<S>>>;

/// # Safety
/// - Both grids hold `lines` rows of `len` adjacent `f32`s, and neither number is zero.
/// - The input is readable, and the output is writable and meets no element twice.
/// - They share memory only by being the same grid.
pub(super) unsafe fn normalize(
    target: Target,
    form: SoftmaxForm,
    lines: usize,
    len: usize,
    input: Grid,
    output: Grid,
) {
    debug_assert!(lines > 0 && len > 0);
    debug_assert!([input, output].iter().all(|grid| grid.dtype == DType::F32 && grid.strides[2] == 1));

    /// Declared here, so that nothing else can make one.
    struct NormalizeRows<const LOG: bool>(usize, usize, Grid, Grid);

    impl<const LOG: bool> WithSimd for NormalizeRows<LOG> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(lines, len, input, output) = self;
            let row = |grid: Grid, line: usize| {
                grid.first.cast::<f32>().wrapping_offset(line as isize * grid.strides[1])
            };
            let (mut peak, mut total) = (F32s::zero(simd), F32s::splat(simd, 1.0));
            let mut finish = [total; 2];
            for step in 0..lines + 3 {
                let (mut next_peak, next_finish) = (peak, Exponentials::<S, LOG>::FORM.finish(total));
                // SAFETY: these are rows of the grids that `normalize` was given.
                unsafe {
                    if step < lines {
                        next_peak = find_peak(simd, row(input, step), len);
                    }
                    if step >= 3 {
                        finish_row(row(output, step - 3), len, finish);
                    }
                    if (1..=lines).contains(&step) {
                        let (x, y) = (row(input, step - 1), row(output, step - 1));
                        total = fold::<Sum, _>(Exponentials::<S, LOG> { x, y, len, peak });
                    }
                }
                (peak, finish) = (next_peak, next_finish);
            }
        }
    }
    match form {
        SoftmaxForm::Plain => NormalizeRows::<false>(lines, len, input, output).dispatch(target),
        SoftmaxForm::Log => NormalizeRows::<true>(lines, len, input, output).dispatch(target),
    }
}

/// The largest element, in every lane. A NaN need not win here: it spreads through the sum.
///
/// # Safety
/// `x` is readable for `len` elements.
#[inline(always)]
unsafe fn find_peak<S: Simd>(simd: S, x: *const f32, len: usize) -> F32s<S> {
    let (lanes, mut peak, mut at) = (S::F32_LANES, F32s::splat(simd, f32::NEG_INFINITY), 0);
    // SAFETY: every access is below `len`.
    unsafe {
        while const { !S::IS_SCALAR } && at + 4 * lanes <= len {
            let [a, b, c, d] = Four::read(simd, x.add(at)).registers();
            peak = peak.at_least(a.at_least(b).at_least(c.at_least(d)));
            at = opaque((at + 4 * lanes) as isize) as usize;
        }
        if len < lanes {
            peak = peak.read_over(x, len);
        } else {
            while at < len {
                peak = peak.at_least(F32s::read(simd, x.add(at.min(len - lanes))));
                at = opaque((at + lanes) as isize) as usize;
            }
        }
    }
    peak.fold(
        #[inline(always)]
        |a, b| a.at_least(b),
    )
}

/// # Safety
/// `y` is readable and writable for `len` elements.
#[inline(always)]
unsafe fn finish_row<S: Simd>(y: *mut f32, len: usize, [factor, addend]: [F32s<S>; 2]) {
    let (simd, lanes, mut at) = (factor.simd, S::F32_LANES, 0);
    // SAFETY: every access is below `len`.
    unsafe {
        while at + 4 * lanes <= len {
            Four::read(simd, y.add(at)).mul_add(Four::repeat(factor), Four::repeat(addend)).write(y.add(at));
            at = opaque((at + 4 * lanes) as isize) as usize;
        }
        while at + lanes <= len {
            F32s::read(simd, y.add(at)).mul_add(factor, addend).write(y.add(at));
            at = opaque((at + lanes) as isize) as usize;
        }
        if const { !S::IS_SCALAR } && at < len {
            F32s::read_partial(simd, y.add(at), len - at)
                .mul_add(factor, addend)
                .write_partial(y.add(at), len - at);
        }
    }
}

/// The exponentials of a row `x`. Reading one also writes its unfinished result to the row `y`.
///
/// Only [`normalize`] makes one, and its fold reads each element once.
#[derive(Clone, Copy)]
struct Exponentials<S: Simd, const LOG: bool> {
    x: *const f32,
    y: *mut f32,
    len: usize,
    peak: F32s<S>,
}

impl<S: Simd, const LOG: bool> Exponentials<S, LOG> {
    const FORM: SoftmaxForm = if LOG { SoftmaxForm::Log } else { SoftmaxForm::Plain };
}

impl<S: Simd, const LOG: bool> Terms for Exponentials<S, LOG> {
    type Vector = F32s<S>;
    const STRANDS: usize = S::F32_LANES;
    /// Four logarithmic terms at once would spill where that is costly.
    const UNROLLS: bool = !(LOG && S::CAPABILITIES.costly_copies);
    const UNROLLS_BLOCKS: bool = !LOG && S::F32_LANES == STRANDS;

    #[inline(always)]
    fn len(self) -> usize {
        self.len
    }

    /// The filler is always zero.
    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, _: f32) -> F32s<S> {
        debug_assert!(at + if WHOLE { Self::STRANDS } else { 1 } <= self.len);
        // SAFETY: both rows hold the element at `at`, and a partial access stops at their end.
        unsafe {
            let (x, y) = (self.x.add(at), self.y.add(at));
            if const { WHOLE || S::IS_SCALAR } {
                let (term, unfinished) = Self::FORM.start(F32s::read(self.peak.simd, x) - self.peak);
                unfinished.write(y);
                if const { Self::UNROLLS } { term } else { term.pinned() }
            } else {
                let count = S::F32_LANES.min(self.len - at);
                let (term, unfinished) =
                    Self::FORM.start(self.splat(f32::NEG_INFINITY).read_over(x, count) - self.peak);
                unfinished.write_partial(y, count);
                term
            }
        }
    }

    #[inline(always)]
    unsafe fn read_four(self, at: usize) -> [F32s<S>; 4] {
        debug_assert!(at + 4 * Self::STRANDS <= self.len);
        // SAFETY: both rows hold four vectors from `at` on.
        unsafe {
            let (terms, unfinished) =
                Self::FORM.start(Four::read(self.peak.simd, self.x.add(at)) - Four::repeat(self.peak));
            unfinished.write(self.y.add(at));
            terms.registers()
        }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32s<S> {
        F32s::splat(self.peak.simd, value)
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(strands: F32s<S>) -> F32s<S> {
        AdjacentLines::<S, 1>::fold_strands::<R>(strands)
    }
}
