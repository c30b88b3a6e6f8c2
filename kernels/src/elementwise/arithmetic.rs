//! How a formula meets the elements in memory.

use std::marker::PhantomData;

use pulp::Simd;

use crate::base::{DType, Float};
use crate::simd::{F32s, Vector};

/// A function on vectors.
pub(super) trait Formula {
    const INPUTS: usize;
    /// The rough time for 16 elements.
    const CYCLES: u8;

    /// `T` is the type that the result will be rounded to.
    fn apply<V: Vector, T: Float>(inputs: [V; 3], parameters: [V; 2]) -> V;
}

/// A formula, and the form that elements take in registers.
pub(super) trait Arithmetic {
    type Formula: Formula;
    type Element: Float;
    /// The number of elements in 32 bits of a register.
    const PER_LANE: usize;

    fn splat<S: Simd>(simd: S, value: f32) -> F32s<S>;
    fn clamp<V: Vector>(value: V, min: V, max: V) -> V;
    /// Unless `ORDERED`, quads of lanes may trade places here, and trade back in [`Self::write`].
    ///
    /// # Safety
    /// `from` is readable for the elements of a `V`.
    unsafe fn read<V: Vector, const ORDERED: bool>(simd: V::Simd, from: *const Self::Element) -> V;
    /// # Safety
    /// `to` is writable for the elements of a `V`.
    unsafe fn write<V: Vector, const ORDERED: bool>(value: V, to: *mut Self::Element);
    /// # Safety
    /// `len` is from one element up to a register, and `from` is readable for that many.
    unsafe fn read_partial<S: Simd>(simd: S, from: *const Self::Element, len: usize) -> F32s<S>;
    /// # Safety
    /// `len` is from one element up to a register, and `to` is writable for that many.
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut Self::Element, len: usize);
    /// Fills a register with one element, or with four if `quad`.
    ///
    /// # Safety
    /// `from` is readable for that many, and the scalar target takes no quad.
    unsafe fn read_repeated<S: Simd>(simd: S, from: *const Self::Element, quad: bool) -> F32s<S>;
}

/// Computes `F` in `f32`, on elements of type `T`.
pub(super) struct InF32<F, T>(PhantomData<(F, T)>);

impl<F: Formula, T: Float> Arithmetic for InF32<F, T> {
    type Formula = F;
    type Element = T;
    const PER_LANE: usize = 1;

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: f32) -> F32s<S> {
        F32s::splat(simd, value)
    }

    #[inline(always)]
    fn clamp<V: Vector>(value: V, min: V, max: V) -> V {
        value.clamp(min, max)
    }

    #[inline(always)]
    unsafe fn read<V: Vector, const ORDERED: bool>(simd: V::Simd, from: *const T) -> V {
        // SAFETY: either way moves one `V`.
        unsafe {
            if const { ORDERED || !matches!(T::DTYPE, DType::Bf16) } {
                V::read(simd, from)
            } else {
                V::read_unordered(simd, from)
            }
        }
    }

    #[inline(always)]
    unsafe fn write<V: Vector, const ORDERED: bool>(value: V, to: *mut T) {
        // SAFETY: either way moves one `V`.
        unsafe {
            if const { ORDERED || !matches!(T::DTYPE, DType::Bf16) } {
                value.write(to)
            } else {
                value.write_unordered(to)
            }
        }
    }

    #[inline(always)]
    unsafe fn read_partial<S: Simd>(simd: S, from: *const T, len: usize) -> F32s<S> {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: a lane holds one element, so `len` counts both.
        unsafe { F32s::read_partial(simd, from, len) }
    }

    #[inline(always)]
    unsafe fn write_partial<S: Simd>(value: F32s<S>, to: *mut T, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: a lane holds one element, so `len` counts both.
        unsafe { value.write_partial(to, len) }
    }

    #[inline(always)]
    unsafe fn read_repeated<S: Simd>(simd: S, from: *const T, quad: bool) -> F32s<S> {
        debug_assert!(!(quad && S::IS_SCALAR));
        // SAFETY: each side reads the elements that `quad` names.
        unsafe {
            if const { !S::IS_SCALAR } && quad {
                F32s::read_repeated_quad(simd, from)
            } else {
                F32s::read_repeated(simd, from)
            }
        }
    }
}
