//! Entering a kernel on a target.

use pulp::{Simd, WithSimd};

use super::Target;

/// The two ways into a [`WithSimd`] kernel.
pub(crate) trait Kernel: WithSimd + Sized {
    /// Runs the kernel on `target`.
    #[inline(always)]
    fn dispatch(self, target: Target) -> Self::Output {
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        if target == Target::Avx512
            && let Some(simd) = pulp::x86::V4::try_new()
        {
            return enter(simd, self);
        }
        #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
        if target == Target::Avx2 && target.is_available() {
            // SAFETY: the AVX2 target has every feature of `V3`.
            return enter(unsafe { pulp::x86::V3::new_unchecked() }, self);
        }
        #[cfg(all(target_arch = "aarch64", feature = "neon"))]
        if target == Target::Neon
            && let Some(simd) = pulp::aarch64::Neon::try_new()
        {
            return self.call(simd);
        }
        let _ = target;
        self.call(pulp::Scalar::new())
    }

    /// Runs the kernel from inside another, as a function of its own. Its registers are then
    /// allocated apart from the caller's, and its code exists once however many callers it has.
    #[inline(never)]
    fn call<S: Simd>(self, simd: S) -> Self::Output {
        enter(simd, self)
    }
}

impl<K: WithSimd> Kernel for K {}

#[inline(always)]
fn enter<S: Simd, K: WithSimd>(simd: S, kernel: K) -> K::Output {
    per_target!(S {
        avx512 => simd.vectorize(kernel),
        // SAFETY: `dispatch` makes the only eight-lane token, after checking for these features.
        avx2 => unsafe { super::target::Avx2::new_unchecked() }.vectorize(
            #[inline(always)]
            move || kernel.with_simd(simd),
        ),
        neon => simd.vectorize(kernel),
        scalar => kernel.with_simd(simd),
    })
}
