//! The upper half of a lane is a `bf16`: storing it undoes a load bit for bit, and a lane can hold two.

use half::bf16;
use pulp::Simd;

use super::halves::Halves;
use super::{F32s, Vector};

impl<S: Simd> F32s<S> {
    /// The even and the odd elements of two vectors, which take one load and no shuffle.
    ///
    /// # Safety
    /// `from` is readable for two vectors.
    #[inline(always)]
    pub unsafe fn read_unzipped(simd: S, from: *const bf16) -> [Self; 2] {
        // SAFETY: two vectors of `bf16` are as long as one of `f32`.
        let pairs = unsafe { Self::read(simd, from.cast::<f32>()) };
        let low = pairs.shift_left(16);
        let high = pairs.and_bits(f32::from_bits(0xffff_0000));
        if cfg!(target_endian = "little") { [low, high] } else { [high, low] }
    }

    /// Transposes the 2x2 matrix of 16-bit elements in each lane: `[a0 b0 a2 b2 ...]` and `[a1 b1 a3 b3 ...]`.
    #[inline(always)]
    pub fn transpose_pairs(self, other: Self) -> [Self; 2] {
        let (a, b) = if cfg!(target_endian = "little") { (self, other) } else { (other, self) };
        let low = a.and_bits(f32::from_bits(0xffff)).or_bits(b.shift_left(16));
        let high = b.and_bits(f32::from_bits(0xffff_0000)).or_bits(a.shift_right(16));
        if cfg!(target_endian = "little") { [low, high] } else { [high, low] }
    }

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
