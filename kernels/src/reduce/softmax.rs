//! Softmax: find the largest value, sum the exponentials of the differences from it, and scale.
//!
//! Element `i` of a line goes to partial sum `i % 16`. Every 1024 elements those are added to 16
//! totals, which keeps long lines accurate, and the totals are then folded in halves. That order is
//! the same on every target and along every axis, so neither changes a value.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use pulp::{Simd, WithSimd};

use crate::base::{DType, Float, Grid, MAX_LANES, Scratch, with_float};
use crate::elementwise::copy_image;
use crate::math::exp_nonpositive;
use crate::simd::{F32s, Kernel, Pair, Target, Vector};

const SUMS: usize = MAX_LANES;
const STRETCH: usize = 1024;
/// The most lines that are worked on side by side.
const COLUMNS: usize = 64;

/// The longest line that runs faster as a column, even if it must be copied into one.
const SHORT_LINE: usize = 24;
/// The fewest short rows that repay being copied into columns.
const MANY_LINES: usize = 8;
/// The most columns that leave so many lanes idle that they run faster as rows.
const FEW_COLUMNS: usize = 4;

/// How lines lie while they are computed.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Each is a run of adjacent elements.
    Rows,
    /// Side by side, one to a lane.
    Columns,
}

impl Method {
    /// The number of lines that are copied at a time.
    fn group(self) -> usize {
        match self {
            Self::Rows => SUMS,
            Self::Columns => COLUMNS,
        }
    }
}

/// The softmax of `lines` lines of `len` elements in each plane of two grids.
#[derive(Clone, Copy)]
pub struct Softmax {
    size: [usize; 3],
    input: Grid,
    output: Grid,
}

impl Softmax {
    /// `size` is planes, lines and the length of a line. Panics if the types differ.
    pub fn new(size: [usize; 3], input: Grid, output: Grid) -> Self {
        assert_eq!(input.dtype, output.dtype);
        Self { size, input, output }
    }

    /// The method that suits the lines where they lie, if any does.
    fn direct(&self) -> Option<Method> {
        let [_, lines, len] = self.size;
        let adjacent = |axis: usize| self.input.strides[axis] == 1 && self.output.strides[axis] == 1;
        let narrow = self.output.strides[2].unsigned_abs() <= FEW_COLUMNS;
        if adjacent(1) && (len <= SHORT_LINE || !narrow) {
            Some(Method::Columns)
        } else if adjacent(2) && (len > SHORT_LINE || lines < MANY_LINES) {
            Some(Method::Rows)
        } else {
            None
        }
    }

    /// The method for lines that are copied into scratch first.
    fn gathered(&self) -> Method {
        if self.size[2] <= SHORT_LINE { Method::Columns } else { Method::Rows }
    }

    /// The scratch that [`Self::run`] needs. It does not grow if lines or planes are left out.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.scratch_len())
    }

    fn scratch_len(&self) -> usize {
        let [_, lines, len] = self.size;
        match (self.direct(), self.output.dtype) {
            (Some(_), DType::F32) => 0,
            (Some(Method::Rows), _) => len,
            (Some(Method::Columns), _) => len.saturating_mul(lines.min(COLUMNS)),
            (None, _) => len.saturating_mul(lines.min(self.gathered().group())),
        }
    }

    /// # Safety
    /// The input is readable, and the output is writable and meets no element twice. They share
    /// memory only by being the same grid.
    pub unsafe fn run(&self, target: Target, mut scratch: Scratch<'_>) {
        let (Self { size: [planes, lines, len], input, output }, direct) = (*self, self.direct());
        if self.size.contains(&0) {
            return;
        }
        let buffer = scratch.take::<f32>(self.scratch_len()).as_mut_ptr();
        let method = direct.unwrap_or(self.gathered());
        let group = if direct == Some(Method::Rows) { lines } else { method.group() };
        for plane in 0..planes {
            for line in (0..lines).step_by(group) {
                let size = [1, group.min(lines - line), len];
                let (input, output) = (input.at([plane, line, 0]), output.at([plane, line, 0]));
                let mut copy = Grid::dense(buffer.cast(), DType::F32, size);
                if method == Method::Columns {
                    copy.strides = [copy.strides[0], 1, size[1] as isize];
                }
                // SAFETY: the lines are the caller's, and the buffer was sized for this method.
                unsafe {
                    if direct.is_none() {
                        copy_image(target, input.image(size), copy.image(size));
                        normalize(target, method, Self::new(size, copy, copy), buffer);
                        copy_image(target, copy.image(size), output.image(size));
                    } else {
                        normalize(target, method, Self::new(size, input, output), buffer);
                    }
                }
            }
        }
    }
}

/// # Safety
/// That of [`Softmax::run`], for one plane that lies as `method` says. For the half types, `buffer`
/// holds one row, or all of at most [`COLUMNS`] columns.
unsafe fn normalize(target: Target, method: Method, plane: Softmax, buffer: *mut f32) {
    with_float!(plane.output.dtype, T => {
        Normalize::<T> { method, plane, buffer, element: PhantomData }.dispatch(target)
    });
}

/// Made only by [`normalize`], whose caller vouches for the memory.
struct Normalize<T> {
    method: Method,
    plane: Softmax,
    buffer: *mut f32,
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for Normalize<T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { method, plane: Softmax { size: [_, lines, len], input, output }, buffer, .. } = self;
        // An f32 output has room for the exponentials.
        let in_output = T::DTYPE == DType::F32;
        let line = |index: usize| {
            let (x, y) = (input.at([0, index, 0]).first.cast::<T>(), output.at([0, index, 0]).first.cast());
            Line { x, y, exps: if in_output { y.cast() } else { buffer }, len }
        };
        // SAFETY: the caller of `normalize` vouches for the lines and the buffer.
        unsafe {
            if method == Method::Rows {
                for index in 0..lines {
                    line(index).normalize_row(simd);
                }
                return;
            }
            let (x_step, y_step) = (input.strides[2], output.strides[2]);
            let steps = [x_step, if in_output { y_step } else { lines as isize }, y_step];
            let mut index = 0;
            while const { !S::IS_SCALAR } && index + 4 * S::F32_LANES <= lines {
                line(index).normalize_columns(Whole::<Pair<Pair<F32s<S>>>>(simd), steps);
                index += 4 * S::F32_LANES;
            }
            while index < lines {
                line(index).normalize_columns(Partial(simd, S::F32_LANES.min(lines - index)), steps);
                index += S::F32_LANES;
            }
        }
    }
}

/// A number of adjacent elements, and how to move them. The methods require that they exist.
trait Span: Copy {
    type Vector: Vector;

    unsafe fn read<T: Float>(self, from: *const T) -> Self::Vector;
    unsafe fn write<T: Float>(self, value: Self::Vector, to: *mut T);
}

#[derive(Clone, Copy)]
struct Whole<V: Vector>(V::Simd);

impl<V: Vector> Span for Whole<V> {
    type Vector = V;

    #[inline(always)]
    unsafe fn read<T: Float>(self, from: *const T) -> V {
        // SAFETY: the caller's promise.
        unsafe { V::read(self.0, from) }
    }

    #[inline(always)]
    unsafe fn write<T: Float>(self, value: V, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { value.write(to) }
    }
}

/// From one element up to a register.
#[derive(Clone, Copy)]
struct Partial<S>(S, usize);

impl<S: Simd> Span for Partial<S> {
    type Vector = F32s<S>;

    #[inline(always)]
    unsafe fn read<T: Float>(self, from: *const T) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe { F32s::read_partial(self.0, from, self.1) }
    }

    #[inline(always)]
    unsafe fn write<T: Float>(self, value: F32s<S>, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { value.write_partial(to, self.1) }
    }
}

/// A line that is not empty, and a place for its exponentials. The methods require that all exist.
struct Line<T> {
    x: *const T,
    exps: *mut f32,
    y: *mut T,
    len: usize,
}

impl<T: Float> Line<T> {
    #[inline(always)]
    unsafe fn normalize_row<S: Simd>(self, simd: S) {
        let (Self { x, exps, y, len }, lanes) = (self, S::F32_LANES);
        // SAFETY: every access is below `len`.
        unsafe {
            // A NaN need not win here: it spreads through the sum.
            let mut largest = F32s::splat(simd, f32::NEG_INFINITY);
            let mut at = 0;
            while at + 4 * lanes <= len {
                let four = Pair::<Pair<F32s<S>>>::read(simd, x.add(at));
                let [a, b, c, d] = four.registers();
                largest = largest.at_least(a.at_least(b).at_least(c.at_least(d)));
                at += 4 * lanes;
            }
            while at < len {
                let count = lanes.min(len - at);
                largest = largest.at_least(F32s::read_partial(simd, x.add(at), count).splice(count, largest));
                at += lanes;
            }
            let largest = largest.fold(
                #[inline(always)]
                |a, b| a.at_least(b),
            );

            let (zero, registers) = (F32s::zero(simd), SUMS / lanes);
            let mut totals = [zero; SUMS];
            for start in (0..len).step_by(STRETCH) {
                let (mut sums, end) = ([zero; SUMS], len.min(start + STRETCH));
                let mut at = start;
                while const { !S::IS_SCALAR } && at + 4 * lanes <= end {
                    let four = Pair::<Pair<F32s<S>>>::read(simd, x.add(at));
                    let four = exp_nonpositive(four - Pair::<Pair<F32s<S>>>::repeat(largest));
                    four.write(exps.add(at));
                    for (index, register) in four.registers().into_iter().enumerate() {
                        sums[index % registers] = sums[index % registers] + register;
                    }
                    at += 4 * lanes;
                }
                while at < end {
                    for sum in &mut sums[..registers] {
                        if at < end {
                            let count = lanes.min(end - at);
                            let value = F32s::read_partial(simd, x.add(at), count).splice(count, largest);
                            let exp = exp_nonpositive(value - largest);
                            exp.write_partial(exps.add(at), count);
                            *sum = *sum + exp.splice(count, zero);
                            at += lanes;
                        }
                    }
                }
                for index in 0..registers {
                    totals[index] = totals[index] + sums[index];
                }
            }
            let total = fold_halves(&mut totals[..registers]).fold(
                #[inline(always)]
                |a, b| a + b,
            );

            let factor = F32s::splat(simd, 1.0) / total;
            let whole = len / lanes * lanes;
            for at in (0..whole).step_by(lanes) {
                (F32s::read(simd, exps.add(at)) * factor).write(y.add(at));
            }
            if whole < len {
                let exps = F32s::read_partial(simd, exps.add(whole), len - whole);
                (exps * factor).write_partial(y.add(whole), len - whole);
            }
        }
    }

    /// Does the lines that `span` covers. `steps` lead along them in `x`, `exps` and `y`.
    #[inline(always)]
    unsafe fn normalize_columns(self, span: impl Span, [x_step, exp_step, y_step]: [isize; 3]) {
        let Self { x, exps, y, len } = self;
        // SAFETY: every access is to a place below `len` on the lines, and the totals are filled first.
        unsafe {
            let mut largest = span.read(x);
            for at in 1..len as isize {
                largest = largest.at_least(span.read(x.offset(at * x_step)));
            }

            let zero = largest.constant(0.0);
            // Clearing all of them would take longer than a short line does.
            let mut totals = [MaybeUninit::uninit(); SUMS];
            let totals = &mut totals[..len.next_power_of_two().min(SUMS)];
            totals.fill(MaybeUninit::new(zero));
            let totals = totals.assume_init_mut();
            for start in (0..len).step_by(STRETCH) {
                let end = len.min(start + STRETCH);
                for (first, total) in (start..end).zip(&mut *totals) {
                    let mut sum = zero;
                    for at in (first as isize..end as isize).step_by(SUMS) {
                        let exp = exp_nonpositive(span.read(x.offset(at * x_step)) - largest);
                        span.write(exp, exps.offset(at * exp_step));
                        sum = sum + exp;
                    }
                    *total = *total + sum;
                }
            }

            let factor = zero.constant(1.0) / fold_halves(totals);
            for at in 0..len as isize {
                span.write(span.read(exps.offset(at * exp_step)) * factor, y.offset(at * y_step));
            }
        }
    }
}

/// Adds the upper half of `sums`, whose length is a power of two, to the lower until one is left.
#[inline(always)]
fn fold_halves<V: Vector>(sums: &mut [V]) -> V {
    let mut half = sums.len() / 2;
    while half > 0 {
        for index in 0..half {
            sums[index] = sums[index] + sums[half + index];
        }
        half /= 2;
    }
    sums[0]
}
