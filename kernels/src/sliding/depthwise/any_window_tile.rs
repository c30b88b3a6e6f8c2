//! The register tile: a run of neighbouring outputs, one vector each.
//!
//! A line of the window is cut into segments of a few taps. A segment's weights stay in registers
//! while each input under the tile is loaded once, and feeds every sum that needs it. One body serves
//! all the edges: a short tile keeps to the last sums, and a segment jumps into the body at the first
//! position that it needs and that is no padding. Only the last few positions test for the input's end.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};

use crate::base::{Clamp, DType, Float, with_float};
use crate::simd::{Capabilities, Capable, F32s, Kernel, Vouched, in_register, unrolled, unrolled_from};
use crate::sliding::channelwise::Sweep;

/// Neighbouring taps of one line of the window, as a tile sees them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    /// The offset of the input that starts the [group](ADDRESS_GROUP) of position `first`.
    pub input: isize,
    /// The offset of the first tap's weights.
    pub weights: usize,
    /// The positions under the tile that its outputs need and the input has.
    pub first: u16,
    pub end: u16,
    pub taps: u32,
}

/// The positions that are addressed from one pointer.
pub(super) const ADDRESS_GROUP: usize = 4;

/// The last positions of a segment of `taps`, which alone may be padding after the input. Each costs a test,
/// and taps that reach further are taken singly. Long segments hide the tests, and belong to long windows.
pub(super) const fn optional_positions(taps: usize) -> usize {
    match taps {
        3 | 5 => 6,
        7 => 10,
        _ => 32,
    }
}

/// The most outputs in a tile on any target.
const MAX_LEN: usize = 16;

/// The most outputs in a tile: as many as the registers hold, with at most 32 positions under them.
pub(super) const fn longest(capabilities: Capabilities, taps: usize, stride: usize) -> usize {
    let registers = capabilities.registers - taps - 1;
    let covered = (32 - taps) / stride + 1;
    let most = if registers < covered { registers } else { covered };
    if most < MAX_LEN { most } else { MAX_LEN }
}

/// Sums for outputs whose inputs lie `STRIDE` positions apart, fed by segments of `TAPS` or of one.
/// `NARROW` says that the input's vectors have fewer lanes than a register.
pub(super) struct WindowTile<S: Simd, const TAPS: usize, const STRIDE: usize, const NARROW: bool> {
    sums: [F32s<S>; MAX_LEN],
}

impl<S: Simd, const TAPS: usize, const STRIDE: usize, const NARROW: bool>
    WindowTile<S, TAPS, STRIDE, NARROW>
{
    pub const LEN: usize = longest(S::CAPABILITIES, TAPS, STRIDE);

    #[inline(always)]
    pub fn new(bias: F32s<S>) -> Self {
        Self { sums: [bias; MAX_LEN] }
    }

    /// Adds a segment's products. Its inputs lie `step` apart, and its first group starts at `input`.
    ///
    /// # Safety
    /// - The inputs at the segment's positions are readable for `width` lanes.
    /// - It has a position, and lacks at most the [`optional_positions`] at the end.
    #[inline(always)]
    pub unsafe fn add<T: Float, const N: usize>(
        &mut self,
        segment: &Segment,
        weights: [F32s<S>; N],
        (input, step): (*const T, isize),
        width: usize,
    ) {
        debug_assert!(segment.taps as usize == N && (NARROW || width == S::F32_LANES));
        let (simd, first, end) = (weights[0].simd, segment.first as usize, segment.end as usize);
        debug_assert!(first < end && end + optional_positions(N) >= Self::positions(N));
        let mut group = input;
        unrolled_from!(POSITION in first..32, {
            if const { POSITION < Self::positions(N) && POSITION % STRIDE < N } {
                let is_optional = const { POSITION + optional_positions(N) >= Self::positions(N) };
                if is_optional && !(0..end).contains(&POSITION) {
                    return;
                }
                let from = group.wrapping_offset(step.wrapping_mul((POSITION % ADDRESS_GROUP) as isize));
                // SAFETY: the segment has this position.
                let value = unsafe {
                    if const { NARROW } {
                        F32s::read_partial(simd, from, width)
                    } else {
                        F32s::read(simd, from)
                    }
                };
                self.feed(POSITION, value, &weights);
            }
            if const { (POSITION + 1).is_multiple_of(ADDRESS_GROUP) && POSITION + 1 < Self::positions(N) } {
                group = in_register(group.wrapping_offset(step.wrapping_mul(ADDRESS_GROUP as isize)));
            }
        });
        let _ = group;
    }

    /// The inputs under a whole tile, for a segment of `taps`.
    const fn positions(taps: usize) -> usize {
        (Self::LEN - 1) * STRIDE + taps
    }

    /// Adds the input at `position` to each sum that needs it. Once inlined, every index is a constant.
    #[inline(always)]
    fn feed<const N: usize>(&mut self, position: usize, value: F32s<S>, weights: &[F32s<S>; N]) {
        unrolled!(TAP < 9, {
            if const { TAP < N } {
                let offset = position.wrapping_sub(TAP);
                if offset.is_multiple_of(STRIDE) && offset / STRIDE < Self::LEN {
                    let sum = &mut self.sums[offset / STRIDE];
                    *sum = value.mul_add(weights[TAP], *sum);
                }
            }
        });
    }

    /// Clamps the last `len` sums and stores `width` lanes of each, `step` apart from `offset` on.
    ///
    /// # Safety
    /// Those are outputs of `sweep`, and `len` is from 1 to [`Self::LEN`].
    #[inline(always)]
    pub unsafe fn store(
        mut self,
        sweep: &Sweep<'_>,
        (offset, step): (isize, isize),
        len: usize,
        width: usize,
    ) {
        debug_assert!((1..=Self::LEN).contains(&len) && (1..=sweep.width).contains(&width));
        let simd = self.sums[0].simd;
        let (min, max) = (F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max));
        let masks = S::CAPABILITIES.cheap_masks;
        // SAFETY: only `len` outputs are written, and `results` holds every sum.
        unsafe {
            if sweep.output_type == DType::F32 && (masks || width == S::F32_LANES) {
                let (mut to, first) = (sweep.output.cast::<f32>().offset(offset), Self::LEN - len);
                if sweep.clamp != Clamp::NONE {
                    unrolled_from!(INDEX in first..32, {
                        if const { INDEX < Self::LEN } {
                            self.sums[INDEX % MAX_LEN] = self.sums[INDEX % MAX_LEN].clamp(min, max);
                        }
                    });
                }
                unrolled_from!(INDEX in first..32, {
                    if const { INDEX < Self::LEN } {
                        if const { S::CAPABILITIES.cheap_masks } {
                            self.sums[INDEX % MAX_LEN].write_partial(to, width)
                        } else {
                            self.sums[INDEX % MAX_LEN].write(to)
                        }
                        to = to.wrapping_offset(step);
                    }
                });
                let _ = to;
                return;
            }
            let mut results = std::mem::MaybeUninit::<[F32s<S>; MAX_LEN]>::uninit();
            let results = results.as_mut_ptr().cast::<F32s<S>>();
            for (index, sum) in self.sums[..Self::LEN].iter().enumerate() {
                results.add(index).write(*sum);
            }
            SlowStore {
                sweep,
                sums: results.add(Self::LEN - len).cast(),
                offset,
                step,
                len,
                width,
                _vouched: Vouched::new(),
            }
            .call(simd);
        }
    }
}

/// The arguments of [`WindowTile::store`], under its conditions, for sums that change their type or have
/// a slow partial store. `len` vectors are readable at `sums`.
struct SlowStore<'a> {
    sweep: &'a Sweep<'a>,
    sums: *const f32,
    offset: isize,
    step: isize,
    len: usize,
    width: usize,
    _vouched: Vouched,
}

impl WithSimd for SlowStore<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sweep, sums, offset, step, len, width, .. } = self;
        // SAFETY: `index` is below `len`, so there is such a sum and such an output.
        with_float!(sweep.output_type, U => for index in 0..len { unsafe {
            let to = sweep.output.cast::<U>().offset(offset + index as isize * step);
            let sum = F32s::read(simd, sums.add(index * S::F32_LANES));
            let result = sum.clamp(sweep.clamp.min, sweep.clamp.max);
            if width == S::F32_LANES { result.write(to) } else { result.write_partial(to, width) }
        }});
    }
}
