//! `(a, b)` becomes `(a cos - b sin, b cos + a sin)`, for heads whose elements are adjacent.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use crate::base::{Float, Grid, with_float};
use crate::norm::run::{for_each_vector, read, write};
use crate::simd::{F32s, Kernel, Target};

/// Which elements of a head form pair `i` of `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// `i` and `n + i`.
    Halves,
    /// `2i` and `2i + 1`.
    Interleaved,
}

/// Some heads of some tokens.
pub(super) struct Rotation<'a> {
    pub pairing: Pairing,
    pub pairs: usize,
    pub heads: usize,
    /// The cosines of each token, and its sines.
    pub angles: [&'a [*const f32]; 2],
    /// Their axes are heads, tokens and elements.
    pub input: Grid,
    pub output: Grid,
}

/// Panics if the types differ.
///
/// # Safety
/// - Both grids hold `2 * pairs` adjacent elements for each head and token, and the angles `pairs` each.
/// - The output is writable and meets no element twice, and the rest is readable.
/// - The output shares memory only with an input that is the same grid.
pub(super) unsafe fn rotate(target: Target, rotation: Rotation<'_>) {
    assert!(rotation.input.dtype == rotation.output.dtype);
    debug_assert!(rotation.input.strides[2] == 1 && rotation.output.strides[2] == 1);

    /// Declared here, so that nothing else can make one.
    struct Rotate<'a, T>(Rotation<'a>, PhantomData<T>);

    impl<T: Float> WithSimd for Rotate<'_, T> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Rotation { pairing, pairs, heads, angles: [cos, sin], input, output } = self.0;
            // The inner loop follows the output's memory.
            let by_token = cos.len() == 1 || heads > 1 && output.strides[0].abs() < output.strides[1].abs();
            let (counts, [outer, inner]) =
                if by_token { ([cos.len(), heads], [1, 0]) } else { ([heads, cos.len()], [0, 1]) };
            for i in 0..counts[0] {
                let mut x = input.first.cast::<T>().wrapping_offset(i as isize * input.strides[outer]);
                let mut y = output.first.cast::<T>().wrapping_offset(i as isize * output.strides[outer]);
                for j in 0..counts[1] {
                    let token = if by_token { i } else { j };
                    let angles = [cos[token], sin[token]];
                    // SAFETY: this is one head of the grids that `rotate` was given, with its token's angles.
                    unsafe {
                        match pairing {
                            Pairing::Halves => rotate_halves(simd, pairs, angles, x, y),
                            Pairing::Interleaved => rotate_interleaved(simd, pairs, angles, x, y),
                        }
                    }
                    (x, y) =
                        (x.wrapping_offset(input.strides[inner]), y.wrapping_offset(output.strides[inner]));
                }
            }
        }
    }
    with_float!(rotation.input.dtype, T => Rotate::<T>(rotation, PhantomData).dispatch(target));
}

#[inline(always)]
fn turn<S: Simd>([a, b]: [F32s<S>; 2], cos: F32s<S>, sin: F32s<S>) -> [F32s<S>; 2] {
    [a.mul_add(cos, -(b * sin)), b.mul_add(cos, a * sin)]
}

/// # Safety
/// `cos` and `sin` are readable for `pairs` elements. `x` is readable and `y` writable for twice as many,
/// and they are equal or apart.
#[inline(always)]
unsafe fn rotate_halves<S: Simd, T: Float>(
    simd: S,
    pairs: usize,
    [cos, sin]: [*const f32; 2],
    x: *const T,
    y: *mut T,
) {
    for_each_vector::<S>(
        pairs,
        #[inline(always)]
        // SAFETY: every access is to pairs below `pairs`.
        |at, len| unsafe {
            let both = [read(simd, x.add(at), len), read(simd, x.add(pairs + at), len)];
            let [a, b] = turn(both, read(simd, cos.add(at), len), read(simd, sin.add(at), len));
            write(a, y.add(at), len);
            write(b, y.add(pairs + at), len);
        },
    );
}

/// # Safety
/// That of [`rotate_halves`].
#[inline(always)]
unsafe fn rotate_interleaved<S: Simd, T: Float>(
    simd: S,
    pairs: usize,
    [cos, sin]: [*const f32; 2],
    x: *const T,
    y: *mut T,
) {
    let lanes = S::F32_LANES;
    for_each_vector::<S>(
        pairs,
        #[inline(always)]
        // SAFETY: every access is to pairs below `pairs`.
        |at, len| unsafe {
            let (x, y) = (x.add(2 * at), y.add(2 * at));
            let (low_len, high_len) =
                (len.map(|len| lanes.min(2 * len)), len.map(|len| (2 * len).saturating_sub(lanes)));
            let low = read(simd, x, low_len);
            let high = if high_len == Some(0) { low } else { read(simd, x.add(lanes), high_len) };
            let [a, b] = turn(low.unzip(high), read(simd, cos.add(at), len), read(simd, sin.add(at), len));
            let [low, high] = a.interleave(b);
            write(low, y, low_len);
            if high_len != Some(0) {
                write(high, y.add(lanes), high_len);
            }
        },
    );
}
