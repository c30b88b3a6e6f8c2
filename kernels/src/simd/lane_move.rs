//! Copying a few elements that lie close together, in any pattern, as one step.
#![allow(dead_code, reason = "only a target with cheap masks uses the fields")]

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use crate::base::MAX_LANES;

const REGISTER_BYTES: usize = MAX_LANES * size_of::<f32>();

/// Elements of two or four bytes, from a window of two registers to a window of one. The other
/// elements of the windows are neither read nor written. Only for a target with cheap masks.
pub(crate) struct LaneMove<Bits> {
    /// For each place that is written, the one that it comes from.
    sources: [Bits; REGISTER_BYTES / 2],
    read: u64,
    written: u32,
}

impl<Bits: Copy + From<u8>> LaneMove<Bits> {
    /// The elements that a register holds.
    const LANES: usize = REGISTER_BYTES / size_of::<Bits>();

    /// The lengths of the windows that are read and written, for elements of `bytes`.
    pub const fn windows(bytes: usize) -> [usize; 2] {
        [2 * REGISTER_BYTES / bytes, REGISTER_BYTES / bytes]
    }

    /// Moves nothing yet.
    #[inline(always)]
    pub fn new() -> Self {
        const { assert!(matches!(size_of::<Bits>(), 2 | 4)) };
        Self { sources: [0.into(); _], read: 0, written: 0 }
    }

    /// Also copies the place `from` of one window to the place `to` of the other.
    #[inline(always)]
    pub fn add(&mut self, from: usize, to: usize) {
        assert!(from < 2 * Self::LANES && to < Self::LANES);
        self.sources[to] = (from as u8).into();
        self.read |= 1 << from;
        self.written |= 1 << to;
    }

    /// # Safety
    /// The places that were added are readable from `from` on, and writable from `to` on.
    #[inline(always)]
    pub unsafe fn apply<S: Simd>(&self, _: S, from: *const Bits, to: *mut Bits) {
        let (upper, upper_read) = (from.wrapping_add(Self::LANES), self.read >> Self::LANES);
        // SAFETY: the arm runs on its own target, and its masks hold the added places alone.
        unsafe {
            per_target!(S {
                avx512 => {
                    let sources = _mm512_loadu_si512(self.sources.as_ptr().cast());
                    if const { size_of::<Bits>() == 4 } {
                        let low = _mm512_maskz_loadu_epi32(self.read as u16, from.cast());
                        let high = _mm512_maskz_loadu_epi32(upper_read as u16, upper.cast());
                        let moved = _mm512_permutex2var_epi32(low, sources, high);
                        _mm512_mask_storeu_epi32(to.cast(), self.written as u16, moved);
                    } else {
                        let low = _mm512_maskz_loadu_epi16(self.read as u32, from.cast());
                        let high = _mm512_maskz_loadu_epi16(upper_read as u32, upper.cast());
                        let moved = _mm512_permutex2var_epi16(low, sources, high);
                        _mm512_mask_storeu_epi16(to.cast(), self.written, moved);
                    }
                },
                avx2 => unreachable!("AVX2 has no cheap masks"),
                neon => unreachable!("NEON has no cheap masks"),
                simd128 => unreachable!("WebAssembly has no cheap masks"),
                scalar => unreachable!("the scalar target has no masks"),
            })
        }
    }
}
