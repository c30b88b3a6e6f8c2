//! The softmax of lines that lie side by side, one to a lane.

use pulp::{Simd, WithSimd};

use super::SoftmaxForm;
use crate::base::{DType, Grid};
use crate::reduce::lines::{AllLanes, Breadth, FirstLanes};
use crate::reduce::ordered::{Terms, fold};
use crate::reduce::reduction::{Reduction, Sum};
use crate::simd::{Capable, F32s, Kernel, Pair, Target, Vector, opaque};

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
                if const { S::CAPABILITIES.costly_copies } {
                    // Four exponentials at once would spill.
                    while line + 2 * S::F32_LANES <= lines {
                        normalize_lines(AllLanes::<Pair<F32s<S>>>(simd), form, line, len, input, output);
                        line += 2 * S::F32_LANES;
                    }
                } else {
                    while const { !S::IS_SCALAR } && line + 4 * S::F32_LANES <= lines {
                        normalize_lines(
                            AllLanes::<Pair<Pair<F32s<S>>>>(simd),
                            form,
                            line,
                            len,
                            input,
                            output,
                        );
                        line += 4 * S::F32_LANES;
                    }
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
        let terms = Exponentials { form, breadth, x, y, steps: [x_step, y_step], len, peak: largest };
        let ([factor, addend], mut at) = (form.finish(fold::<Sum, _>(terms)), 0);
        while at < end {
            breadth.write(breadth.read(y.offset(at * y_step)).mul_add(factor, addend), y.offset(at * y_step));
            at = opaque(at + 1);
        }
    }
}

/// The exponentials of columns `x`. Reading some also writes their unfinished results to the columns `y`.
///
/// Only [`normalize_lines`] makes one, and its fold reads each element once.
#[derive(Clone, Copy)]
struct Exponentials<B: Breadth> {
    form: SoftmaxForm,
    breadth: B,
    x: *const f32,
    y: *mut f32,
    steps: [isize; 2],
    len: usize,
    peak: B::Vector,
}

impl<B: Breadth> Terms for Exponentials<B> {
    type Vector = B::Vector;
    const STRANDS: usize = 1;
    const IS_BULKY: bool = true;

    #[inline(always)]
    fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, _: f32) -> B::Vector {
        debug_assert!(at < self.len);
        // SAFETY: the columns of both have an element at `at`.
        unsafe {
            let values = self.breadth.read(self.x.offset(at as isize * self.steps[0]));
            let (terms, unfinished) = self.form.start(values - self.peak);
            self.breadth.write(unfinished, self.y.offset(at as isize * self.steps[1]));
            terms
        }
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
