//! The only place that names an instruction set: targets, dispatch, and the operations that pulp
//! lacks.
//!
//! A kernel is a [`pulp::WithSimd`] impl that computes on [`F32s`]. Everything between its
//! `with_simd` and the arithmetic must be `#[inline(always)]`, closures too: a function that stays
//! out of line is compiled without the target's features and runs many times slower.

/// Picks an expression by the instruction set of `$S`, at compile time. Arms for instruction sets
/// outside this build are dropped, so each may name its own intrinsics.
macro_rules! per_target {
    ($S:ty { avx512 => $avx512:expr, avx2 => $avx2:expr, neon => $neon:expr, scalar => $scalar:expr $(,)? }) => {
        match const { <$S as $crate::simd::Capable>::ISA } {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            $crate::simd::Isa::Avx512 => $avx512,
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            $crate::simd::Isa::Avx2 => $avx2,
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            $crate::simd::Isa::Neon => $neon,
            $crate::simd::Isa::Scalar => $scalar,
        }
    };
}

mod across;
mod caches;
mod capabilities;
mod dispatch;
mod halves;
mod lockstep;
mod loops;
mod mask;
mod memory;
mod nan;
mod neighbours;
mod opaque;
#[cfg(any(all(target_arch = "x86_64", feature = "avx512"), all(target_arch = "aarch64", feature = "neon")))]
pub(crate) mod packed_f16;
mod register;
mod register_vector;
mod shift;
mod shuffle;
mod span;
mod target;
mod unrolled;
mod unzip;
mod vector;

pub(crate) use across::counting;
pub(crate) use capabilities::{Capabilities, Capable};
pub(crate) use dispatch::Kernel;
pub(crate) use lockstep::Pair;
pub(crate) use loops::vectorised;
pub(crate) use mask::Mask;
pub(crate) use memory::{prefetch, prefetch_far};
pub(crate) use opaque::{in_register, opaque};
pub(crate) use register::F32s;
pub(crate) use register_vector::finish_streaming;
pub(crate) use span::{Span, shortest_row};
pub use target::{Extension, Isa, Target};
pub(crate) use unrolled::unrolled;
pub(crate) use vector::{Lanes, PLACE_BITS, Vector};

/// The intrinsics of the architecture being compiled for.
#[allow(unused_imports, reason = "a scalar build uses none")]
mod arch {
    #[cfg(target_arch = "aarch64")]
    pub use core::arch::aarch64::*;
    #[cfg(target_arch = "x86_64")]
    pub use core::arch::x86_64::*;
}
