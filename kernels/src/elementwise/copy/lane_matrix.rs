//! Reading and writing blocks of registers, in a format that is chosen at run time.
#![allow(
    clippy::needless_range_loop,
    clippy::manual_memcpy,
    reason = "a plain counted loop is sure to unroll"
)]

use std::mem::MaybeUninit;

use half::{bf16, f16};
use pulp::Simd;

use super::format::{LaneFormat, Stored, UpperHalf};
use crate::base::{CACHE_LINE, Float, Grid};
use crate::simd::{Capable, F32s, opaque, prefetch_far};

/// Rows of adjacent elements.
#[derive(Clone, Copy)]
pub(super) struct LaneMatrix {
    first: *mut u8,
    stride: isize,
    element_bytes: isize,
    format: LaneFormat,
}

impl LaneMatrix {
    #[inline(always)]
    pub fn new(grid: Grid, format: LaneFormat) -> Self {
        Self { first: grid.first, stride: grid.strides[1], element_bytes: grid.dtype.size() as isize, format }
    }

    /// The first row, cut into rows of `len`.
    #[inline(always)]
    pub fn in_rows_of(self, len: usize) -> Self {
        Self { stride: len as isize, ..self }
    }

    /// `len` elements from `column` on, in each of `count` rows.
    #[inline(always)]
    pub fn down(self, row: usize, column: usize, count: usize, len: usize) -> RegisterBlock<true> {
        let offset = (row as isize * self.stride + column as isize) * self.element_bytes;
        let first = self.first.wrapping_offset(offset);
        RegisterBlock { first, step: self.stride, len, count, elements: count * len, format: self.format }
    }

    /// Whether the rows lie in pages of their own and straddle cache lines. A store that must wait for
    /// two lines holds up all that follow.
    #[inline(always)]
    pub fn has_distant_rows(self) -> bool {
        let pitch = self.stride.wrapping_mul(self.element_bytes).unsigned_abs();
        pitch >= 4096 && !(pitch | self.first.addr()).is_multiple_of(CACHE_LINE)
    }

    /// Fetches the line at `column` in each of `count` rows.
    #[inline(always)]
    pub fn prefetch_down(self, row: usize, column: usize, count: usize) {
        let (first, pitch) =
            (self.down(row, column, 1, 1).first, self.stride.wrapping_mul(self.element_bytes));
        for i in 0..count {
            prefetch_far(first.wrapping_offset(pitch.wrapping_mul(i as isize)));
        }
    }

    /// `elements` elements of one row, from `column` on.
    #[inline(always)]
    pub fn along<S: Simd>(self, row: usize, column: usize, elements: usize) -> RegisterBlock<false> {
        let (RegisterBlock { first, format, .. }, len) = (self.down(row, column, 1, 1), S::F32_LANES);
        RegisterBlock { first, step: len as isize, len, count: elements.div_ceil(len), elements, format }
    }
}

/// Places for `count` registers, `step` elements apart. Each has `len` elements, until `elements` are
/// used up. If `EVEN`, the last has as many as the others, so one mask serves them all.
#[derive(Clone, Copy)]
pub(super) struct RegisterBlock<const EVEN: bool> {
    first: *mut u8,
    step: isize,
    len: usize,
    count: usize,
    elements: usize,
    format: LaneFormat,
}

impl<const EVEN: bool> RegisterBlock<EVEN> {
    /// Fills the first `registers` of an array, with zero where the block has no elements.
    ///
    /// # Safety
    /// The block is readable, is not empty, and fits that many registers, which are at most `N`.
    #[inline(always)]
    pub unsafe fn read<S: Simd, const N: usize>(self, simd: S, registers: usize) -> [F32s<S>; N] {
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
    pub unsafe fn write<S: Simd, const N: usize>(self, values: [F32s<S>; N], registers: usize) {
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
            if const { EVEN && S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i < self.count {
                        values[i] = F32s::read_partial(simd, first.offset(i as isize * self.step), self.len);
                    }
                }
                return values;
            }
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
            if const { EVEN && S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i < self.count {
                        T::write_partial(values[i], first.offset(i as isize * self.step), self.len);
                    }
                }
                return;
            }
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
