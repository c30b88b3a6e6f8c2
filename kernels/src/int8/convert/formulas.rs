//! Converting as many elements as a vector has bytes.
//!
//! Quantising rounds the `f32` quotient `x / scale`, but a division takes more than twice as long as all the rest.
//! With `r` the nearest `f32` to `1 / scale`, two fused steps correct a product to that very quotient:
//!
//! ```text
//! q = x * r        quotient = q + (x - q * scale) * r
//! ```
//!
//! Before its last rounding that is within 2^-22 of a last place from the true quotient. It could change a byte
//! only beside a half-integer, and for a scale whose significand is within 8 of a multiple of 2^16. The tests
//! try all of those.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use std::marker::PhantomData;

use pulp::Simd;

use crate::base::tuning::elementwise::FETCHED_AHEAD_BYTES;
use crate::base::{CACHE_LINE, Float};
use crate::simd::{Bytes, Capable, F32s, I32s, Vector, prefetch};

/// The scales and zero points of four vectors.
#[derive(Clone, Copy)]
pub(super) struct Steps<S: Simd> {
    pub scales: [F32s<S>; 4],
    pub reciprocals: [F32s<S>; 4],
    /// As they are once flipped.
    pub zero_points: [I32s<S>; 4],
    /// Whether [`has_safe_reciprocal`] holds for every scale.
    pub multiplies: bool,
}

/// Whether correcting a product neither overflows nor underflows, wherever that could change a byte.
#[inline(always)]
pub(super) fn has_safe_reciprocal(scale: f32) -> bool {
    scale.clamp(1e-20, 1e20) == scale
}

pub(super) trait Formula {
    type From;
    type To;

    /// `flip` is that of the bytes, or of the output if both sides are bytes.
    ///
    /// # Safety
    /// `len` is from 1 to [`Bytes::LEN`], and so many elements are readable at `from` and writable at `to`.
    unsafe fn apply<S: Simd>(
        simd: S,
        steps: &Steps<S>,
        flip: u8,
        from: *const Self::From,
        to: *mut Self::To,
        len: usize,
    );
}

pub(super) struct Quantize<F>(PhantomData<F>);

impl<F: Float> Formula for Quantize<F> {
    type From = F;
    type To = u8;

    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, steps: &Steps<S>, flip: u8, from: *const F, to: *mut u8, len: usize) {
        /// A number of steps that saturates from any zero point.
        const FAR: f32 = 256.0;
        let (lanes, zero) = (S::F32_LANES, F32s::zero(simd));
        let mut integers = steps.zero_points;
        for i in 0..4 {
            // SAFETY: each read ends at or before `len`.
            let x = unsafe {
                match len.saturating_sub(i * lanes) {
                    0 => continue,
                    left if left < lanes => F32s::read_partial(simd, from.add(i * lanes), left),
                    _ => F32s::read(simd, from.add(i * lanes)),
                }
            };
            let (scale, reciprocal) = (steps.scales[i], steps.reciprocals[i]);
            let quotient = if const { S::CAPABILITIES.fused_multiply_add } && steps.multiplies {
                let x = x.clamp(scale * -FAR, scale * FAR);
                let product = x * reciprocal;
                product.mul_add(-scale, x).mul_add(reciprocal, product)
            } else {
                (x / scale).clamp(-FAR, FAR)
            };
            integers[i] = integers[i] + I32s::nearest(F32s::select(x.equal(x), quotient, zero));
        }
        let bytes = Bytes::saturating(integers, 0).xor(Bytes::splat(simd, flip));
        // SAFETY: `to` has `len` bytes.
        unsafe { write_bytes(bytes, to, len) }
    }
}

pub(super) struct Dequantize<F>(PhantomData<F>);

impl<F: Float> Formula for Dequantize<F> {
    type From = u8;
    type To = F;

    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, steps: &Steps<S>, flip: u8, from: *const u8, to: *mut F, len: usize) {
        let lanes = S::F32_LANES;
        // Stores that miss the cache wait for each other.
        for line in 0..Bytes::<S>::LEN * size_of::<F>() / CACHE_LINE {
            prefetch(to.wrapping_byte_add(FETCHED_AHEAD_BYTES + line * CACHE_LINE));
        }
        // SAFETY: each access ends at or before `len`.
        unsafe {
            let integers = read_bytes(simd, from, len).xor(Bytes::splat(simd, flip)).widened();
            for i in 0..4 {
                let value = (integers[i] - steps.zero_points[i]).to_f32() * steps.scales[i];
                match len.saturating_sub(i * lanes) {
                    0 => {}
                    left if left < lanes => value.write_partial(to.add(i * lanes), left),
                    _ => value.write(to.add(i * lanes)),
                }
            }
        }
    }
}

/// Between `u8` and `i8`, which share the numbers from 0 to 127.
pub(super) struct Saturate;

impl Formula for Saturate {
    type From = u8;
    type To = u8;

    #[inline(always)]
    unsafe fn apply<S: Simd>(simd: S, _: &Steps<S>, flip: u8, from: *const u8, to: *mut u8, len: usize) {
        // The mask moves the shared numbers to the upper half, with the end that the others saturate to at 128.
        let mask = Bytes::splat(simd, if flip == 0 { 0x80 } else { 0xff });
        // SAFETY: both sides have `len` bytes.
        unsafe {
            write_bytes(read_bytes(simd, from, len).xor(mask).max(Bytes::splat(simd, 128)).xor(mask), to, len)
        }
    }
}

/// # Safety
/// That of [`Bytes::read_partial`].
#[inline(always)]
unsafe fn read_bytes<S: Simd>(simd: S, from: *const u8, len: usize) -> Bytes<S> {
    // SAFETY: either side reads `len` bytes.
    unsafe {
        if len == Bytes::<S>::LEN { Bytes::read(simd, from) } else { Bytes::read_partial(simd, from, len) }
    }
}

/// # Safety
/// That of [`Bytes::write_partial`].
#[inline(always)]
unsafe fn write_bytes<S: Simd>(bytes: Bytes<S>, to: *mut u8, len: usize) {
    // SAFETY: either side writes `len` bytes.
    unsafe { if len == Bytes::<S>::LEN { bytes.write(to) } else { bytes.write_partial(to, len) } }
}
