//! For tiles that fill every register, on targets where moving a vector costs as much as multiplying it.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;
use crate::base::Float;

impl<S: Simd> F32s<S> {
    /// The lane `index`, which is a constant once inlined, in every lane. As a factor it costs nothing on a
    /// target with [`lane_operands`](super::Capabilities::lane_operands).
    #[inline(always)]
    pub fn splat_lane(self, index: usize) -> Self {
        Self::splat(self.simd, bytemuck::cast_slice(&[self.raw])[index])
    }

    /// The same vector, at no cost. On a target with [`costly_copies`](super::Capabilities::costly_copies) it
    /// is in a register by this point, and no later load is made earlier or reuses an earlier one.
    ///
    /// The compiler otherwise starts a tile's loads as soon as it can, and spills sums to make room.
    #[inline(always)]
    pub fn pinned(self) -> Self {
        per_target!(S {
            avx512 => self,
            avx2 => self,
            neon => {
                let mut register: float32x4_t = self.native();
                // SAFETY: there is no instruction.
                unsafe { std::arch::asm!("/* {0:v} */", inout(vreg) register, options(nostack, preserves_flags)) };
                Self::from_native(self.simd, register)
            },
            simd128 => self,
            scalar => self,
        })
    }

    /// [Writes](Self::write) one vector, and returns the address `step` elements further on.
    ///
    /// # Safety
    /// `to` is writable for one vector.
    #[inline(always)]
    pub unsafe fn write_and_step<T: Float>(self, to: *mut T, step: isize) -> *mut T {
        per_target!(S {
            avx512 => (),
            avx2 => (),
            neon => if const { T::IS_F32 } {
                let (mut to, register): (_, float32x4_t) = (to, self.native());
                // SAFETY: the instruction writes one vector, and needs no alignment.
                unsafe {
                    std::arch::asm!(
                        "st1 {{{0:v}.4s}}, [{1}], {2}",
                        in(vreg) register, inout(reg) to, in(reg) step.wrapping_mul(4),
                        options(nostack, preserves_flags),
                    );
                }
                return to;
            },
            simd128 => (),
            scalar => (),
        });
        // SAFETY: that is this function's condition.
        unsafe { self.write(to) };
        to.wrapping_offset(step)
    }
}
