//! Loads and stores of any float type, whole or partial. None touches a byte outside its range.
//!
//! The type is tested with `if const`, whose other side is never compiled.

use pulp::Simd;

use super::F32s;
#[allow(unused_imports)]
use super::arch::*;
use super::halves::Halves;
use crate::base::Float;

impl<S: Simd> F32s<S> {
    /// Loads the start of `from`, which holds at least one vector.
    #[inline(always)]
    pub fn load<T: Float>(simd: S, from: &[T]) -> Self {
        // SAFETY: the slice has just been cut to one vector.
        unsafe { Self::read(simd, from[..S::F32_LANES].as_ptr()) }
    }

    /// Loads as much of `from` as fits, and zeroes the other lanes.
    #[inline(always)]
    pub fn load_partial<T: Float>(simd: S, from: &[T]) -> Self {
        match from.len().min(S::F32_LANES) {
            0 => Self::zero(simd),
            // SAFETY: the slice holds `len` elements.
            len => unsafe { Self::read_partial(simd, from.as_ptr(), len) },
        }
    }

    /// Stores to the start of `to`, which holds at least one vector.
    #[inline(always)]
    pub fn store<T: Float>(self, to: &mut [T]) {
        // SAFETY: the slice has just been cut to one vector.
        unsafe { self.write(to[..S::F32_LANES].as_mut_ptr()) }
    }

    /// Stores as many lanes as fit in `to`.
    #[inline(always)]
    pub fn store_partial<T: Float>(self, to: &mut [T]) {
        if !to.is_empty() {
            // SAFETY: the slice holds that many elements.
            unsafe { self.write_partial(to.as_mut_ptr(), to.len().min(S::F32_LANES)) }
        }
    }

    /// Reads one vector.
    ///
    /// # Safety
    /// `from` is readable for one vector.
    #[inline(always)]
    pub unsafe fn read<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: either side moves one `T` for each lane, and needs no alignment.
        unsafe {
            if const { T::IS_F32 } {
                Self { simd, raw: from.cast::<S::f32s>().read_unaligned() }
            } else {
                Halves::read(simd, from.cast()).widen::<T>()
            }
        }
    }

    /// Writes one vector.
    ///
    /// # Safety
    /// `to` is writable for one vector.
    #[inline(always)]
    pub unsafe fn write<T: Float>(self, to: *mut T) {
        // SAFETY: either side moves one `T` for each lane, and needs no alignment.
        unsafe {
            if const { T::IS_F32 } {
                to.cast::<S::f32s>().write_unaligned(self.raw)
            } else {
                Halves::narrow::<T>(self).write(to.cast())
            }
        }
    }

    /// Reads the first `len` lanes and zeroes the others.
    ///
    /// # Safety
    /// `len` is at least 1 and at most the lane count, and `from` is readable for `len` elements.
    #[inline(always)]
    pub unsafe fn read_partial<T: Float>(simd: S, from: *const T, len: usize) -> Self {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: each arm runs on its own target and reads `len` elements.
        unsafe {
            if const { !T::IS_F32 } {
                Halves::read_partial(simd, from.cast(), len).widen::<T>()
            } else {
                per_target!(S {
                    avx512 => Self::from_native(simd, _mm512_maskz_loadu_ps(first_lanes(len), from.cast())),
                    avx2 => {
                        let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                        let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), lanes);
                        Self::from_native(simd, _mm256_maskload_ps(from.cast(), mask))
                    },
                    neon => match len {
                        4 => Self::from_native(simd, vld1q_f32(from.cast())),
                        _ => Self::from_native(simd, read_prefix(from.cast(), 4 * len)),
                    },
                    simd128 => Self::from_native(simd, match len {
                        1 => v128_load32_zero(from.cast()),
                        2 => v128_load64_zero(from.cast()),
                        3 => v128_load32_lane::<2>(v128_load64_zero(from.cast()), from.add(2).cast()),
                        _ => v128_load(from.cast()),
                    }),
                    scalar => Self::splat(simd, from.cast::<f32>().read()),
                })
            }
        }
    }

    /// Writes the first `len` lanes.
    ///
    /// # Safety
    /// `len` is at least 1 and at most the lane count, and `to` is writable for `len` elements.
    #[inline(always)]
    pub unsafe fn write_partial<T: Float>(self, to: *mut T, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: each arm runs on its own target and writes `len` elements.
        unsafe {
            if const { !T::IS_F32 } {
                Halves::narrow::<T>(self).write_partial(to.cast(), len);
            } else {
                per_target!(S {
                    avx512 => _mm512_mask_storeu_ps(to.cast(), first_lanes(len), self.native()),
                    // In pieces, because a masked store takes a dozen cycles on AMD.
                    avx2 => if len == 8 {
                        _mm256_storeu_ps(to.cast(), self.native());
                    } else {
                        let (mut to, mut rest) = (to.cast::<f32>(), _mm256_castps256_ps128(self.native()));
                        if len & 4 != 0 {
                            _mm_storeu_ps(to, rest);
                            (to, rest) = (to.add(4), _mm256_extractf128_ps::<1>(self.native()));
                        }
                        if len & 2 != 0 {
                            _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
                            (to, rest) = (to.add(2), _mm_movehl_ps(rest, rest));
                        }
                        if len & 1 != 0 {
                            _mm_store_ss(to, rest);
                        }
                    },
                    neon => match len {
                        4 => vst1q_f32(to.cast(), self.native()),
                        _ => write_prefix(to.cast(), 4 * len, self.native()),
                    },
                    simd128 => match len {
                        1 => v128_store32_lane::<0>(self.native(), to.cast()),
                        2 => v128_store64_lane::<0>(self.native(), to.cast()),
                        3 => {
                            v128_store64_lane::<0>(self.native(), to.cast());
                            v128_store32_lane::<2>(self.native(), to.add(2).cast());
                        }
                        _ => v128_store(to.cast(), self.native()),
                    },
                    scalar => to.cast::<f32>().write(self.native()),
                })
            }
        }
    }

    /// [`Self::read_partial`] for a `len` that stays the same from call to call. A masked load that straddles
    /// two cache lines is slow even in lanes that it leaves out, so a few lanes take a shorter vector.
    ///
    /// # Safety
    /// That of [`Self::read_partial`].
    #[inline(always)]
    pub unsafe fn read_narrow<T: Float>(simd: S, from: *const T, len: usize) -> Self {
        // SAFETY: each arm runs on its own target and reads `len` elements.
        unsafe {
            per_target!(S {
                avx512 => if const { T::IS_F32 } && len <= 4 {
                    let quad = _mm_maskz_loadu_ps(first_lanes(len) as u8, from.cast());
                    Self::from_native(simd, _mm512_zextps128_ps512(quad))
                } else {
                    Self::read_partial(simd, from, len)
                },
                avx2 => Self::read_partial(simd, from, len),
                neon => Self::read_partial(simd, from, len),
                simd128 => Self::read_partial(simd, from, len),
                scalar => Self::read_partial(simd, from, len),
            })
        }
    }

    /// The store that matches [`Self::read_narrow`].
    ///
    /// # Safety
    /// That of [`Self::write_partial`].
    #[inline(always)]
    pub unsafe fn write_narrow<T: Float>(self, to: *mut T, len: usize) {
        // SAFETY: each arm runs on its own target and writes `len` elements.
        unsafe {
            per_target!(S {
                avx512 => if const { T::IS_F32 } && len <= 4 {
                    let quad = _mm512_castps512_ps128(self.native());
                    _mm_mask_storeu_ps(to.cast(), first_lanes(len) as u8, quad)
                } else {
                    self.write_partial(to, len)
                },
                avx2 => self.write_partial(to, len),
                neon => self.write_partial(to, len),
                simd128 => self.write_partial(to, len),
                scalar => self.write_partial(to, len),
            })
        }
    }
}

/// The AVX-512 mask of the first `len` lanes.
#[inline(always)]
#[allow(dead_code, reason = "not every target uses it")]
pub(super) fn first_lanes(len: usize) -> u16 {
    ((1u32 << len) - 1) as u16
}

/// Reads an even number of bytes, fewer than 16, into the low end of an integer.
///
/// # Safety
/// `from` is readable for `bytes` bytes.
#[inline(always)]
#[allow(dead_code, reason = "not every target uses it")]
pub(super) unsafe fn read_prefix(from: *const u8, bytes: usize) -> u128 {
    let mut rest = 0;
    debug_assert!(bytes < 16 && bytes.is_multiple_of(2));
    // SAFETY: the three pieces add up to `bytes`.
    unsafe {
        if bytes & 2 != 0 {
            rest = u64::from(from.add(bytes & 12).cast::<u16>().read_unaligned());
        }
        if bytes & 4 != 0 {
            rest = rest << 32 | u64::from(from.add(bytes & 8).cast::<u32>().read_unaligned());
        }
        match bytes & 8 {
            0 => u128::from(rest),
            _ => u128::from(rest) << 64 | u128::from(from.cast::<u64>().read_unaligned()),
        }
    }
}

/// Writes an even number of bytes, fewer than 16, from the low end of `bits`.
///
/// # Safety
/// `to` is writable for `bytes` bytes.
#[inline(always)]
#[allow(dead_code, reason = "not every target uses it")]
pub(super) unsafe fn write_prefix(to: *mut u8, bytes: usize, bits: u128) {
    let mut rest = bits as u64;
    debug_assert!(bytes < 16 && bytes.is_multiple_of(2));
    // SAFETY: the three pieces add up to `bytes`.
    unsafe {
        if bytes & 8 != 0 {
            to.cast::<u64>().write_unaligned(rest);
            rest = (bits >> 64) as u64;
        }
        if bytes & 4 != 0 {
            to.add(bytes & 8).cast::<u32>().write_unaligned(rest as u32);
            rest >>= 32;
        }
        if bytes & 2 != 0 {
            to.add(bytes & 12).cast::<u16>().write_unaligned(rest as u16);
        }
    }
}

/// Whether [`prefetch`] does anything.
pub(crate) const CAN_PREFETCH: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// Asks for the cache line at `address` in the first-level cache. A hint: any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast())
    };
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags))
    };
    let _ = address;
}

/// Like [`prefetch`], into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch_far<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        _mm_prefetch::<_MM_HINT_T1>(address.cast())
    };
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{0}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags))
    };
    let _ = address;
}
