//! Arithmetic on registers whose bits are `f16`s, two to a lane. Some CPUs with NEON or AVX-512 have it.
//!
//! The arithmetic is unsafe to call unless the target has that extension, and is fast only inside
//! [`enter`].

use half::f16;
use pulp::Simd;

use super::F32s;

/// Defines functions on vectors, each by its result for one register. `unwrap` and `wrap` lead to
/// and from the type that the intrinsics take.
#[allow(unused_macros, reason = "a build may have no target with the arithmetic")]
macro_rules! arithmetic {
    ($($name:ident($a:ident $(, $b:ident)?) => $result:expr,)+) => {$(
        /// # Safety
        /// The CPU has the arithmetic.
        #[inline(always)]
        pub(crate) unsafe fn $name<V: Vector>($a: V $(, $b: V)?) -> V {
            let [.., last] = [$a $(, $b)?];
            $a.zip(last, #[inline(always)] |first, _last| {
                // SAFETY: the CPU has the arithmetic, which is all that these intrinsics need.
                unsafe {
                    let $a = unwrap(first.native());
                    $(let $b = unwrap(_last.native());)?
                    F32s::from_native(first.simd, wrap($result))
                }
            })
        }
    )+};
}

#[cfg_attr(all(target_arch = "x86_64", feature = "avx512"), path = "avx512.rs")]
#[cfg_attr(all(target_arch = "aarch64", feature = "neon"), path = "neon.rs")]
#[cfg_attr(
    not(any(
        all(target_arch = "x86_64", feature = "avx512"),
        all(target_arch = "aarch64", feature = "neon")
    )),
    path = "absent.rs"
)]
mod instructions;

pub(crate) use instructions::*;

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f16) -> F32s<S> {
    F32s::from_native(simd, simd.splat_u16s(value.to_bits()))
}

/// # Safety
/// `from` is readable for four elements.
#[inline(always)]
pub(crate) unsafe fn read_repeated_quad<S: Simd>(simd: S, from: *const f16) -> F32s<S> {
    // SAFETY: four elements are eight bytes.
    F32s::from_native(simd, simd.splat_u64s(unsafe { from.cast::<u64>().read_unaligned() }))
}
