//! Vectors whose neighbouring lanes belong together.

use pulp::Simd;

use super::F32s;

impl<S: Simd> F32s<S> {
    /// Repeats two adjacent values across the vector. The scalar target reads the first alone.
    ///
    /// # Safety
    /// `from` is readable for two elements.
    #[inline(always)]
    pub unsafe fn read_pair(simd: S, from: *const f32) -> Self {
        // SAFETY: an `f64` is as long as the two elements, and the scalar target reads less.
        unsafe {
            if S::IS_SCALAR {
                Self::read(simd, from)
            } else {
                Self::from_native(simd, simd.splat_f64s(from.cast::<f64>().read_unaligned()))
            }
        }
    }

    /// The sums of neighbouring lanes, in the low half.
    #[inline(always)]
    pub fn add_pairs(self) -> Self {
        let sums = self + self.exchange::<1>();
        sums.unzip(sums)[0]
    }
}
