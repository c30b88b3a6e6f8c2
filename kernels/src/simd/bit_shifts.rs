//! Shifting the bits of every lane by one distance. In WebAssembly, pulp would shift one lane at a time.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;

/// A shift, given its name in pulp and in WebAssembly.
macro_rules! shift {
    ($method:ident, $pulp:ident, $wasm:ident) => {
        /// Zeros enter. `bits` is below 32.
        #[inline(always)]
        pub(super) fn $method(self, bits: u32) -> Self {
            let simd = self.simd;
            per_target!(S {
                avx512 => Self::from_native(simd, simd.$pulp(self.native(), simd.splat_u32s(bits))),
                avx2 => Self::from_native(simd, simd.$pulp(self.native(), simd.splat_u32s(bits))),
                neon => Self::from_native(simd, simd.$pulp(self.native(), simd.splat_u32s(bits))),
                simd128 => Self::from_native(simd, $wasm(self.native(), bits)),
                scalar => Self::from_native(simd, simd.$pulp(self.native(), simd.splat_u32s(bits))),
            })
        }
    };
}

impl<S: Simd> F32s<S> {
    shift!(shift_left, wrapping_dyn_shl_u32s, u32x4_shl);
    shift!(shift_right, wrapping_dyn_shr_u32s, u32x4_shr);
}
