//! Entering a kernel on a target.

use pulp::{Simd, WithSimd};

use super::{Isa, Target};

/// The two ways into a [`WithSimd`] kernel.
///
/// The functions that enable a target's features are methods here, in place of pulp's `vectorize`,
/// because rustc compiles a method with the module of its `Self`. Kernels then build in parallel.
pub(crate) trait Kernel: WithSimd + Sized {
    /// Runs the kernel on `target`.
    #[inline(always)]
    fn dispatch(self, target: Target) -> Self::Output {
        match target.isa() {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            // SAFETY: a target exists only on a CPU that has it.
            Isa::Avx512 => self.call(unsafe { pulp::x86::V4::new_unchecked() }),
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            // SAFETY: as above, and the AVX2 target has every feature of `V3`.
            Isa::Avx2 => self.call(unsafe { pulp::x86::V3::new_unchecked() }),
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            // SAFETY: as above.
            Isa::Neon => self.call(unsafe { pulp::aarch64::Neon::new_unchecked() }),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            // SAFETY: as above.
            Isa::Simd128 => self.call(unsafe { pulp::wasm::Simd128::new_unchecked() }),
            Isa::Scalar => {
                if const { Isa::HAS_SCALAR } {
                    self.call(pulp::Scalar::new())
                } else {
                    unreachable!("this build has no scalar target")
                }
            }
        }
    }

    /// Runs the kernel from inside another, as a function of its own. Its registers are then
    /// allocated apart from the caller's, and its code exists once however many callers it has.
    #[inline(always)]
    #[allow(unused_unsafe)]
    fn call<S: Simd>(self, simd: S) -> Self::Output {
        // SAFETY: `dispatch` alone makes tokens, after checking for these features.
        unsafe {
            per_target!(S {
                avx512 => self.on_avx512(simd),
                avx2 => self.on_avx2(simd),
                neon => self.on_neon(simd),
                simd128 => self.on_baseline(simd),
                scalar => self.on_baseline(simd),
            })
        }
    }

    #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    unsafe fn on_avx512<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }

    #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    unsafe fn on_avx2<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }

    #[cfg(all(target_arch = "aarch64", feature = "neon"))]
    #[target_feature(enable = "neon")]
    #[inline(never)]
    unsafe fn on_neon<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }

    /// For a target that needs no features but those of the whole build.
    #[inline(never)]
    fn on_baseline<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }
}

impl<K: WithSimd> Kernel for K {}
