//! Choosing how an operator meets its operands.

use half::{bf16, f16};

use super::batch::{Holding, Stream};
use super::copy::copy_grid;
use super::cutter::BatchCutter;
use super::functions::Function;
use super::operator::{Operator, kernel_for};
use super::{gathered, in_rows, widened};
use crate::base::tuning::elementwise::LONG_ROW;
use crate::base::{DType, Float, Grid};
use crate::math::COMMON_EXPONENTS;
use crate::simd::Target;

impl Operator {
    /// Computes `len` adjacent elements of one type, at the least cost for the call itself. Inputs
    /// whose bits are set in `scalars` are one element. Tells whether it has a kernel for that.
    ///
    /// # Safety
    /// - There are as many inputs as the function has.
    /// - They are readable and the output is writable, as elements of `dtype`.
    /// - An input shares memory with the output only by being the same elements.
    #[inline(always)]
    pub unsafe fn try_run_flat<const INPUTS: usize>(
        &self,
        target: Target,
        dtype: DType,
        len: usize,
        inputs: [*mut u8; INPUTS],
        scalars: usize,
        output: *mut u8,
    ) -> bool {
        debug_assert!(INPUTS == self.function.entry().inputs && scalars >> INPUTS == 0);
        let (Some(kernel), None) =
            (kernel_for(self.function, target, dtype, scalars, Holding::One), self.second_pass())
        else {
            return false;
        };
        let input = |index: usize| Stream { first: inputs[index.min(INPUTS - 1)], stride: 0 };
        let batch = self.batch(1, len, [input(0), input(1), input(2)], Stream { first: output, stride: 0 });
        let cutter = BatchCutter { target, kernel, held: scalars, then: None, element_bytes: dtype.size() };
        // SAFETY: the batch is one row of the operands, and the kernel holds the scalars.
        unsafe { cutter.run(&batch) };
        true
    }

    /// Computes every element of `size`, which is planes, rows and the length of a row. Panics
    /// unless there are as many inputs as the function has.
    ///
    /// # Safety
    /// - The inputs are readable, and the output is writable and meets no element twice.
    /// - An input shares memory with the output only by being the same grid.
    pub unsafe fn run(&self, target: Target, size: [usize; 3], inputs: &[Grid], output: &Grid) {
        assert_eq!(inputs.len(), self.function.entry().inputs);
        if size.contains(&0) {
            return;
        }
        debug_assert!((0..3).all(|axis| size[axis] == 1 || output.strides[axis] != 0));
        // SAFETY: each way asks the same of the operands, and has its further conditions checked here.
        unsafe {
            if self.function == Function::Pow
                && let Some((function, inputs)) = cheaper_pow(size, inputs[0], inputs[1])
            {
                return Self { function, ..*self }.run(target, size, &inputs, output);
            }
            // The driver aligns and streams long rows, and holds what repeats. Short ones need fetching ahead.
            let copies_short_rows =
                self.is_copy() && size[2] < LONG_ROW && !inputs[0].strides[1..].contains(&0);
            if !copies_short_rows && in_rows::try_run(self, target, size, inputs, output) {
                return;
            }
            if self.is_copy() {
                if inputs[0] != *output {
                    copy_grid(target, size, inputs[0], *output);
                }
            } else if inputs.iter().all(|input| input.dtype == output.dtype)
                && self.cutter(target, output.dtype, 0, Holding::One).is_some()
            {
                gathered::run(self, target, size, inputs, *output);
            } else {
                widened::run(self, target, size, inputs, *output);
            }
        }
    }
}

/// A function and its inputs that give the same values as `Pow`, if the exponent is a common scalar.
///
/// # Safety
/// The exponent is readable, and `size` is not empty.
unsafe fn cheaper_pow(size: [usize; 3], base: Grid, exponent: Grid) -> Option<(Function, [Grid; 2])> {
    debug_assert!(!size.contains(&0));
    if (0..3).any(|axis| size[axis] > 1 && exponent.strides[axis] != 0) {
        return None;
    }
    // SAFETY: this is the exponent's one element.
    let value = unsafe {
        match exponent.dtype {
            DType::F32 => exponent.first.cast::<f32>().read(),
            DType::F16 => exponent.first.cast::<f16>().read().widen(),
            DType::Bf16 => exponent.first.cast::<bf16>().read().widen(),
            _ => crate::base::not_a_float(),
        }
    };
    match value {
        2.0 => Some((Function::Mul, [base, base])),
        _ => COMMON_EXPONENTS.contains(&value).then_some((Function::CommonPow, [base, exponent])),
    }
}
