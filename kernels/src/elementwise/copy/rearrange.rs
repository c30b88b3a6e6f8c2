//! Copying one dense arrangement into another: read some registers, shuffle them, and write them.
//!
//! The types are chosen at run time, once for each block of registers, so that each shuffle is
//! compiled once.
#![allow(
    clippy::needless_range_loop,
    clippy::manual_memcpy,
    reason = "a plain counted loop is sure to unroll"
)]

use std::mem::MaybeUninit;

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use super::format::{LaneFormat, Stored, UpperHalf};
use crate::base::{DType, Float, Grid, MAX_LANES};
use crate::simd::{F32s, Kernel, Target, opaque};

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
}

/// Whether [`copy`] can move these types. One lane has nothing to shuffle.
#[inline]
pub(super) fn serves(target: Target, from: DType, to: DType) -> bool {
    !target.is_scalar() && LaneFormat::of(from, to).is_some()
}

/// `size` is planes, and the `rows` and `len` of `way`. Panics unless this [`serves`] the copy.
///
/// # Safety
/// - `size` is not empty, and the elements of each row are adjacent.
/// - `from` is readable and `to` is writable, for the rows that `way` names in each plane.
/// - `to` meets no element twice, and shares none with `from`.
pub(super) unsafe fn copy(target: Target, way: Rearrangement, size: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(!size.contains(&0) && from.strides[2] == 1 && to.strides[2] == 1);

    /// Declared here, so that nothing else can make one.
    struct Rearrange(Rearrangement, [usize; 3], Grid, Grid);

    impl WithSimd for Rearrange {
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
                    unsafe { rearrange_plane(simd, way, rows, len, from, to) }
                }
            }
        }
    }
    Rearrange(way, size, from, to).dispatch(target);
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
                for column in (0..len).step_by(lanes) {
                    for row in (0..rows).step_by(lanes) {
                        let (height, width) = (lanes.min(rows - row), lanes.min(len - column));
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
        }
    }
}

/// Rows of adjacent elements.
#[derive(Clone, Copy)]
struct LaneMatrix {
    first: *mut u8,
    stride: isize,
    element_bytes: isize,
    format: LaneFormat,
}

impl LaneMatrix {
    #[inline(always)]
    fn new(grid: Grid, format: LaneFormat) -> Self {
        Self { first: grid.first, stride: grid.strides[1], element_bytes: grid.dtype.size() as isize, format }
    }

    /// `len` elements from `column` on, in each of `count` rows.
    #[inline(always)]
    fn down(self, row: usize, column: usize, count: usize, len: usize) -> RegisterBlock {
        let offset = (row as isize * self.stride + column as isize) * self.element_bytes;
        let first = self.first.wrapping_offset(offset);
        RegisterBlock { first, step: self.stride, len, elements: count * len, format: self.format }
    }

    /// `elements` elements of one row, from `column` on.
    #[inline(always)]
    fn along<S: Simd>(self, row: usize, column: usize, elements: usize) -> RegisterBlock {
        RegisterBlock { step: S::F32_LANES as isize, elements, ..self.down(row, column, 1, S::F32_LANES) }
    }
}

/// Places for registers, `step` elements apart. Each has `len` elements, until `elements` are used up.
#[derive(Clone, Copy)]
struct RegisterBlock {
    first: *mut u8,
    step: isize,
    len: usize,
    elements: usize,
    format: LaneFormat,
}

impl RegisterBlock {
    /// Fills the first `registers` of an array, with zero where the block has no elements.
    ///
    /// # Safety
    /// The block is readable, is not empty, and fits that many registers, which are at most `N`.
    #[inline(always)]
    unsafe fn read<S: Simd, const N: usize>(self, simd: S, registers: usize) -> [F32s<S>; N] {
        // SAFETY: each type has the size of its format.
        unsafe {
            match self.format {
                LaneFormat::Bits32 => self.read_as::<S, f32, N>(simd, registers),
                LaneFormat::F16 => self.read_as::<S, f16, N>(simd, registers),
                LaneFormat::Bits16 | LaneFormat::Bf16 => self.read_as::<S, bf16, N>(simd, registers),
            }
        }
    }

    /// # Safety
    /// The block is writable, is not empty, and fits `registers`, which are at most `N`.
    #[inline(always)]
    unsafe fn write<S: Simd, const N: usize>(self, values: [F32s<S>; N], registers: usize) {
        // SAFETY: each type has the size of its format.
        unsafe {
            match self.format {
                LaneFormat::Bits32 => self.write_as::<S, f32, N>(values, registers),
                LaneFormat::Bits16 => self.write_as::<S, UpperHalf, N>(values, registers),
                LaneFormat::F16 => self.write_as::<S, f16, N>(values, registers),
                LaneFormat::Bf16 => self.write_as::<S, bf16, N>(values, registers),
            }
        }
    }

    /// # Safety
    /// That of [`Self::read`], for elements of the size of `T`.
    #[inline(always)]
    unsafe fn read_as<S: Simd, T: Float, const N: usize>(self, simd: S, registers: usize) -> [F32s<S>; N] {
        debug_assert!((1..=S::F32_LANES).contains(&self.len) && self.elements <= registers * self.len);
        let (first, mut values) = (self.first.cast::<T>(), [F32s::zero(simd); N]);
        // SAFETY: a block that fills the registers has whole ones, and any other is read up to its end.
        unsafe {
            if self.elements == registers * S::F32_LANES {
                for i in 0..registers {
                    values[i] = F32s::read(simd, first.offset(i as isize * self.step));
                }
                return values;
            }
            // An edge passes through memory, so that it needs one partial load and not one a register.
            let (mut edge, mut i, mut left) = (values, 0, self.elements);
            while left > 0 {
                let len = left.min(self.len);
                edge[i as usize] = F32s::read_partial(simd, first.offset(i * self.step), len);
                (i, left) = (opaque(i + 1), left - len);
            }
            for i in 0..registers {
                values[i] = edge[i];
            }
            values
        }
    }

    /// # Safety
    /// That of [`Self::write`], for elements of the size of `T`.
    #[inline(always)]
    unsafe fn write_as<S: Simd, T: Stored, const N: usize>(self, values: [F32s<S>; N], registers: usize) {
        debug_assert!((1..=S::F32_LANES).contains(&self.len) && self.elements <= registers * self.len);
        let first = self.first.cast::<T>();
        // SAFETY: a block that takes all the registers has whole ones, and any other is written up to its end.
        unsafe {
            if self.elements == registers * S::F32_LANES {
                for i in 0..registers {
                    T::write(values[i], first.offset(i as isize * self.step));
                }
                return;
            }
            // A copy of its own, so that only an edge passes through memory.
            let mut edge = [const { MaybeUninit::uninit() }; N];
            for i in 0..registers {
                edge[i].write(values[i]);
            }
            let (mut i, mut left) = (0, self.elements);
            while left > 0 {
                let len = left.min(self.len);
                T::write_partial(
                    edge[..registers][i as usize].assume_init(),
                    first.offset(i * self.step),
                    len,
                );
                (i, left) = (opaque(i + 1), left - len);
            }
        }
    }
}
