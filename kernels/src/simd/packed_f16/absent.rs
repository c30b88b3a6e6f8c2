//! Stand-ins for a build in which no target has the arithmetic. They let its kernels pass the type
//! checker, and are never called.

use half::f16;
use pulp::{Simd, WithSimd};

use crate::simd::{F32s, Vector};

pub(crate) const IS_COMPILED: bool = false;

macro_rules! never {
    ($($name:ident<$T:ident: $Bound:ident>($($Argument:ty),+) -> $Output:ty;)+) => {$(
        pub(crate) unsafe fn $name<$T: $Bound>($(_: $Argument),+) -> $Output {
            unreachable!("no target of this build has f16 arithmetic")
        }
    )+};
}

never! {
    enter<K: WithSimd>(K) -> K::Output;
    abs<V: Vector>(V) -> V;
    neg<V: Vector>(V) -> V;
    floor<V: Vector>(V) -> V;
    ceil<V: Vector>(V) -> V;
    round<V: Vector>(V) -> V;
    sqrt<V: Vector>(V) -> V;
    add<V: Vector>(V, V) -> V;
    sub<V: Vector>(V, V) -> V;
    mul<V: Vector>(V, V) -> V;
    div<V: Vector>(V, V) -> V;
    min<V: Vector>(V, V) -> V;
    max<V: Vector>(V, V) -> V;
    at_least<V: Vector>(V, V) -> V;
    at_most<V: Vector>(V, V) -> V;
    scale_negatives<V: Vector>(V, V) -> V;
    read_partial<S: Simd>(S, *const f16, usize) -> F32s<S>;
    write_partial<S: Simd>(F32s<S>, *mut f16, usize) -> ();
}

pub(crate) fn splat_rounded<S: Simd>(simd: S, value: f32) -> F32s<S> {
    super::splat(simd, f16::from_f32(value))
}
