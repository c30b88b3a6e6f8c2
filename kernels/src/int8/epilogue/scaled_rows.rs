//! Finishing a tile as `f32`, where each row has a quantisation of its own. Its stores then drain while the next
//! tile computes.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

use crate::gemm::Row;
use crate::simd::{F32s, I32s};

/// What the inputs of a row of floats stand for in a product.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct RowScale {
    /// NaN unless the whole row is finite.
    pub scale: f32,
    pub zero_point: i32,
}

// SAFETY: these are two numbers of one size.
unsafe impl Zeroable for RowScale {}
// SAFETY: as above, so there is no padding, and any bits will do.
unsafe impl Pod for RowScale {}

/// `output = f32(sum - weight_total * zero_point) * (weight_scale * scale) + bias`, on whole vectors.
pub(crate) struct ScaledRows<'a> {
    /// All rows of the product, and a scale for each.
    pub rows: &'a [Row],
    pub scales: &'a [RowScale],
    /// These have a value for each column.
    pub weight_scales: &'a [f32],
    pub weight_totals: &'a [i32],
    pub bias: &'a [f32],
    pub output: *mut f32,
}

impl ScaledRows<'_> {
    /// # Safety
    /// `row` is one of the rows, and there are `VECTORS` from `column` on, in the output too.
    #[inline(always)]
    pub unsafe fn write<S: Simd, const VECTORS: usize>(
        &self,
        sums: &[I32s<S>; VECTORS],
        row: &Row,
        column: usize,
    ) {
        let simd = sums[0].simd();
        debug_assert!(
            self.rows.len() == self.scales.len()
                && column + VECTORS * S::F32_LANES <= self.weight_scales.len()
        );
        // SAFETY: the row has a scale, and each column its values.
        unsafe {
            let index = (row as *const Row).offset_from_unsigned(self.rows.as_ptr());
            let RowScale { scale, zero_point } = *self.scales.get_unchecked(index);
            for j in 0..VECTORS {
                let at = column + j * S::F32_LANES;
                let sum = sums[j]
                    - I32s::read(simd, self.weight_totals.as_ptr().add(at)) * I32s::splat(simd, zero_point);
                let multiplier = F32s::read(simd, self.weight_scales.as_ptr().add(at)) * scale;
                let value = sum.to_f32() * multiplier + F32s::read(simd, self.bias.as_ptr().add(at));
                value.write(self.output.offset(row[1]).add(at));
            }
        }
    }
}
