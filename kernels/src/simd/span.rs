//! Reading a vector that may overhang the ends of its row.

use std::marker::PhantomData;

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
#[allow(unused_imports)]
use super::halves::Halves;
use super::{Capabilities, Capable, F32s, Target};
use crate::base::{DType, Float, MAX_LANES};

/// One vector's place in each of many rows of `T`. Lanes beyond either end of a row read as zero.
///
/// Where the target has a masked load, that is all. Elsewhere the nearest whole vector is read, and
/// a byte shuffle moves it into place.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each target uses some of the fields")]
pub(crate) struct Span<S: Simd, T> {
    offset: isize,
    /// A bit for each lane within the row.
    bits: u16,
    /// Those bits as whole lanes, or the shuffle.
    control: F32s<S>,
    element: PhantomData<T>,
}

/// The fewest elements in a row that a [`Span`] can read.
pub(crate) fn shortest_row(target: Target, dtype: DType) -> usize {
    if masks(target.capabilities(), dtype) { 1 } else { target.lanes() }
}

const fn masks(capabilities: Capabilities, dtype: DType) -> bool {
    capabilities.cheap_masks || capabilities.masked_loads && matches!(dtype, DType::F32)
}

impl<S: Simd, T: Float> Span<S, T> {
    /// The vector from `start` on, in rows of `len`, which is at least [`shortest_row`].
    #[inline(always)]
    pub fn new(simd: S, start: isize, len: usize) -> Self {
        debug_assert!(masks(S::CAPABILITIES, T::DTYPE) || len >= S::F32_LANES);
        let lanes = S::F32_LANES as isize;
        let (first, end) =
            ((-start).clamp(0, lanes) as usize, (len as isize - start).clamp(0, lanes) as usize);
        let bits = ((1u32 << end) - (1u32 << first)) as u16;
        let (offset, control) = if const { masks(S::CAPABILITIES, T::DTYPE) } {
            static STEP: [[u32; MAX_LANES]; 2] = [[u32::MAX; MAX_LANES], [0; MAX_LANES]];
            let step: &[f32] = bytemuck::cast_slice(STEP.as_flattened());
            let (before, through) = (&step[MAX_LANES - first..], &step[MAX_LANES - end..]);
            let inside = simd.xor_u32s(F32s::load(simd, before).native(), F32s::load(simd, through).native());
            // A vector far outside its row reads nothing, but an unmapped address is slow, and faults in qemu.
            (start.clamp(-lanes, len as isize), F32s::from_native(simd, inside))
        } else {
            // An index with its top bit set selects zero, on every vector target.
            const NONE: [u8; 16] = [u8::MAX; 16];
            static BYTES: [[u8; 16]; 4] =
                [NONE, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], NONE, NONE];
            let offset = start.clamp(0, len as isize - lanes);
            let shift = (start - offset).clamp(-lanes, lanes) * size_of::<T>() as isize;
            let bytes = &BYTES.as_flattened()[(16 + shift) as usize..][..size_of::<S::f32s>()];
            (offset, F32s { simd, raw: bytemuck::pod_read_unaligned(bytes) })
        };
        Self { offset, bits, control, element: PhantomData }
    }

    /// Reads the vector from the row that starts at `row`.
    ///
    /// # Safety
    /// The row is readable.
    #[inline(always)]
    #[allow(unused_variables, unreachable_code, reason = "a scalar build returns early")]
    pub unsafe fn read(self, row: *const T) -> F32s<S> {
        let (simd, from) = (self.control.simd, row.wrapping_offset(self.offset));
        // SAFETY: each arm runs on its own target, and reads lanes within the row.
        let raw = unsafe {
            per_target!(S {
                avx512 => match const { T::IS_F32 } {
                    true => F32s::from_native(simd, _mm512_maskz_loadu_ps(self.bits, from.cast())),
                    false => {
                        let halves = _mm256_maskz_loadu_epi16(self.bits, from.cast());
                        F32s::from_native(simd, _mm512_zextsi256_si512(halves))
                    }
                },
                avx2 => match const { T::IS_F32 } {
                    true => F32s::from_native(simd, _mm256_maskload_ps(from.cast(), self.control.native())),
                    false => {
                        let shuffle = _mm256_castsi256_si128(self.control.native());
                        let halves = _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), shuffle);
                        F32s::from_native(simd, _mm256_zextsi128_si256(halves))
                    }
                },
                neon => {
                    let bytes = match const { T::IS_F32 } {
                        true => vld1q_u8(from.cast()),
                        false => vcombine_u8(vld1_u8(from.cast()), vdup_n_u8(0)),
                    };
                    F32s::from_native(simd, vqtbl1q_u8(bytes, self.control.native()))
                },
                simd128 => {
                    let bytes = if const { T::IS_F32 } { v128_load(from.cast()) } else { v128_load64_zero(from.cast()) };
                    F32s::from_native(simd, u8x16_swizzle(bytes, self.control.native()))
                },
                scalar => return if self.bits == 0 { F32s::zero(simd) } else { F32s::read(simd, from) },
            })
        };
        if const { T::IS_F32 } { raw } else { Halves(raw).widen::<T>() }
    }
}
