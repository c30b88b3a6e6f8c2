//! Converting rows of adjacent elements. A row's last vector overlaps the one before it, and so stays whole.
//!
//! Scales that vary along a row come from a table, which also has their reciprocals. For short rows the table
//! repeats, so that many run as one.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use pulp::{Simd, WithSimd};

use super::formulas::{Dequantize, Formula, Quantize, Saturate, Steps, has_safe_reciprocal};
use super::{INPUT, OUTPUT, Operands, SCALES, ZERO_POINTS};
use crate::base::tuning::elementwise::{ALIGN_FROM, LONG_ROW};
use crate::base::tuning::int8_convert::TABULATED_SCALES;
use crate::base::{Grid, MAX_VECTOR_BYTES, with_float};
use crate::int8::quantization::flip_of;
use crate::simd::{Bytes, F32s, I32s, Kernel, Target, vectorised};

/// # Safety
/// That of [`convert`](super::convert), for one plane whose rows are adjacent elements in the input and the output.
pub(super) unsafe fn convert(target: Target, [rows, len]: [usize; 2], operands: &Operands) {
    let adjacent = [INPUT, OUTPUT].iter().all(|&side| operands[side].strides[1] == len as isize);
    let [_, down, along] = operands[SCALES].strides;
    if along == 0 || len == 1 {
        let size = if adjacent && down == 0 { [1, rows * len] } else { [rows, len] };
        // SAFETY: these are the same elements.
        return unsafe { dispatch(target, size, operands, None) };
    }
    // Whole vectors if they fit, but no more than the rows repay.
    let (fit, whole) = ((TABULATED_SCALES / len).min(rows.isqrt() * 4).min(rows), MAX_VECTOR_BYTES);
    let unit = whole >> len.trailing_zeros().min(whole.ilog2());
    let joined = if !adjacent || len >= LONG_ROW {
        1
    } else if fit < unit {
        fit
    } else {
        fit / unit * unit
    };
    let mut table = MaybeUninit::uninit();
    for start in (0..len).step_by(TABULATED_SCALES) {
        let (part, len) = (operands.map(|grid| grid.at([0, 0, start])), TABULATED_SCALES.min(len - start));
        let longer = part.map(|grid| Grid { strides: [0, grid.strides[1] * joined as isize, 1], ..grid });
        let rest = part.map(|grid| grid.at([0, rows / joined * joined, 0]));
        // SAFETY: the table repeats once for each row that is joined, and those rows are adjacent.
        unsafe {
            let table = Table::new(target, &mut table, &part, len, joined);
            dispatch(target, [rows / joined, joined * len], &longer, Some(table));
            if rows % joined != 0 {
                dispatch(target, [1, rows % joined * len], &rest, Some(table));
            }
        }
    }
}

/// [`Steps`] for each column, and for a whole vector at least.
#[derive(Clone, Copy)]
struct Table<'a> {
    scales: &'a [f32],
    reciprocals: &'a [f32],
    zero_points: &'a [i32],
    multiplies: bool,
}

#[repr(align(64))]
struct TableMemory([[MaybeUninit<f32>; TABULATED_SCALES]; 2], [MaybeUninit<i32>; TABULATED_SCALES]);

impl<'a> Table<'a> {
    /// # Safety
    /// The scales and zero points of `len` columns are readable, and so many `repeats` of them fit a table.
    unsafe fn new(
        target: Target,
        memory: &'a mut MaybeUninit<TableMemory>,
        operands: &Operands,
        len: usize,
        repeats: usize,
    ) -> Self {
        // SAFETY: the memory holds nothing that needs initialising.
        let TableMemory([scales, reciprocals], zero_points) = unsafe { memory.assume_init_mut() };
        let (mut multiplies, step) = (true, operands[SCALES].strides[2]);
        let (from, stored) = (operands[SCALES].first.cast::<f32>(), operands[ZERO_POINTS].first);
        let flip = flip_of(operands[ZERO_POINTS].dtype);
        vectorised(
            target,
            #[inline(always)]
            || {
                let columns = (&mut scales[..len], &mut reciprocals[..len], &mut zero_points[..len]);
                // SAFETY: both read the columns alone. A constant step lets the compiler load vectors.
                multiplies = unsafe {
                    match step {
                        1 => tabulate(from, stored, 1, flip, columns),
                        _ => tabulate(from, stored, step, flip, columns),
                    }
                };
            },
        );
        let filled = (len * repeats).max(MAX_VECTOR_BYTES);
        // SAFETY: the loop has written `len` of each.
        unsafe {
            Self {
                scales: repeated(&mut scales[..filled], len),
                reciprocals: repeated(&mut reciprocals[..filled], len),
                zero_points: repeated(&mut zero_points[..filled], len),
                multiplies,
            }
        }
    }

    /// # Safety
    /// The table has a vector of bytes' worth of columns from `at` on.
    #[inline(always)]
    unsafe fn steps<S: Simd>(&self, simd: S, at: usize) -> Steps<S> {
        debug_assert!(at + Bytes::<S>::LEN <= self.scales.len());
        let mut steps = uniform_steps(simd, 1.0, 0);
        for i in 0..4 {
            let at = at + i * S::F32_LANES;
            // SAFETY: this is one of the four vectors.
            unsafe {
                steps.scales[i] = F32s::read(simd, self.scales.as_ptr().add(at));
                steps.reciprocals[i] = F32s::read(simd, self.reciprocals.as_ptr().add(at));
                steps.zero_points[i] = I32s::read(simd, self.zero_points.as_ptr().add(at));
            }
        }
        Steps { multiplies: self.multiplies, ..steps }
    }
}

/// The scales, the reciprocals and the zero points of a table.
type Columns<'a> = (&'a mut [MaybeUninit<f32>], &'a mut [MaybeUninit<f32>], &'a mut [MaybeUninit<i32>]);

/// Writes the columns, which have one length, and tells whether all their reciprocals are safe.
///
/// # Safety
/// So many scales and zero points are readable, `step` apart.
#[inline(always)]
unsafe fn tabulate(
    from: *const f32,
    stored: *const u8,
    step: isize,
    flip: u8,
    (scales, reciprocals, zero_points): Columns<'_>,
) -> bool {
    let mut multiplies = true;
    for at in 0..scales.len() {
        // SAFETY: this is one of the columns.
        let (scale, zero_point) =
            unsafe { (from.offset(at as isize * step).read(), stored.offset(at as isize * step).read()) };
        multiplies &= has_safe_reciprocal(scale);
        scales[at].write(scale);
        reciprocals[at].write(1.0 / scale);
        zero_points[at].write((zero_point ^ flip).into());
    }
    multiplies
}

/// Fills `values` with repeats of the first `len`.
///
/// # Safety
/// Those are initialised, and are at least one.
unsafe fn repeated<T: Copy>(values: &mut [MaybeUninit<T>], mut len: usize) -> &[T] {
    while len < values.len() {
        values.copy_within(..len.min(values.len() - len), len);
        len *= 2;
    }
    // SAFETY: the loop has written the others.
    unsafe { values.assume_init_ref() }
}

#[inline(always)]
fn uniform_steps<S: Simd>(simd: S, scale: f32, zero_point: i32) -> Steps<S> {
    Steps {
        scales: [F32s::splat(simd, scale); 4],
        reciprocals: [F32s::splat(simd, 1.0 / scale); 4],
        zero_points: [I32s::splat(simd, zero_point); 4],
        multiplies: has_safe_reciprocal(scale),
    }
}

/// # Safety
/// That of [`convert`]. The `table` covers a row, or without one each row has one scale.
unsafe fn dispatch(target: Target, size: [usize; 2], operands: &Operands, table: Option<Table<'_>>) {
    /// Declared here, so that nothing else can make one.
    struct ConvertRows<'a, F>([usize; 2], &'a Operands, Option<Table<'a>>, PhantomData<F>);

    impl<F: Formula> WithSimd for ConvertRows<'_, F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self([rows, len], operands, table, _) = self;
            let &[output, input, scales, zero_points] = operands;
            let flip = flip_of(if output.dtype.is_byte() { output.dtype } else { input.dtype });
            for row in 0..rows {
                let from = input.first.cast::<F::From>().wrapping_offset(row as isize * input.strides[1]);
                let to = output.first.cast::<F::To>().wrapping_offset(row as isize * output.strides[1]);
                // SAFETY: this is one of the rows that `dispatch` was given.
                unsafe {
                    if let Some(table) = &table {
                        convert_row::<S, F>(
                            simd,
                            #[inline(always)]
                            |at| table.steps(simd, at),
                            flip,
                            from,
                            to,
                            len,
                        );
                    } else {
                        let at = row as isize * scales.strides[1];
                        let scale = scales.first.cast::<f32>().offset(at).read();
                        let zero_point = i32::from(zero_points.first.offset(at).read() ^ flip);
                        let steps = uniform_steps(simd, scale, zero_point);
                        convert_row::<S, F>(
                            simd,
                            #[inline(always)]
                            |_| steps,
                            flip,
                            from,
                            to,
                            len,
                        );
                    }
                }
            }
        }
    }

    match (operands[INPUT].dtype, operands[OUTPUT].dtype) {
        (from, to) if from.is_byte() && to.is_byte() => {
            ConvertRows::<Saturate>(size, operands, table, PhantomData).dispatch(target)
        }
        (from, to) if to.is_byte() => {
            with_float!(from, F => ConvertRows::<Quantize<F>>(size, operands, table, PhantomData).dispatch(target))
        }
        (_, to) => {
            with_float!(to, F => ConvertRows::<Dequantize<F>>(size, operands, table, PhantomData).dispatch(target))
        }
    }
}

/// `steps` is asked for a column from which a whole vector lies within the row, or for the first.
///
/// # Safety
/// `len` is not zero, and so many elements are readable at `from` and writable at `to`, which do not overlap.
#[inline(always)]
unsafe fn convert_row<S: Simd, F: Formula>(
    simd: S,
    steps: impl Fn(usize) -> Steps<S>,
    flip: u8,
    from: *const F::From,
    to: *mut F::To,
    len: usize,
) {
    let whole = Bytes::<S>::LEN;
    let Some(last) = len.checked_sub(whole) else {
        // SAFETY: this is the row.
        return unsafe { F::apply(simd, &steps(0), flip, from, to, len) };
    };
    // In a long row the second vector overlaps the first, which aligns the wider side.
    let place = match size_of::<F::From>() > size_of::<F::To>() {
        true => from.addr() / size_of::<F::From>(),
        false => to.addr() / size_of::<F::To>(),
    };
    let (mut at, mut next) = (0, if len >= ALIGN_FROM { whole - place % whole } else { whole });
    loop {
        // SAFETY: `at` is at most `last`.
        unsafe { F::apply(simd, &steps(at), flip, from.add(at), to.add(at), whole) };
        if at == last {
            return;
        }
        (at, next) = (next.min(last), next + whole);
    }
}
