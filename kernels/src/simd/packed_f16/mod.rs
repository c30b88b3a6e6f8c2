//! Arithmetic on registers whose bits are `f16`s, two to a lane. Some CPUs with NEON or AVX-512 have it.
//!
//! The arithmetic is unsafe to call unless the target has that extension, and is fast only inside
//! [`Kernel::on_packed_f16`](super::Kernel::on_packed_f16).

use half::f16;
use pulp::Simd;

use super::F32s;

/// Defines functions on vectors, each by its result for one register. `unwrap` and `wrap` lead to
/// and from the type that the intrinsics take.
macro_rules! arithmetic {
    ($($name:ident($a:ident $(, $b:ident)?) => $result:expr,)+) => {$(
        #[inline(always)]
        pub(crate) unsafe fn $name<V: Vector>($a: V $(, $b: V)?) -> V {
            let [.., last] = [$a $(, $b)?];
            $a.zip(last, #[inline(always)] |first, _last| {
                // SAFETY: the caller's promise.
                unsafe {
                    let $a = unwrap(first.native());
                    $(let $b = unwrap(_last.native());)?
                    F32s::from_native(first.simd, wrap($result))
                }
            })
        }
    )+};
}

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;

#[cfg(target_arch = "x86_64")]
pub(crate) use avx512::*;
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::*;

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f16) -> F32s<S> {
    F32s::from_native(simd, simd.splat_u16s(value.to_bits()))
}

/// # Safety
/// `from` is readable for four elements.
#[inline(always)]
pub(crate) unsafe fn read_repeated_quad<S: Simd>(simd: S, from: *const f16) -> F32s<S> {
    // SAFETY: the caller's promise.
    F32s::from_native(simd, simd.splat_u64s(unsafe { from.cast::<u64>().read_unaligned() }))
}
