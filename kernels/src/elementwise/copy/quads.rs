//! Transposing matrices whose elements are quads, which lies between NHWC and NCHW4.

use pulp::{Simd, WithSimd};

use super::format::{LaneFormat, Side};
use super::register_block::RegisterBlock;
use crate::base::Grid;
use crate::base::tuning::elementwise::WOVEN_AHEAD;
use crate::simd::{F32s, Kernel, Target};

/// In each plane, `rows` rows of `len` quads become `len` rows of `rows`. Panics on the scalar target.
///
/// # Safety
/// - `size` is not empty, the elements of each row are adjacent, and `formats` are those of the grids.
/// - `from` is readable and `to` is writable, for those rows.
/// - `to` meets no element twice, and shares none with `from`.
pub(super) unsafe fn transpose(
    target: Target,
    size: [usize; 3],
    from: Grid,
    to: Grid,
    formats: [LaneFormat; 2],
) {
    debug_assert!(!size.contains(&0) && from.strides[2] == 1 && to.strides[2] == 1);

    /// Declared here, so that nothing else can make one.
    struct TransposeQuads([usize; 3], Grid, Grid, [LaneFormat; 2]);

    impl WithSimd for TransposeQuads {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            assert!(!S::IS_SCALAR, "one lane has nothing to shuffle");
            if const { !S::IS_SCALAR } {
                let (Self([planes, rows, len], from, to, formats), side) = (self, S::F32_LANES / 4);
                let offsets = |stride: isize| [0, stride, stride.wrapping_mul(2), stride.wrapping_mul(3)];
                let (from_rows, to_rows) = (offsets(from.strides[1]), offsets(to.strides[1]));
                for plane in 0..planes {
                    let source = Side::new(from.at([plane, 0, 0]), formats[0]);
                    let sink = Side::new(to.at([plane, 0, 0]), formats[1]);
                    for column in (0..len).step_by(side) {
                        for row in (0..rows).step_by(side) {
                            let (height, width) = (side.min(rows - row), side.min(len - column));
                            let source = source.at(row as isize * from.strides[1] + 4 * column as isize);
                            let sink = sink.at(column as isize * to.strides[1] + 4 * row as isize);
                            // SAFETY: each block starts inside its matrix, and is cut off at the edges.
                            unsafe {
                                let block = RegisterBlock::down(source, &from_rows[..height], 4 * width)
                                    .read(simd, side);
                                let sink = RegisterBlock::down(sink, &to_rows[..width], 4 * height);
                                sink.write_fetching(F32s::transpose_quads(block), side, WOVEN_AHEAD);
                            }
                        }
                    }
                }
            }
        }
    }
    TransposeQuads(size, from, to, formats).dispatch(target);
}
