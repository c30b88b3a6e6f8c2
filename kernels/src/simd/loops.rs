//! Plain loops, which the compiler vectorises by itself once it may use a target's features.

use super::{Isa, Target};

/// Runs `body` as compiled for `target`. It and all that it calls must be `#[inline(always)]`.
pub(crate) fn vectorised(target: Target, body: impl FnOnce()) {
    match target.isa() {
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        Isa::Avx512 => on_avx512(body),
        #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
        Isa::Avx2 => on_avx2(body),
        // NEON is part of every AArch64 build.
        #[cfg(all(target_arch = "aarch64", feature = "neon"))]
        Isa::Neon => body(),
        #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
        Isa::Simd128 => body(),
        Isa::Scalar => body(),
    }
}

// multiversion takes AVX-512 to mean Ice Lake or later, so an older CPU needs the second choice.
#[cfg(all(target_arch = "x86_64", feature = "avx512"))]
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn on_avx512<F: FnOnce()>(body: F) {
    body();
}

#[cfg(all(target_arch = "x86_64", feature = "avx2"))]
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn on_avx2<F: FnOnce()>(body: F) {
    body();
}
