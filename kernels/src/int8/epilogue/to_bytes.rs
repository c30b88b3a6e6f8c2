//! From sums in memory to bytes.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::{Epilogue, Sums};
use crate::simd::{Bytes, F32s, I32s};

/// [`Epilogue::finish`] for an output of bytes, with its conditions.
pub(super) struct ToBytes<'a>(pub &'a Epilogue<'a>, pub Sums<'a>);

impl WithSimd for ToBytes<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.1.channels.len();
        for column in (0..width).step_by(Bytes::<S>::LEN) {
            let len = Bytes::<S>::LEN.min(width - column);
            match len.div_ceil(S::F32_LANES) {
                1 => self.columns::<S, 1>(simd, column, len),
                2 => self.columns::<S, 2>(simd, column, len),
                3 => self.columns::<S, 3>(simd, column, len),
                _ => self.columns::<S, 4>(simd, column, len),
            }
        }
    }
}

impl ToBytes<'_> {
    /// Finishes `len` columns, which take `VECTORS`.
    #[inline(always)]
    fn columns<S: Simd, const VECTORS: usize>(&self, simd: S, column: usize, len: usize) {
        if self.0.is_plain {
            self.rows::<S, VECTORS, true>(simd, column, len);
        } else {
            self.rows::<S, VECTORS, false>(simd, column, len);
        }
    }

    #[inline(always)]
    fn rows<S: Simd, const VECTORS: usize, const PLAIN: bool>(&self, simd: S, column: usize, len: usize) {
        let Self(epilogue, Sums { values, pitch, rows, channels }) = self;
        let (first, together, pitch, rows) = (channels.start + column, 4 / VECTORS, *pitch, *rows);
        let (mut multipliers, mut bias) = ([F32s::zero(simd); VECTORS], [F32s::zero(simd); VECTORS]);
        for j in 0..VECTORS {
            multipliers[j] = epilogue.multipliers(simd, first + j * S::F32_LANES);
            if !PLAIN {
                bias[j] = epilogue.float_bias(simd, first + j * S::F32_LANES);
            }
        }
        let (has_bias, sums) = (epilogue.parameters.float_bias.is_some(), values[column..].as_ptr());
        let columns = epilogue.columns(first..first + len);
        // The last rows overlap those before them. If there are too few for that, each is repeated instead.
        let apart = usize::from(together == 1 || rows.len() >= together);
        let (mut next, covered) = (0, (together - 1) * apart + 1);
        while next < rows.len() {
            let top = if together == 1 { next } else { next.min(rows.len() - covered) };
            let (mut results, mut offsets) = ([F32s::zero(simd); 4], [0; 4]);
            // SAFETY: the rows of sums hold whole vectors, and both tensors have `len` bytes at each offset.
            unsafe {
                for i in 0..together {
                    let results = &mut results[i * VECTORS..];
                    offsets[i] = (*rows.as_ptr().add(top).add(i * apart))[1];
                    for j in 0..VECTORS {
                        let sum =
                            I32s::read(simd, sums.add(top * pitch).add(i * apart * pitch + j * S::F32_LANES));
                        results[j] = sum.to_f32() * multipliers[j];
                    }
                    if !PLAIN && has_bias {
                        for j in 0..VECTORS {
                            results[j] = results[j] + bias[j];
                        }
                    }
                }
                columns.write::<S, VECTORS, PLAIN>(results, &offsets[..together]);
            }
            next += covered;
        }
    }
}
