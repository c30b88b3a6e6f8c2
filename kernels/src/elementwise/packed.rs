//! The functions that some CPUs compute on `f16`s as they are, two to a lane.
//!
//! Each rounds once. Computing in `f32` and rounding again gives the same value, since `f32` has
//! more than twice the digits. Rounding keeps the order of numbers, so it commutes with a clamp.

use std::marker::PhantomData;

use half::f16;
use pulp::Simd;

use super::Function;
use super::driver::Driver;
use super::job::{Job, Run};
use super::method::{Formula, Method};
use crate::base::Float;
use crate::simd::{Extension, F32s, Kernel, Target, Vector, packed_f16};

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
                    // SAFETY: `run` alone applies these formulas.
                    unsafe { $formula }
                }
            }
        )+

        /// The kernel for `function` on an available target, if it has one and this CPU can run it.
        #[inline]
        pub(super) fn kernel(function: Function, target: Target, held: usize) -> Option<Run> {
            let kernel: Run = match (function, held) {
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
/// That of [`Run`], for a job that spreads nothing, on a CPU with `f16` arithmetic.
unsafe fn run<F: Formula, const HELD: usize>(_: Target, job: &Job) {
    // SAFETY: the caller's promise.
    unsafe { Driver::<Packed<F>, HELD, false>::new(job).on_packed_f16() }
}

/// Computes `F` on the bits of the elements as they are.
struct Packed<F>(PhantomData<F>);

impl<F: Formula> Method for Packed<F> {
    type Formula = F;
    type Element = f16;
    const PER_LANE: usize = 2;

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: f32) -> F32s<S> {
        packed_f16::splat_rounded(simd, value)
    }

    #[inline(always)]
    fn clamp<V: Vector>(value: V, min: V, max: V) -> V {
        // SAFETY: `run` alone uses this method.
        unsafe { packed_f16::at_most(packed_f16::at_least(value, min), max) }
    }

    #[inline(always)]
    unsafe fn read<V: Vector, const ORDERED: bool>(simd: V::Simd, from: *const f16) -> V {
        // SAFETY: the caller's promise. Whole vectors need no alignment.
        unsafe { V::read(simd, from.cast::<f32>()) }
    }

    #[inline(always)]
    unsafe fn write<V: Vector, const ORDERED: bool>(value: V, to: *mut f16) {
        // SAFETY: the caller's promise. Whole vectors need no alignment.
        unsafe { value.write(to.cast::<f32>()) }
    }

    #[inline(always)]
    unsafe fn read_partial<S: Simd>(simd: S, from: *const f16, len: usize) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe { packed_f16::read_partial(simd, from, len) }
    }

    #[inline(always)]
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut f16, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { packed_f16::write_partial(value, to, len) }
    }

    #[inline(always)]
    unsafe fn read_repeated<S: Simd>(simd: S, from: *const f16, quad: bool) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe {
            if quad {
                packed_f16::read_repeated_quad(simd, from)
            } else {
                packed_f16::splat(simd, from.read())
            }
        }
    }
}
