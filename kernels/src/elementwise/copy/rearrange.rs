//! Copying one dense arrangement into another: read some registers, shuffle them, and write them.
//!
//! The types are chosen at run time, once for each block of registers, so that each shuffle is
//! compiled once.

use pulp::{Simd, WithSimd};

use super::format::LaneFormat;
use super::lane_matrix::LaneMatrix;
use crate::base::{DType, Grid, MAX_LANES};
use crate::simd::{F32s, Kernel, NarrowWeave, Target};

/// What becomes of a plane of `rows` by `len`.
#[derive(Clone, Copy)]
pub(super) enum Rearrangement {
    /// `rows` rows of `len` elements become `len` rows of `rows`.
    Transpose,
    /// The same, for a matrix whose elements are quads.
    TransposeQuads,
    /// Each four rows of `len` elements are interleaved into one of `rows` rows.
    Weave,
    /// The inverse of that.
    Unweave,
    /// Two or three `rows` of `len` elements are interleaved into one, or the inverse.
    NarrowWeave { inverse: bool },
}

/// Whether [`copy`] can move these types. One lane has nothing to shuffle.
#[inline]
pub(super) fn serves(target: Target, from: DType, to: DType) -> bool {
    !target.is_scalar() && LaneFormat::of(from, to).is_some()
}

/// `size` is planes, and the `rows` and `len` of `way`. Panics unless this [`serves`] the copy.
///
/// # Safety
/// - `size` is not empty, and the elements of each row are adjacent. Those of a narrow weave fill a register.
/// - `from` is readable and `to` is writable, for the rows that `way` names in each plane.
/// - `to` meets no element twice, and shares none with `from`.
pub(super) unsafe fn copy(target: Target, way: Rearrangement, size: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0) && from.strides[2] == 1 && to.strides[2] == 1);

    /// Declared here, so that nothing else can make one.
    struct Rearrange<const NARROW: bool>(Rearrangement, [usize; 3], Grid, Grid);

    impl<const NARROW: bool> WithSimd for Rearrange<NARROW> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(way, [planes, rows, len], from, to) = self;
            let (false, Some(formats)) = (S::IS_SCALAR, LaneFormat::of(from.dtype, to.dtype)) else {
                unreachable!("no rearrangement serves this copy");
            };
            if const { !S::IS_SCALAR } {
                for plane in 0..planes {
                    let from = LaneMatrix::new(from.at([plane, 0, 0]), formats[0]);
                    let to = LaneMatrix::new(to.at([plane, 0, 0]), formats[1]);
                    // SAFETY: these are planes of the grids that `copy` was given.
                    unsafe {
                        if const { NARROW } {
                            let inverse = matches!(way, Rearrangement::NarrowWeave { inverse: true });
                            match rows {
                                2 => weave_narrow::<S, 2>(simd, inverse, len, from, to),
                                _ => weave_narrow::<S, 3>(simd, inverse, len, from, to),
                            }
                        } else {
                            rearrange_plane(simd, way, rows, len, from, to)
                        }
                    }
                }
            }
        }
    }
    // Two kernels, since the tables of a narrow weave would take a transposition's registers.
    match way {
        Rearrangement::NarrowWeave { .. } => Rearrange::<true>(way, size, from, to).dispatch(target),
        _ => Rearrange::<false>(way, size, from, to).dispatch(target),
    }
}

/// # Safety
/// That of [`copy`], for one plane, on a target that is not scalar.
#[inline(always)]
unsafe fn rearrange_plane<S: Simd>(
    simd: S,
    way: Rearrangement,
    rows: usize,
    len: usize,
    from: LaneMatrix,
    to: LaneMatrix,
) {
    debug_assert!(rows > 0 && len > 0 && !S::IS_SCALAR);
    let (lanes, side) = (S::F32_LANES, S::F32_LANES / 4);
    // SAFETY: each block starts inside its matrix, and is cut off at the edges.
    unsafe {
        match way {
            Rearrangement::Transpose => {
                let fetches = to.has_distant_rows();
                for column in (0..len).step_by(lanes) {
                    for row in (0..rows).step_by(lanes) {
                        let (height, width) = (lanes.min(rows - row), lanes.min(len - column));
                        if fetches && column + lanes < len {
                            to.prefetch_down(column + lanes, row, lanes);
                        }
                        let mut block =
                            from.down(row, column, height, width).read::<S, MAX_LANES>(simd, lanes);
                        F32s::transpose(&mut block);
                        to.down(column, row, width, height).write(block, lanes);
                    }
                }
            }
            Rearrangement::TransposeQuads => {
                for column in (0..len).step_by(side) {
                    for row in (0..rows).step_by(side) {
                        let (height, width) = (side.min(rows - row), side.min(len - column));
                        let block = from.down(row, 4 * column, height, 4 * width).read(simd, side);
                        to.down(column, 4 * row, width, 4 * height).write(F32s::transpose_quads(block), side);
                    }
                }
            }
            Rearrangement::Weave => {
                for quad in 0..rows {
                    for at in (0..len).step_by(lanes) {
                        let width = lanes.min(len - at);
                        let block = from.down(4 * quad, at, 4, width).read(simd, 4);
                        to.along::<S>(quad, 4 * at, 4 * width).write(F32s::weave(block), 4);
                    }
                }
            }
            Rearrangement::Unweave => {
                for quad in 0..rows {
                    for at in (0..len).step_by(lanes) {
                        let width = lanes.min(len - at);
                        let block = from.along::<S>(quad, 4 * at, 4 * width).read(simd, 4);
                        to.down(4 * quad, at, 4, width).write(F32s::unweave(block), 4);
                    }
                }
            }
            Rearrangement::NarrowWeave { .. } => unreachable!("it has a kernel of its own"),
        }
    }
}

/// # Safety
/// That of [`rearrange_plane`], for `WAYS` rows.
#[inline(always)]
unsafe fn weave_narrow<S: Simd, const WAYS: usize>(
    simd: S,
    inverse: bool,
    len: usize,
    from: LaneMatrix,
    to: LaneMatrix,
) {
    debug_assert!(len >= S::F32_LANES);
    let lanes = S::F32_LANES;
    let weaves =
        &const { [NarrowWeave::<WAYS>::new(S::F32_LANES, false), NarrowWeave::new(S::F32_LANES, true)] };
    let weave = &weaves[usize::from(inverse)];
    let ((from, from_ways), (to, to_ways)) = if inverse {
        ((from.in_rows_of(lanes), WAYS), (to, 1))
    } else {
        ((from, 1), (to.in_rows_of(lanes), WAYS))
    };
    for at in (0..len).step_by(lanes) {
        // The last block overlaps the one before it, and so stays whole.
        let at = at.min(len - lanes);
        // SAFETY: the block lies within the `len` elements of each row.
        unsafe {
            let block = from.down(0, from_ways * at, WAYS, lanes).read(simd, WAYS);
            to.down(0, to_ways * at, WAYS, lanes).write(weave.apply(block), WAYS);
        }
    }
}
