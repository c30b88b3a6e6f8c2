//! How the taps of an output become its value, in the same order in every kernel.

use std::ops::Range;

use half::bf16;
use pulp::Simd;

use crate::base::order::resize::CHAIN;
use crate::base::{DType, Float};
use crate::simd::{F32s, Vector};

/// What an output makes of several taps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combination {
    /// Their weighted sum.
    Sum,
    /// The largest, or NaN if there is one.
    Max,
}

/// What a kernel is compiled for.
pub(super) trait Fold {
    /// A half type stands for any two bytes, which pass through a lane unchanged.
    type Element: Float;
    /// Whether an output can have more than one tap.
    const COMBINES: bool = true;
    const SUMS: bool = false;
    /// A value that changes no result.
    const NEUTRAL: f32 = 0.0;
}

pub(super) struct Sum;
pub(super) struct Max;
/// Copies the bits of a single tap.
pub(super) struct Move<T>(T);

impl Fold for Sum {
    type Element = f32;
    const SUMS: bool = true;
}

impl Fold for Max {
    type Element = f32;
    const NEUTRAL: f32 = f32::NEG_INFINITY;
}

impl<T: Float> Fold for Move<T> {
    type Element = T;
    const COMBINES: bool = false;
}

/// A pass over a piece, which is compiled for each [`Fold`].
pub(super) trait Pass: Sized {
    /// # Safety
    /// That of the pass, whose elements have the size of `F::Element`.
    unsafe fn run_as<F: Fold>(self);

    /// Without a `combination`, every output has one tap.
    ///
    /// # Safety
    /// That of the pass, whose elements are of type `dtype`.
    unsafe fn run(self, combination: Option<Combination>, dtype: DType) {
        // SAFETY: each arm has elements of the size of `dtype`.
        unsafe {
            match (combination, dtype) {
                (Some(Combination::Sum), DType::F32) => self.run_as::<Sum>(),
                (Some(Combination::Max), DType::F32) => self.run_as::<Max>(),
                (None, DType::F32) => self.run_as::<Move<f32>>(),
                (None, DType::F16 | DType::Bf16) => self.run_as::<Move<bf16>>(),
                _ => panic!("{dtype:?} cannot be resampled where it lies"),
            }
        }
    }
}

/// Folds `count` taps, at least one, for `N` vectors. `tap` gives the weight and the values of each.
#[inline(always)]
pub(super) fn fold<F: Fold, S: Simd, const N: usize>(
    count: usize,
    tap: impl Copy + Fn(usize) -> (F32s<S>, [F32s<S>; N]),
) -> [F32s<S>; N] {
    if const { !F::COMBINES } {
        return tap(0).1;
    }
    let mut totals = chain::<F, S, N>(0..if F::SUMS { count.min(CHAIN) } else { count }, tap);
    if const { F::SUMS } && count > CHAIN {
        // Knuth's two-sum keeps what adding each chain rounds away, so the error does not grow with their number.
        let mut lost = [F32s::zero(totals[0].simd); N];
        for start in (CHAIN..count).step_by(CHAIN) {
            let terms = chain::<F, S, N>(start..count.min(start + CHAIN), tap);
            for i in 0..N {
                let sum = totals[i] + terms[i];
                let added = sum - totals[i];
                lost[i] = lost[i] + ((totals[i] - (sum - added)) + (terms[i] - added));
                totals[i] = sum;
            }
        }
        for i in 0..N {
            // An infinite sum has lost NaN.
            totals[i] = F32s::select(lost[i].equal(lost[i]), totals[i] + lost[i], totals[i]);
        }
    }
    totals
}

#[inline(always)]
fn chain<F: Fold, S: Simd, const N: usize>(
    taps: Range<usize>,
    tap: impl Fn(usize) -> (F32s<S>, [F32s<S>; N]),
) -> [F32s<S>; N] {
    let (weight, mut totals) = tap(taps.start);
    if const { F::SUMS } {
        for total in &mut totals {
            *total = *total * weight;
        }
    }
    for index in taps.start + 1..taps.end {
        let (weight, values) = tap(index);
        for i in 0..N {
            totals[i] = if const { F::SUMS } {
                values[i].mul_add(weight, totals[i])
            } else {
                totals[i].maximum(values[i])
            };
        }
    }
    totals
}

/// Reads `len` elements, or a vector if that is less. The other lanes are zero.
///
/// # Safety
/// `len` is not 0, and those elements are readable.
#[inline(always)]
pub(super) unsafe fn read<S: Simd, T: Float>(simd: S, from: *const T, len: usize) -> F32s<S> {
    // SAFETY: neither reads more than `len` elements.
    unsafe { if len >= S::F32_LANES { F32s::read(simd, from) } else { F32s::read_partial(simd, from, len) } }
}

/// The inverse of [`read`], bit for bit.
///
/// # Safety
/// `len` is not 0, and those elements are writable.
#[inline(always)]
pub(super) unsafe fn write<S: Simd, T: Float>(value: F32s<S>, to: *mut T, len: usize) {
    // SAFETY: none writes more than `len` elements.
    unsafe {
        if const { T::IS_F32 } {
            if len >= S::F32_LANES { value.write(to) } else { value.write_partial(to, len) }
        } else if len >= S::F32_LANES {
            value.write_upper_halves(to.cast());
        } else {
            value.write_upper_halves_partial(to.cast(), len);
        }
    }
}
