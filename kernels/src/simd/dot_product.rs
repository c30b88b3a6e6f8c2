//! Exact sums of products of small integers: of four bytes with [`Extension::DotProduct`], and of two `i16`s
//! without it.
//!
//! AVX2's own product of bytes saturates its pair sums, and therefore serves only weights that are too small for that.
//!
//! [`Extension::DotProduct`]: super::Extension::DotProduct

use pulp::{Simd, WithSimd};

#[allow(unused_imports)]
use super::arch::*;
use super::{Bytes, I32s, Kernel};

/// Whether [`I32s::add_byte_products`] takes its inputs as `i8`. Otherwise they are `u8`.
pub(crate) const fn dot_products_take_signed_inputs() -> bool {
    cfg!(target_arch = "aarch64")
}

/// The way into a kernel that may use dot products.
pub(crate) trait DotKernel: WithSimd + Sized {
    /// [`Kernel::call`], with dot products enabled if `DOT`.
    ///
    /// # Safety
    /// If `DOT`, the CPU has them for the instruction set of `S`.
    #[inline(always)]
    unsafe fn call_with<S: Simd, const DOT: bool>(self, simd: S) -> Self::Output {
        if const { !DOT } {
            return self.call(simd);
        }
        // SAFETY: the token proves the instruction set, and the caller its extension.
        unsafe {
            per_target!(S {
                avx512 => self.on_avx512_vnni(simd),
                avx2 => self.on_avx2_vnni(simd),
                neon => self.on_neon_dotprod(simd),
                simd128 => no_dot_products(),
                scalar => no_dot_products(),
            })
        }
    }

    #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
    #[target_feature(enable = "avx512vnni,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    unsafe fn on_avx512_vnni<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }

    #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
    #[target_feature(enable = "avxvnni,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    unsafe fn on_avx2_vnni<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }

    #[cfg(all(target_arch = "aarch64", feature = "neon"))]
    #[target_feature(enable = "neon,dotprod")]
    #[inline(never)]
    unsafe fn on_neon_dotprod<S: Simd>(self, simd: S) -> Self::Output {
        self.with_simd(simd)
    }
}

impl<K: WithSimd> DotKernel for K {}

#[cold]
fn no_dot_products() -> ! {
    panic!("the target has no dot products")
}

impl<S: Simd> I32s<S> {
    /// Adds to each lane the four products of its bytes in `inputs` and in `weights`, which are `i8`.
    ///
    /// # Safety
    /// The CPU has dot products for the instruction set of `S`.
    #[inline(always)]
    pub unsafe fn add_byte_products(self, inputs: Bytes<S>, weights: Bytes<S>) -> Self {
        let simd = self.simd();
        // SAFETY: each arm runs on its own target, with the extension.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_dpbusd_epi32(self.native(), inputs.native(), weights.native())),
                avx2 => Self::from_native(simd, _mm256_dpbusd_avx_epi32(self.native(), inputs.native(), weights.native())),
                neon => Self::from_native(simd, sdot(self.native(), inputs.native(), weights.native())),
                simd128 => no_dot_products(),
                scalar => no_dot_products(),
            })
        }
    }

    /// [`Self::add_byte_products`] for weights of at most 64 in magnitude, on a target with
    /// [`small_byte_products`](super::Capabilities::small_byte_products).
    #[inline(always)]
    pub fn add_small_byte_products(self, inputs: Bytes<S>, weights: Bytes<S>) -> Self {
        let simd = self.simd();
        let pairs: Self = per_target!(S as cpu {
            avx512 => no_dot_products(),
            avx2 => Self::from_native(simd, cpu.avx2._mm256_maddubs_epi16(inputs.native(), weights.native())),
            neon => no_dot_products(),
            simd128 => no_dot_products(),
            scalar => no_dot_products(),
        });
        #[allow(unreachable_code, reason = "only some targets have the operation")]
        self.add_pair_products(pairs, Self::splat(simd, 0x0001_0001))
    }

    /// Adds to each lane the two products of its `i16`s in `a` and in `b`, neither of which is `i16::MIN`.
    #[inline(always)]
    pub fn add_pair_products(self, a: Self, b: Self) -> Self {
        let simd = self.simd();
        // SAFETY: each arm runs on its own target.
        self + unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_madd_epi16(a.native(), b.native())),
                avx2 => Self::from_native(simd, _mm256_madd_epi16(a.native(), b.native())),
                neon => {
                    let low = vmull_s16(vget_low_s16(a.native()), vget_low_s16(b.native()));
                    Self::from_native(simd, vpaddq_s32(low, vmull_high_s16(a.native(), b.native())))
                },
                simd128 => Self::from_native(simd, i32x4_dot_i16x8(a.native(), b.native())),
                scalar => {
                    let [a, b] = [a.native::<[i16; 2]>().map(i32::from), b.native::<[i16; 2]>().map(i32::from)];
                    Self::splat(simd, a[0] * b[0] + a[1] * b[1])
                },
            })
        }
    }

    /// Reads two `i8`s for each lane, as its pair of `i16`s.
    ///
    /// # Safety
    /// `from` is readable for that many bytes.
    #[inline(always)]
    pub unsafe fn read_pairs(simd: S, from: *const i8) -> Self {
        // SAFETY: each arm runs on its own target and reads two bytes for each lane.
        unsafe {
            per_target!(S {
                avx512 => Self::from_native(simd, _mm512_cvtepi8_epi16(_mm256_loadu_si256(from.cast()))),
                avx2 => Self::from_native(simd, _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast()))),
                neon => Self::from_native(simd, vmovl_s8(vld1_s8(from))),
                simd128 => Self::from_native(simd, i16x8_load_extend_i8x8(from)),
                scalar => Self::from_native(simd, from.cast::<[i8; 2]>().read().map(i16::from)),
            })
        }
    }
}

/// Its intrinsic is not stable.
#[cfg(all(target_arch = "aarch64", feature = "neon"))]
#[target_feature(enable = "neon,dotprod")]
#[inline]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
