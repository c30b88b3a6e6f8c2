//! Two vectors that take each step together.
//!
//! A formula is one long chain of dependent instructions. Unrolling a loop puts such chains one
//! after another, where they clog the CPU's scheduler. A pair interleaves them.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

use super::{F32s, Lanes, Mask, Vector};
use crate::base::{DType, Float};

/// Two vectors, or two masks, as one of twice the length.
#[derive(Clone, Copy)]
pub(crate) struct Pair<V>(V, V);

/// Defines methods that do the same to both halves.
macro_rules! both {
    ($($method:ident($($operand:ident),*) -> $Output:ty;)+) => {$(
        #[inline(always)]
        fn $method(self $(, $operand: impl Lanes<Self>)*) -> $Output {
            $(let $operand = $operand.like(self);)*
            Pair(self.0.$method($($operand.0),*), self.1.$method($($operand.1),*))
        }
    )+};
}

macro_rules! operator {
    ($Trait:ident, $method:ident) => {
        impl<V: Vector, R: Lanes<Self>> $Trait<R> for Pair<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                let other = other.like(self);
                Pair(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<V: Vector> Neg for Pair<V> {
    type Output = Self;

    both! { neg() -> Self; }
}

impl<V: Vector> Pair<V> {
    /// Whether the pair is two registers, and `T` is bf16.
    const fn is_two_bf16<T: Float>() -> bool {
        matches!(T::DTYPE, DType::Bf16) && V::LANES == V::Simd::F32_LANES && V::LANES > 1
    }
}

impl<V: Vector> Vector for Pair<V> {
    type Simd = V::Simd;
    type Mask = Pair<V::Mask>;
    const LANES: usize = 2 * V::LANES;

    #[inline(always)]
    fn simd(self) -> V::Simd {
        self.0.simd()
    }

    #[inline(always)]
    fn repeat(register: F32s<V::Simd>) -> Self {
        let half = V::repeat(register);
        Pair(half, half)
    }

    #[inline(always)]
    fn first_register(self) -> F32s<V::Simd> {
        self.0.first_register()
    }

    #[inline(always)]
    unsafe fn read<T: Float>(simd: V::Simd, from: *const T) -> Self {
        // SAFETY: the halves cover what the caller vouches for.
        unsafe { Pair(V::read(simd, from), V::read(simd, from.add(V::LANES))) }
    }

    #[inline(always)]
    unsafe fn write<T: Float>(self, to: *mut T) {
        // SAFETY: the halves cover what the caller vouches for.
        unsafe {
            self.0.write(to);
            self.1.write(to.add(V::LANES));
        }
    }

    #[inline(always)]
    unsafe fn read_unordered<T: Float>(simd: V::Simd, from: *const T) -> Self {
        // SAFETY: the halves cover what the caller vouches for.
        unsafe {
            if const { Self::is_two_bf16::<T>() } {
                let [first, second] = F32s::read_two_bf16(simd, from.cast());
                Pair(V::repeat(first), V::repeat(second))
            } else {
                Pair(V::read_unordered(simd, from), V::read_unordered(simd, from.add(V::LANES)))
            }
        }
    }

    #[inline(always)]
    unsafe fn write_unordered<T: Float>(self, to: *mut T) {
        // SAFETY: the halves cover what the caller vouches for.
        unsafe {
            if const { Self::is_two_bf16::<T>() } {
                F32s::write_two_bf16([self.0.first_register(), self.1.first_register()], to.cast());
            } else {
                self.0.write_unordered(to);
                self.1.write_unordered(to.add(V::LANES));
            }
        }
    }

    #[inline(always)]
    unsafe fn write_streaming(self, to: *mut f32) {
        // SAFETY: the halves cover what the caller vouches for.
        unsafe {
            self.0.write_streaming(to);
            self.1.write_streaming(to.add(V::LANES));
        }
    }

    #[inline(always)]
    fn zip(
        self,
        other: Self,
        combine: impl Copy + Fn(F32s<V::Simd>, F32s<V::Simd>) -> F32s<V::Simd>,
    ) -> Self {
        Pair(self.0.zip(other.0, combine), self.1.zip(other.1, combine))
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Pair(V::select(mask.0, yes.0, no.0), V::select(mask.1, yes.1, no.1))
    }

    both! {
        mul_add(factor, addend) -> Self;
        exact_mul_add(factor, addend) -> Self;
        at_least(bound) -> Self;
        at_most(bound) -> Self;
        maximum(other) -> Self;
        minimum(other) -> Self;
        sqrt() -> Self;
        floor() -> Self;
        ceil() -> Self;
        round() -> Self;
        scale(power) -> Self;
        less(other) -> Self::Mask;
        equal(other) -> Self::Mask;
        bits_less(other) -> Self::Mask;
        and_bits(other) -> Self;
        or_bits(other) -> Self;
        xor_bits(other) -> Self;
        add_bits(other) -> Self;
        mul_bits(other) -> Self;
        sub_bits(other) -> Self;
        pick(places) -> Self;
        bits_to_exponent() -> Self;
        bits_to_number() -> Self;
    }
}

impl<M: Mask> Mask for Pair<M> {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Pair(self.0.and(other.0), self.1.and(other.1))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Pair(self.0.or(other.0), self.1.or(other.1))
    }

    #[inline(always)]
    fn any(self) -> bool {
        self.0.or(self.1).any()
    }

    #[inline(always)]
    fn all(self) -> bool {
        self.0.and(self.1).all()
    }
}

impl<V> Pair<Pair<V>> {
    /// The four registers, in order.
    #[inline(always)]
    pub fn registers(self) -> [V; 4] {
        let Pair(Pair(a, b), Pair(c, d)) = self;
        [a, b, c, d]
    }
}
