//! The softmax of lines that lie side by side, one to a lane.

use pulp::{Simd, WithSimd};

use super::SoftmaxForm;
use super::exponentials::Exponentials;
use crate::base::{DType, Grid};
use crate::math::{exp_nonpositive, log};
use crate::reduce::lines::{AllLanes, Breadth, ColumnLines, FirstLanes};
use crate::reduce::ordered::fold;
use crate::reduce::reduction::Sum;
use crate::simd::{F32s, Kernel, Pair, Target, Vector, opaque};

/// # Safety
/// - Both grids hold `lines` adjacent lines of `len` `f32`s, and `len` is not zero.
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
        len > 0 && [input, output].iter().all(|grid| grid.dtype == DType::F32 && grid.strides[1] == 1)
    );

    /// Declared here, so that nothing else can make one.
    struct NormalizeColumns(SoftmaxForm, usize, usize, Grid, Grid);

    impl WithSimd for NormalizeColumns {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (Self(form, lines, len, input, output), mut line) = (self, 0);
            // SAFETY: each call names lines of the grids that `normalize` was given.
            unsafe {
                while const { !S::IS_SCALAR } && line + 4 * S::F32_LANES <= lines {
                    normalize_lines(AllLanes::<Pair<Pair<F32s<S>>>>(simd), form, line, len, input, output);
                    line += 4 * S::F32_LANES;
                }
                while line < lines {
                    normalize_lines(FirstLanes::up_to(simd, lines - line), form, line, len, input, output);
                    line += S::F32_LANES;
                }
            }
        }
    }
    NormalizeColumns(form, lines, len, input, output).dispatch(target);
}

/// # Safety
/// That of [`normalize`], for `breadth` lines from `first` on.
#[inline(always)]
unsafe fn normalize_lines(
    breadth: impl Breadth,
    form: SoftmaxForm,
    first: usize,
    len: usize,
    input: Grid,
    output: Grid,
) {
    debug_assert!(len > 0);
    let (x_step, y_step, end) = (input.strides[2], output.strides[2], len as isize);
    // SAFETY: every access is to a place below `len` on those lines.
    unsafe {
        let (x, y) = (input.first.cast::<f32>().add(first), output.first.cast::<f32>().add(first));
        let (mut largest, mut at) = (breadth.read(x), 1);
        while at < end {
            largest = largest.at_least(breadth.read(x.offset(at * x_step)));
            at = opaque(at + 1);
        }
        if form == SoftmaxForm::Log {
            let lines = ColumnLines::new(breadth, x, x_step, len);
            let offset = log(fold::<Sum, _>(Exponentials { lines, peak: largest }));
            for at in 0..end {
                breadth.write(breadth.read(x.offset(at * x_step)) - largest - offset, y.offset(at * y_step));
            }
            return;
        }
        for at in 0..end {
            let exp = exp_nonpositive(breadth.read(x.offset(at * x_step)) - largest);
            breadth.write(exp, y.offset(at * y_step));
        }
        let factor = breadth.splat(1.0) / fold::<Sum, _>(ColumnLines::new(breadth, y, y_step, len));
        let mut at = 0;
        while at < end {
            breadth.write(breadth.read(y.offset(at * y_step)) * factor, y.offset(at * y_step));
            at = opaque(at + 1);
        }
    }
}
