//! Products of small integers in which one operand is a word of a register, for targets with
//! [`lane_operands`](super::Capabilities::lane_operands). One load then serves four steps of a register tile.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Bytes, I32s};

#[cold]
fn no_lane_operands() -> ! {
    panic!("the target does not multiply by lane")
}

#[allow(unused_variables, unused_unsafe, reason = "only some targets have the operations")]
impl<S: Simd> I32s<S> {
    /// [`Self::add_byte_products`] with the word `WORD` of `inputs` in every lane.
    ///
    /// # Safety
    /// That of [`Self::add_byte_products`].
    #[inline(always)]
    pub unsafe fn add_byte_products_by_lane<const WORD: usize>(
        self,
        inputs: Bytes<S>,
        weights: Bytes<S>,
    ) -> Self {
        // SAFETY: each arm runs on its own target, with the extension.
        unsafe {
            per_target!(S {
                avx512 => no_lane_operands(),
                avx2 => no_lane_operands(),
                neon => Self::from_native(self.simd(), sdot::<WORD>(self.native(), weights.native(), inputs.native())),
                simd128 => no_lane_operands(),
                scalar => no_lane_operands(),
            })
        }
    }

    /// The first `i16` of each lane, and then the second of each.
    #[inline(always)]
    pub fn split_pairs(self) -> Self {
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => no_lane_operands(),
                avx2 => no_lane_operands(),
                neon => {
                    let order = [0u8, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
                    Self::from_native(self.simd(), vqtbl1q_u8(self.native(), bytemuck::cast(order)))
                },
                simd128 => no_lane_operands(),
                scalar => no_lane_operands(),
            })
        }
    }

    /// [`Self::add_pair_products`] with the word `WORD` of `inputs` in every lane, and weights that have
    /// been [split](Self::split_pairs).
    #[inline(always)]
    pub fn add_pair_products_by_lane<const WORD: usize>(self, inputs: Self, weights: Self) -> Self {
        // SAFETY: each arm runs on its own target.
        unsafe {
            per_target!(S {
                avx512 => no_lane_operands(),
                avx2 => no_lane_operands(),
                neon => Self::from_native(self.simd(), smlal::<WORD>(self.native(), weights.native(), inputs.native())),
                simd128 => no_lane_operands(),
                scalar => no_lane_operands(),
            })
        }
    }
}

/// Its intrinsic is not stable.
#[cfg(all(target_arch = "aarch64", feature = "neon"))]
#[target_feature(enable = "neon,dotprod")]
#[inline]
fn sdot<const WORD: usize>(mut sums: int32x4_t, weights: int8x16_t, inputs: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{3}]",
            inout(vreg) sums, in(vreg) weights, in(vreg) inputs, const WORD,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// With intrinsics, the compiler reorders the sums of a tile's steps, and runs out of registers.
#[cfg(all(target_arch = "aarch64", feature = "neon"))]
#[target_feature(enable = "neon")]
#[inline]
fn smlal<const WORD: usize>(mut sums: int32x4_t, weights: int16x8_t, inputs: int16x8_t) -> int32x4_t {
    // SAFETY: the instructions touch only these registers.
    unsafe {
        std::arch::asm!(
            "smlal {0:v}.4s, {1:v}.4h, {2:v}.h[{3}]",
            inout(vreg) sums, in(vreg) weights, in(vreg_low16) inputs, const 2 * WORD,
            options(pure, nomem, nostack, preserves_flags),
        );
        std::arch::asm!(
            "smlal2 {0:v}.4s, {1:v}.8h, {2:v}.h[{3}]",
            inout(vreg) sums, in(vreg) weights, in(vreg_low16) inputs, const 2 * WORD + 1,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
