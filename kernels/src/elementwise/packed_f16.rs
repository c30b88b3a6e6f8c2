//! The functions that some CPUs compute on `f16`s as they are, two to a lane.
//!
//! Each rounds once. Computing in `f32` and rounding again gives the same value, since `f32` has
//! more than twice the digits. Rounding keeps the order of numbers, so it commutes with a clamp.

use std::marker::PhantomData;

use half::f16;
use pulp::Simd;

use super::arithmetic::{Arithmetic, Formula};
use super::batch::{BatchKernel, RowBatch};
use super::driver::Driver;
use super::functions::Function;
use crate::base::Float;
use crate::simd::{Extension, F32s, Target, Vector, packed_f16};

/// Declares the formulas, and the sets of inputs that their kernels hold, as `functions.rs` does.
macro_rules! functions {
    ($($Name:ident($($input:ident),+ $(; $($parameter:ident),+)?) [$($form:literal),+] => $formula:expr,)+) => {
        $(
            struct $Name;

            impl Formula for $Name {
                const INPUTS: usize = [$(stringify!($input)),+].len();
                const CYCLES: u8 = 1;

                #[inline(always)]
                fn apply<V: Vector, T: Float>([$($input,)+ ..]: [V; 3], [$($($parameter,)+)? ..]: [V; 2]) -> V {
                    // SAFETY: `run` alone applies these formulas, on a CPU with `f16` arithmetic.
                    unsafe { $formula }
                }
            }
        )+

        /// The kernel for `function` on an available target, if it has one and this CPU can run it.
        #[inline]
        pub(super) fn kernel(function: Function, target: Target, held: usize) -> Option<BatchKernel> {
            if const { !packed_f16::IS_COMPILED } {
                return None;
            }
            let kernel: BatchKernel = match (function, held) {
                $($((Function::$Name, $form) => run::<$Name, $form>,)+)+
                _ => return None,
            };
            target.has(Extension::F16Arithmetic).then_some(kernel)
        }
    };
}

functions! {
    Abs(x) [0] => packed_f16::abs(x),
    Neg(x) [0] => packed_f16::neg(x),
    Floor(x) [0] => packed_f16::floor(x),
    Ceil(x) [0] => packed_f16::ceil(x),
    Round(x) [0] => packed_f16::round(x),
    Sqrt(x) [0] => packed_f16::sqrt(x),
    Reciprocal(x) [0] => packed_f16::div(V::repeat(packed_f16::splat(x.simd(), f16::ONE)), x),
    Clamp(x; min, max) [0] => packed_f16::at_most(packed_f16::at_least(x, min), max),
    Add(a, b) [0, 0b10] => packed_f16::add(a, b),
    Sub(a, b) [0, 0b01, 0b10] => packed_f16::sub(a, b),
    Mul(a, b) [0, 0b10] => packed_f16::mul(a, b),
    Div(a, b) [0, 0b01, 0b10] => packed_f16::div(a, b),
    Min(a, b) [0, 0b10] => packed_f16::min(a, b),
    Max(a, b) [0, 0b10] => packed_f16::max(a, b),
    Prelu(x, slope) [0, 0b10] => packed_f16::scale_negatives(x, slope),
}

/// # Safety
/// That of [`BatchKernel`], for a batch that spreads nothing, on a target with `f16` arithmetic.
unsafe fn run<F: Formula, const HELD: usize>(target: Target, batch: &RowBatch) {
    debug_assert!(target.has(Extension::F16Arithmetic));
    // SAFETY: the batch suits this kernel, and a target has only extensions that the CPU has.
    unsafe { packed_f16::enter(Driver::<Packed<F>, HELD, false>::new(batch)) }
}

/// Computes `F` on the bits of the elements as they are.
struct Packed<F>(PhantomData<F>);

impl<F: Formula> Arithmetic for Packed<F> {
    type Formula = F;
    type Element = f16;
    const PER_LANE: usize = 2;

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: f32) -> F32s<S> {
        packed_f16::splat_rounded(simd, value)
    }

    #[inline(always)]
    fn clamp<V: Vector>(value: V, min: V, max: V) -> V {
        // SAFETY: `run` alone uses this arithmetic, on a CPU that has it.
        unsafe { packed_f16::at_most(packed_f16::at_least(value, min), max) }
    }

    #[inline(always)]
    unsafe fn read<V: Vector, const ORDERED: bool>(simd: V::Simd, from: *const f16) -> V {
        // SAFETY: a `V` spans the same bytes as `f32`s, which it moves at any alignment.
        unsafe { V::read(simd, from.cast::<f32>()) }
    }

    #[inline(always)]
    unsafe fn write<V: Vector, const ORDERED: bool>(value: V, to: *mut f16) {
        // SAFETY: a `V` spans the same bytes as `f32`s, which it moves at any alignment.
        unsafe { value.write(to.cast::<f32>()) }
    }

    #[inline(always)]
    unsafe fn read_partial<S: Simd>(simd: S, from: *const f16, len: usize) -> F32s<S> {
        debug_assert!((1..=2 * S::F32_LANES).contains(&len));
        // SAFETY: `len` elements exist, and fit a register.
        unsafe { packed_f16::read_partial(simd, from, len) }
    }

    #[inline(always)]
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut f16, len: usize) {
        debug_assert!((1..=2 * S::F32_LANES).contains(&len));
        // SAFETY: `len` elements exist, and fit a register.
        unsafe { packed_f16::write_partial(value, to, len) }
    }

    #[inline(always)]
    unsafe fn read_repeated<S: Simd>(simd: S, from: *const f16, quad: bool) -> F32s<S> {
        // SAFETY: each side reads the elements that `quad` names.
        unsafe {
            if quad {
                packed_f16::read_repeated_quad(simd, from)
            } else {
                packed_f16::splat(simd, from.read())
            }
        }
    }
}
