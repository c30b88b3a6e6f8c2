//! The softmax of lines whose elements are adjacent.

use pulp::{Simd, WithSimd};

use super::SoftmaxForm;
use super::exponentials::Exponentials;
use crate::base::{DType, Grid};
use crate::math::{exp_nonpositive, log};
use crate::reduce::lines::AdjacentLines;
use crate::reduce::ordered::fold;
use crate::reduce::reduction::Sum;
use crate::simd::{F32s, Kernel, Pair, Target, Vector};

/// # Safety
/// - Both grids hold `lines` rows of `len` adjacent `f32`s, and `len` is not zero.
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
    debug_assert!(
        len > 0 && [input, output].iter().all(|grid| grid.dtype == DType::F32 && grid.strides[2] == 1)
    );

    /// Declared here, so that nothing else can make one.
    struct NormalizeRows(SoftmaxForm, usize, usize, Grid, Grid);

    impl WithSimd for NormalizeRows {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(form, lines, len, input, output) = self;
            for line in 0..lines as isize {
                let x = input.first.cast::<f32>().wrapping_offset(line * input.strides[1]);
                let y = output.first.cast::<f32>().wrapping_offset(line * output.strides[1]);
                // SAFETY: these are rows of the grids that `normalize` was given.
                unsafe { normalize_row(simd, form, x, y, len) }
            }
        }
    }
    NormalizeRows(form, lines, len, input, output).dispatch(target);
}

/// # Safety
/// `x` is readable and `y` writable for `len` elements, which is not zero. They are equal or apart.
#[inline(always)]
unsafe fn normalize_row<S: Simd>(simd: S, form: SoftmaxForm, x: *const f32, y: *mut f32, len: usize) {
    debug_assert!(len > 0 && (x == y || x.addr().abs_diff(y.addr()) >= len * size_of::<f32>()));
    let lanes = S::F32_LANES;
    let in_fours = if S::IS_SCALAR { 0 } else { len / (4 * lanes) * (4 * lanes) };
    // SAFETY: every access is below `len`, and the slice lives while nothing is written.
    unsafe {
        // A NaN need not win here: it spreads through the sum.
        let (mut largest, mut at) = (F32s::splat(simd, f32::NEG_INFINITY), 0);
        while const { !S::IS_SCALAR } && at < in_fours {
            let [a, b, c, d] = Pair::<Pair<F32s<S>>>::read(simd, x.add(at)).registers();
            largest = largest.at_least(a.at_least(b).at_least(c.at_least(d)));
            at += 4 * lanes;
        }
        while at < len {
            largest = largest.at_least(largest.read_over(x.add(at), lanes.min(len - at)));
            at += lanes;
        }
        let largest = largest.fold(
            #[inline(always)]
            |a, b| a.at_least(b),
        );

        if form == SoftmaxForm::Log {
            let lines = AdjacentLines::<S, 1>::new(simd, std::slice::from_raw_parts(x, len));
            let offset = log(fold::<Sum, _>(Exponentials { lines, peak: largest }));
            for at in (0..len).step_by(lanes) {
                let count = lanes.min(len - at);
                (F32s::read_partial(simd, x.add(at), count) - largest - offset)
                    .write_partial(y.add(at), count);
            }
            return;
        }

        let mut at = 0;
        while const { !S::IS_SCALAR } && at < in_fours {
            let four = Pair::<Pair<F32s<S>>>::read(simd, x.add(at));
            exp_nonpositive(four - Pair::<Pair<F32s<S>>>::repeat(largest)).write(y.add(at));
            at += 4 * lanes;
        }
        while at < len {
            let count = lanes.min(len - at);
            exp_nonpositive(largest.read_over(x.add(at), count) - largest).write_partial(y.add(at), count);
            at += lanes;
        }

        let total = fold::<Sum, _>(AdjacentLines::<S, 1>::new(simd, std::slice::from_raw_parts(y, len)));
        let (factor, whole) = (F32s::splat(simd, 1.0) / total, len / lanes * lanes);
        for vector in 0..len / lanes {
            (F32s::read(simd, y.add(vector * lanes)) * factor).write(y.add(vector * lanes));
        }
        if whole < len {
            let rest = F32s::read_partial(simd, y.add(whole), len - whole);
            (rest * factor).write_partial(y.add(whole), len - whole);
        }
    }
}
