//! Spreading a value across a register, and folding a register into one value.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;
use crate::base::Float;

impl<S: Simd> F32s<S> {
    /// Reads one element into every lane.
    ///
    /// # Safety
    /// `from` is readable.
    #[inline(always)]
    pub unsafe fn read_repeated<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: the caller's promise, and only `f32` has four bytes.
        unsafe {
            match const { size_of::<T>() } {
                4 => Self::splat(simd, from.cast::<f32>().read()),
                _ => Self::read(simd, [from.read(); crate::base::MAX_LANES].as_ptr()),
            }
        }
    }

    /// Reads four elements into each run of four lanes. Not for the scalar target.
    ///
    /// # Safety
    /// `from` is readable for four elements.
    #[inline(always)]
    pub unsafe fn read_repeated_quad<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: the caller's promise, and only `f32` has four bytes.
        unsafe {
            match const { size_of::<T>() } {
                4 => Self::read_quads(simd, from.cast(), 0),
                _ => {
                    let quads = [from.cast::<u64>().read_unaligned(); crate::base::MAX_LANES / 4];
                    Self::read(simd, quads.as_ptr().cast::<T>())
                }
            }
        }
    }

    /// Exchanges the lanes whose indices differ in the bit `DISTANCE`, which is below the lane count.
    #[inline(always)]
    #[allow(unused_unsafe, unused_variables)]
    pub fn exchange<const DISTANCE: usize>(self) -> Self {
        let simd = self.simd;
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, match DISTANCE {
                    1 => _mm512_permute_ps::<0xb1>(self.native()),
                    2 => _mm512_permute_ps::<0x4e>(self.native()),
                    4 => _mm512_shuffle_f32x4::<0xb1>(self.native(), self.native()),
                    _ => _mm512_shuffle_f32x4::<0x4e>(self.native(), self.native()),
                }),
                avx2 => Self::from_native(simd, match DISTANCE {
                    1 => _mm256_permute_ps::<0xb1>(self.native()),
                    2 => _mm256_permute_ps::<0x4e>(self.native()),
                    _ => _mm256_permute2f128_ps::<1>(self.native(), self.native()),
                }),
                neon => Self::from_native(simd, match DISTANCE {
                    1 => vrev64q_f32(self.native()),
                    _ => vextq_f32::<2>(self.native(), self.native()),
                }),
                scalar => self,
            })
        }
    }

    /// Combines the upper half of the lanes with the lower, again and again. Every lane gets the
    /// result if `combine` commutes.
    #[inline(always)]
    pub fn fold(mut self, combine: impl Fn(Self, Self) -> Self) -> Self {
        if S::F32_LANES > 8 {
            self = combine(self, self.exchange::<8>());
        }
        if S::F32_LANES > 4 {
            self = combine(self, self.exchange::<4>());
        }
        if S::F32_LANES > 1 {
            self = combine(self, self.exchange::<2>());
            self = combine(self, self.exchange::<1>());
        }
        self
    }
}

/// Evenly spaced numbers, such as the indices of a permutation.
pub(crate) const fn counting<const LEN: usize>(first: u32, step: u32) -> [u32; LEN] {
    let (mut numbers, mut lane) = ([0; LEN], 0);
    while lane < numbers.len() {
        numbers[lane] = first + lane as u32 * step;
        lane += 1;
    }
    numbers
}
