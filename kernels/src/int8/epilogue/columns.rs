//! The last steps to bytes, for sums in memory and in registers alike. Four vectors of values make one of bytes,
//! so narrow rows go two or four at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::ops::Range;

use pulp::Simd;

use super::Epilogue;
use crate::gemm::MAX_WIDTH;
use crate::int8::Quantization;
use crate::int8::quantization::Rounding;
use crate::simd::{Bytes, F32s};

/// At most a vector of the channels of an output of bytes.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    /// As in the [`Epilogue`].
    pub is_plain: bool,
    len: usize,
    rounding: Rounding,
    output: *mut u8,
    residual: Option<*const u8>,
    residual_quantization: Quantization,
    residual_ratio: f32,
}

/// All that a tile needs to turn its sums into bytes.
pub(crate) struct Finish {
    pub multipliers: [f32; MAX_WIDTH],
    pub columns: Columns,
}

impl Epilogue<'_> {
    #[inline(always)]
    pub(super) fn columns(&self, channels: Range<usize>) -> Columns {
        Columns {
            is_plain: self.is_plain,
            len: channels.len(),
            rounding: self.rounding,
            output: self.output.first.wrapping_add(channels.start),
            residual: self.residual.map(|residual| residual.first.wrapping_add(channels.start).cast_const()),
            residual_quantization: self.rescaling.residual,
            residual_ratio: self.ratios[2],
        }
    }

    /// How tiles finish a panel of `channels`. They can if the output is of bytes, and has no float bias.
    #[inline(always)]
    pub fn in_tiles<S: Simd>(&self, simd: S, channels: Range<usize>) -> Option<Finish> {
        if !self.output.dtype.is_byte() || self.parameters.float_bias.is_some() {
            return None;
        }
        let mut multipliers = [0.0; MAX_WIDTH];
        for column in (0..channels.len()).step_by(S::F32_LANES) {
            self.multipliers(simd, channels.start + column).store(&mut multipliers[column..]);
        }
        Some(Finish { multipliers, columns: self.columns(channels) })
    }
}

impl Columns {
    /// Adds the residual to `values`, and writes their bytes. They are `VECTORS` for each of `offsets`.
    ///
    /// # Safety
    /// The columns fit `VECTORS`. At each offset, they are writable in the output and readable in the residual.
    #[inline(always)]
    pub unsafe fn write<S: Simd, const VECTORS: usize, const PLAIN: bool>(
        &self,
        mut values: [F32s<S>; 4],
        offsets: &[isize],
    ) {
        let simd = values[0].simd;
        if let (false, Some(residual)) = (PLAIN, self.residual) {
            for i in 0..offsets.len() {
                // SAFETY: the residual has the columns.
                let stored = unsafe {
                    Bytes::read_quarters::<VECTORS>(simd, residual.wrapping_offset(offsets[i]), self.len)
                };
                let steps = self.residual_quantization.steps(simd, stored);
                for j in 0..VECTORS {
                    values[i * VECTORS + j] = values[i * VECTORS + j] + steps[j] * self.residual_ratio;
                }
            }
        }
        let bytes = if PLAIN { self.rounding.saturated_bytes(values) } else { self.rounding.bytes(values) };
        for i in 0..offsets.len() {
            let to = self.output.wrapping_offset(offsets[i]);
            // SAFETY: the output has the columns.
            unsafe { bytes.skip_quarters(i * VECTORS).write_quarters::<VECTORS>(to, self.len) };
        }
    }
}
