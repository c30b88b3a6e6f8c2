//! The only place that names an instruction set: targets, dispatch, and the operations that pulp
//! lacks.
//!
//! A kernel is a [`pulp::WithSimd`] impl that computes on `F32s`. Everything between its
//! `with_simd` and the arithmetic must be `#[inline(always)]`, closures too: a function that stays
//! out of line is compiled without the target's features and runs many times slower.
#![cfg_attr(
    not(all(target_arch = "x86_64", feature = "avx512", feature = "avx2")),
    allow(unused_variables, unused_unsafe, reason = "the arms that need them may be left out")
)]

/// Picks an expression by the instruction set of `$S`, at compile time. The match is exhaustive, so a
/// new instruction set compiles only once every operation has an arm for it. Arms for those outside
/// this build are dropped, so each may name its own intrinsics.
///
/// With `S as cpu`, an arm has pulp's token for its instruction set, whose intrinsics are safe.
macro_rules! per_target {
    ($S:ty $(as $cpu:ident)? {
        avx512 => $avx512:expr, avx2 => $avx2:expr, neon => $neon:expr, simd128 => $simd128:expr,
        scalar => $scalar:expr $(,)?
    }) => {
        match const { per_target!(@number $S) } {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            0 => {
                $(per_target!(@token $cpu: pulp::x86::V4);)?
                $avx512
            }
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            1 => {
                $(per_target!(@token $cpu: pulp::x86::V3);)?
                $avx2
            }
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            2 => {
                $(per_target!(@token $cpu: pulp::aarch64::Neon);)?
                $neon
            }
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            3 => {
                $(per_target!(@token $cpu: pulp::wasm::Simd128);)?
                $simd128
            }
            _ => $scalar,
        }
    };
    // rustc drops the arms that a constant number rules out, but generates all those of an enum.
    (@number $S:ty) => {
        match <$S as $crate::simd::Capable>::ISA {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            $crate::simd::Isa::Avx512 => 0,
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            $crate::simd::Isa::Avx2 => 1,
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            $crate::simd::Isa::Neon => 2,
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            $crate::simd::Isa::Simd128 => 3,
            $crate::simd::Isa::Scalar => 4,
        }
    };
    (@token $cpu:ident: $Token:ty) => {
        #[allow(unused_variables, unused_unsafe)]
        // SAFETY: a token is empty, and this arm is reached only with one of that very type, which
        // `dispatch.rs` has made from a `Target`.
        let $cpu = const { unsafe { std::mem::zeroed::<$Token>() } };
    };
}

mod across;
mod bit_shifts;
#[cfg(feature = "int8")]
mod by_lane;
#[cfg(feature = "int8")]
mod byte_places;
#[cfg(feature = "int8")]
mod byte_table;
#[cfg(feature = "int8")]
mod byte_zip;
#[cfg(feature = "int8")]
mod bytes;
mod caches;
mod capabilities;
mod cutoff;
mod dispatch;
#[cfg(feature = "int8")]
mod dot_product;
mod f16_bits;
mod halves;
mod in_place;
#[cfg(feature = "int8")]
mod integers;
mod lane_move;
mod lockstep;
mod loops;
mod mask;
mod memory;
mod multiply_add;
mod nan;
mod narrow_weave;
mod neighbours;
mod opaque;
pub(crate) mod packed_f16;
#[cfg(feature = "int8")]
mod quarters;
mod register;
mod register_vector;
#[cfg(feature = "int8")]
mod segments;
mod shift;
#[cfg(feature = "int8")]
mod short_integers;
mod shuffle;
mod span;
mod target;
#[cfg(test)]
mod tests;
mod unrolled;
mod unzip;
mod upper_halves;
mod vector;
mod vouched;

pub(crate) use across::counting;
#[cfg(feature = "int8")]
pub(crate) use byte_table::ByteTable;
#[cfg(feature = "int8")]
pub(crate) use bytes::Bytes;
pub(crate) use capabilities::{Capabilities, Capable};
pub(crate) use cutoff::zero_below;
pub(crate) use dispatch::Kernel;
#[cfg(feature = "int8")]
pub(crate) use dot_product::{DotKernel, dot_products_take_signed_inputs};
#[cfg(feature = "int8")]
pub(crate) use integers::I32s;
pub(crate) use lane_move::LaneMove;
pub(crate) use lockstep::Pair;
pub(crate) use loops::vectorised;
pub(crate) use mask::Mask;
pub(crate) use memory::{CAN_PREFETCH, prefetch, prefetch_far};
pub(crate) use narrow_weave::NarrowWeave;
pub(crate) use opaque::{anchored, in_register, never, opaque, seldom};
pub(crate) use register::F32s;
pub(crate) use register_vector::finish_streaming;
#[cfg(feature = "int8")]
pub(crate) use segments::{NO_BYTE, SEGMENT};
#[cfg(feature = "int8")]
pub(crate) use short_integers::I16s;
pub(crate) use span::{Span, shortest_row};
pub use target::{Extension, Isa, Target};
pub(crate) use unrolled::{unrolled, unrolled_from};
pub(crate) use vector::{Lanes, PLACE_BITS, Vector};
pub(crate) use vouched::Vouched;

/// The intrinsics of the architecture being compiled for.
#[allow(unused_imports, reason = "a scalar build uses none")]
mod arch {
    #[cfg(target_arch = "aarch64")]
    pub use core::arch::aarch64::*;
    #[cfg(target_arch = "wasm32")]
    pub use core::arch::wasm32::*;
    #[cfg(target_arch = "x86_64")]
    pub use core::arch::x86_64::*;
}
