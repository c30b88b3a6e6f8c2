//! Spreading a value across a register, and folding a register into one value.

use pulp::Simd;

#[allow(unused_imports)]
use super::arch::*;
use super::{Capable, F32s, Vector};
use crate::base::{Float, MAX_LANES};

impl<S: Simd> F32s<S> {
    /// Reads one element into every lane.
    ///
    /// # Safety
    /// `from` is readable.
    #[inline(always)]
    pub unsafe fn read_repeated<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: one element is read from memory, and a vector from its copies.
        unsafe {
            match const { T::IS_F32 } {
                true => Self::splat(simd, from.cast::<f32>().read()),
                false => Self::read(simd, [from.read(); MAX_LANES].as_ptr()),
            }
        }
    }

    /// Reads four elements into each run of four lanes. Not for the scalar target.
    ///
    /// # Safety
    /// `from` is readable for four elements.
    #[inline(always)]
    pub unsafe fn read_repeated_quad<T: Float>(simd: S, from: *const T) -> Self {
        // SAFETY: four elements are read from memory, and a vector from their copies.
        unsafe {
            match const { T::IS_F32 } {
                true => Self::read_quads(simd, from.cast(), 0),
                false => {
                    let quads = [from.cast::<u64>().read_unaligned(); MAX_LANES / 4];
                    Self::read(simd, quads.as_ptr().cast::<T>())
                }
            }
        }
    }

    /// Exchanges the lanes whose indices differ in the bit `DISTANCE`, which is below the lane count.
    #[inline(always)]
    pub fn exchange<const DISTANCE: usize>(self) -> Self {
        let simd = self.simd;
        per_target!(S as cpu {
            avx512 => Self::from_native(simd, match DISTANCE {
                1 => cpu.avx512f._mm512_permute_ps::<0xb1>(self.native()),
                2 => cpu.avx512f._mm512_permute_ps::<0x4e>(self.native()),
                4 => cpu.avx512f._mm512_shuffle_f32x4::<0xb1>(self.native(), self.native()),
                _ => cpu.avx512f._mm512_shuffle_f32x4::<0x4e>(self.native(), self.native()),
            }),
            avx2 => Self::from_native(simd, match DISTANCE {
                1 => cpu.avx._mm256_permute_ps::<0xb1>(self.native()),
                2 => cpu.avx._mm256_permute_ps::<0x4e>(self.native()),
                _ => cpu.avx._mm256_permute2f128_ps::<1>(self.native(), self.native()),
            }),
            neon => Self::from_native(simd, match DISTANCE {
                1 => cpu.neon.vrev64q_f32(self.native()),
                _ => cpu.neon.vextq_f32::<2>(self.native(), self.native()),
            }),
            simd128 => Self::from_native(simd, match DISTANCE {
                1 => u32x4_shuffle::<1, 0, 3, 2>(self.native(), self.native()),
                _ => u32x4_shuffle::<2, 3, 0, 1>(self.native(), self.native()),
            }),
            scalar => self,
        })
    }

    /// Combines the upper half of the lanes with the lower, again and again. Every lane gets the
    /// result if `combine` commutes.
    #[inline(always)]
    pub fn fold(mut self, combine: impl Fn(Self, Self) -> Self) -> Self {
        if S::F32_LANES > 8 {
            self = combine(self, self.exchange::<8>());
        }
        if S::F32_LANES > 4 {
            self = combine(self, self.exchange::<4>());
        }
        if S::F32_LANES > 1 {
            self = combine(self, self.exchange::<2>());
            self = combine(self, self.exchange::<1>());
        }
        self
    }

    /// Folds four registers in halves until four lanes are left of each, and stores those in order.
    /// Not for the scalar target.
    #[inline(always)]
    pub fn fold_to_quads([a, b, c, d]: [Self; 4], combine: impl Fn(Self, Self) -> Self, to: &mut [f32; 16]) {
        if const { S::F32_LANES <= 4 } {
            for (index, register) in [a, b, c, d].into_iter().enumerate() {
                register.store(&mut to[4 * index..]);
            }
            return;
        }
        let ([ab_low, ab_high], [cd_low, cd_high]) = (a.unzip_halves(b), c.unzip_halves(d));
        let (ab, cd) = (combine(ab_low, ab_high), combine(cd_low, cd_high));
        if const { S::F32_LANES == 8 } {
            ab.store(to);
            cd.store(&mut to[8..]);
        } else {
            let [low, high] = ab.unzip_quads(cd);
            combine(low, high).store(to);
        }
    }

    /// [`Self::read_over`] with the load of [`Self::read_narrow`].
    ///
    /// # Safety
    /// That of [`Self::read_partial`].
    #[inline(always)]
    pub unsafe fn read_narrow_over<T: Float>(self, from: *const T, len: usize) -> Self {
        // SAFETY: either side reads `len` elements.
        unsafe {
            if const { S::CAPABILITIES.cheap_masks } && (!T::IS_F32 || len > 4) {
                return self.read_over(from, len);
            }
            let is_read = Self::lane_numbers(self.simd).less(len as f32);
            Self::select(is_read, Self::read_narrow(self.simd, from, len), self)
        }
    }

    /// The bits of the entry that the lowest three bits of each lane name. The table repeats after eight.
    #[inline(always)]
    pub fn look_up(self, table: &[u32; MAX_LANES]) -> Self {
        let (simd, entries) = (self.simd, bytemuck::cast_slice::<_, f32>(table));
        if const { S::F32_LANES >= 8 } {
            // A permutation ignores the higher bits.
            return Self::load(simd, entries).permute(self);
        }
        let mut indices = [0u32; MAX_LANES];
        self.and_bits(f32::from_bits(7)).store::<f32>(bytemuck::cast_slice_mut(&mut indices));
        match const { S::IS_SCALAR } {
            true => Self::splat(simd, entries[indices[0] as usize]),
            false => Self::load(simd, entries).pick_with(Self::load(simd, &entries[4..]), &indices),
        }
    }

    /// Adds the lowest bits of `eighths` to the bits of `self`, so that eight of them double it.
    #[inline(always)]
    pub fn add_eighths(self, eighths: Self) -> Self {
        self.add_bits(eighths.shift_left(20))
    }

    /// 0, 1, 2 and so on.
    #[inline(always)]
    pub fn lane_numbers(simd: S) -> Self {
        Self::load(simd, bytemuck::cast_slice::<u32, f32>(&const { counting::<MAX_LANES>(0, 1) }))
            .bits_to_number()
    }

    #[inline(always)]
    pub fn first_lane(self) -> f32 {
        let mut lanes = [0.0; MAX_LANES];
        self.store(&mut lanes);
        lanes[0]
    }

    /// A vector of up to eight registers, from a function of their index.
    #[inline(always)]
    pub fn assemble<V: Vector<Simd = S>>(simd: S, register: impl Fn(usize) -> Self) -> V {
        let mut lanes = [0.0f32; 8 * MAX_LANES];
        for index in 0..V::LANES / S::F32_LANES {
            register(index).store(&mut lanes[index * S::F32_LANES..]);
        }
        // SAFETY: the loop has written that many lanes.
        unsafe { V::read(simd, lanes.as_ptr()) }
    }
}

/// Evenly spaced numbers, such as the indices of a permutation.
pub(crate) const fn counting<const LEN: usize>(first: u32, step: u32) -> [u32; LEN] {
    let (mut numbers, mut lane) = ([0; LEN], 0);
    while lane < numbers.len() {
        numbers[lane] = first + lane as u32 * step;
        lane += 1;
    }
    numbers
}
