//! Clearing the lanes in which an input is below a bound.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{F32s, Vector};

/// `value`, or zero where `x` is below `bound`. A NaN is not below it.
///
/// A `select` would do the same, but a mask of the lanes that stay folds into the step before it.
#[inline(always)]
pub(crate) fn zero_below<V: Vector>(x: V, bound: f32, value: V) -> V {
    x.zip(
        value,
        #[inline(always)]
        |x, value| clear_register(x, F32s::splat(x.simd, bound), value),
    )
}

#[inline(always)]
fn clear_register<S: Simd>(x: F32s<S>, bound: F32s<S>, value: F32s<S>) -> F32s<S> {
    let simd = x.simd;
    per_target!(S as cpu {
        avx512 => {
            let stays = cpu.avx512f._mm512_cmp_ps_mask::<_CMP_NLT_UQ>(x.native(), bound.native());
            F32s::from_native(simd, cpu.avx512f._mm512_maskz_mov_ps(stays, value.native()))
        },
        avx2 => {
            let stays = cpu.avx._mm256_cmp_ps::<_CMP_NLT_UQ>(x.native(), bound.native());
            value.and_bits(F32s::from_native(simd, stays))
        },
        neon => F32s::select(x.less(bound), F32s::zero(simd), value),
        simd128 => F32s::from_native(simd, v128_andnot(value.native(), f32x4_lt(x.native(), bound.native()))),
        scalar => F32s::select(x.less(bound), F32s::zero(simd), value),
    })
}
