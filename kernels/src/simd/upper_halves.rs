//! Storing the upper half of each lane as it is, which undoes a load of `bf16`s bit for bit.

use pulp::Simd;

use super::F32s;
use super::halves::Halves;

impl<S: Simd> F32s<S> {
    /// # Safety
    /// `to` is writable for every lane.
    #[inline(always)]
    pub unsafe fn write_upper_halves(self, to: *mut u16) {
        // SAFETY: there is one half for each lane.
        unsafe { Halves::upper(self).write(to) }
    }

    /// # Safety
    /// `len` is from 1 to the lane count, and `to` is writable for that many elements.
    #[inline(always)]
    pub unsafe fn write_upper_halves_partial(self, to: *mut u16, len: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: there is one half for each lane.
        unsafe { Halves::upper(self).write_partial(to, len) }
    }
}
