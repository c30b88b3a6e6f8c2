//! Reading and writing blocks of registers, in a format that is chosen at run time.
#![allow(
    clippy::needless_range_loop,
    clippy::manual_memcpy,
    reason = "a plain counted loop is sure to unroll"
)]

use std::mem::MaybeUninit;

use half::{bf16, f16};
use pulp::Simd;

use super::format::{LaneFormat, Side, Stored, UpperHalf};
use crate::base::Float;
use crate::simd::{Capable, F32s, opaque, prefetch};

/// Places for registers. Each has `len` elements, until `elements` are used up. If `EVEN`, they lie at
/// `offsets` and the last has as many as the others, so one mask serves them all. If not, they are adjacent.
#[derive(Clone, Copy)]
pub(super) struct RegisterBlock<'a, const EVEN: bool> {
    first: *mut u8,
    offsets: &'a [isize],
    len: usize,
    elements: usize,
    format: LaneFormat,
}

impl<'a> RegisterBlock<'a, true> {
    /// `len` elements at each of `offsets`.
    #[inline(always)]
    pub fn down(Side { first, format }: Side, offsets: &'a [isize], len: usize) -> Self {
        Self { first, offsets, len, elements: offsets.len() * len, format }
    }
}

impl RegisterBlock<'_, false> {
    /// Adjacent `elements`.
    #[inline(always)]
    pub fn along<S: Simd>(Side { first, format }: Side, elements: usize) -> Self {
        Self { first, offsets: &[], len: S::F32_LANES, elements, format }
    }
}

impl<const EVEN: bool> RegisterBlock<'_, EVEN> {
    /// The place of the register `index`.
    ///
    /// # Safety
    /// The block has elements for it, of the size of `T`.
    #[inline(always)]
    unsafe fn place<T>(self, index: usize) -> *mut T {
        debug_assert!(index * self.len < self.elements);
        // SAFETY: an even block has an offset for each register that has elements.
        unsafe {
            let offset = if EVEN { *self.offsets.get_unchecked(index) } else { (index * self.len) as isize };
            self.first.cast::<T>().offset(offset)
        }
    }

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
                #[cfg(feature = "int8")]
                LaneFormat::Bits8 => unreachable!("bytes do not travel one to a lane"),
                LaneFormat::F16 => self.read_as::<S, f16, N>(simd, registers),
                LaneFormat::Bits16 | LaneFormat::Bf16 => self.read_as::<S, bf16, N>(simd, registers),
            }
        }
    }

    /// # Safety
    /// The block is writable, is not empty, and fits `registers`, which are at most `N`.
    #[inline(always)]
    pub unsafe fn write<S: Simd, const N: usize>(self, values: [F32s<S>; N], registers: usize) {
        // SAFETY: the same block.
        unsafe { self.write_fetching(values, registers, 0) }
    }

    /// [`Self::write`], which also fetches the line `ahead` elements after each register, unless that is 0.
    ///
    /// # Safety
    /// That of [`Self::write`].
    #[inline(always)]
    pub unsafe fn write_fetching<S: Simd, const N: usize>(
        self,
        values: [F32s<S>; N],
        registers: usize,
        ahead: usize,
    ) {
        // SAFETY: each type has the size of its format.
        unsafe {
            match self.format {
                LaneFormat::Bits32 => self.write_as::<S, f32, N>(values, registers, ahead),
                LaneFormat::Bits16 => self.write_as::<S, UpperHalf, N>(values, registers, ahead),
                #[cfg(feature = "int8")]
                LaneFormat::Bits8 => unreachable!("bytes do not travel one to a lane"),
                LaneFormat::F16 => self.write_as::<S, f16, N>(values, registers, ahead),
                LaneFormat::Bf16 => self.write_as::<S, bf16, N>(values, registers, ahead),
            }
        }
    }

    /// # Safety
    /// That of [`Self::read`], for elements of the size of `T`.
    #[inline(always)]
    unsafe fn read_as<S: Simd, T: Float, const N: usize>(self, simd: S, registers: usize) -> [F32s<S>; N] {
        debug_assert!((1..=S::F32_LANES).contains(&self.len) && self.elements <= registers * self.len);
        let mut values = [F32s::zero(simd); N];
        // SAFETY: a block that fills the registers has whole ones, and any other is read up to its end.
        unsafe {
            if const { EVEN && S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i < self.offsets.len() {
                        values[i] = F32s::read_partial(simd, self.place::<T>(i), self.len);
                    }
                }
                return values;
            }
            if self.elements == registers * S::F32_LANES {
                for i in 0..registers {
                    values[i] = F32s::read(simd, self.place::<T>(i));
                }
                return values;
            }
            if const { S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i * self.len < self.elements {
                        values[i] = F32s::read_partial(
                            simd,
                            self.place::<T>(i),
                            self.len.min(self.elements - i * self.len),
                        );
                    }
                }
                return values;
            }
            // An edge passes through memory, so that it needs one partial load and not one a register.
            let (mut edge, mut i, mut left) = (values, 0, self.elements);
            while left > 0 {
                let len = left.min(self.len);
                edge[i] = F32s::read_partial(simd, self.place::<T>(i), len);
                (i, left) = (opaque(i as isize + 1) as usize, left - len);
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
    unsafe fn write_as<S: Simd, T: Stored, const N: usize>(
        self,
        values: [F32s<S>; N],
        registers: usize,
        ahead: usize,
    ) {
        debug_assert!((1..=S::F32_LANES).contains(&self.len) && self.elements <= registers * self.len);
        let fetching = |place: *mut T| {
            if ahead > 0 {
                prefetch(place.wrapping_add(ahead));
            }
            place
        };
        // SAFETY: a block that takes all the registers has whole ones, and any other is written up to its end.
        unsafe {
            if const { EVEN && S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i < self.offsets.len() {
                        T::write_partial(values[i], fetching(self.place(i)), self.len);
                    }
                }
                return;
            }
            if self.elements == registers * S::F32_LANES {
                for i in 0..registers {
                    T::write(values[i], fetching(self.place(i)));
                }
                return;
            }
            if const { S::CAPABILITIES.cheap_masks } {
                for i in 0..registers {
                    if i * self.len < self.elements {
                        T::write_partial(
                            values[i],
                            fetching(self.place(i)),
                            self.len.min(self.elements - i * self.len),
                        );
                    }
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
                T::write_partial(edge[..registers][i].assume_init(), self.place::<T>(i), len);
                (i, left) = (opaque(i as isize + 1) as usize, left - len);
            }
        }
    }
}
