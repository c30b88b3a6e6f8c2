//! The register tile: a run of neighbouring outputs, one vector each.
//!
//! A line of the window is cut into segments of a few taps. A segment's weights stay in registers
//! while each input under the tile is loaded once, and feeds every sum that needs it. One test
//! before each load skips padding and ends a short tile, so that one body serves all the edges.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};

use crate::base::{DType, Float, with_float};
use crate::simd::{Capabilities, Capable, F32s, Kernel, Vouched, unrolled};
use crate::sliding::channelwise::Sweep;

/// Neighbouring taps of one line of the window, as a tile sees them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    /// The offset of the first tap's input for the tile's first output.
    pub input: isize,
    /// The offset of the first tap's weights.
    pub weights: usize,
    /// A bit for each position from there on that the tile needs and the input has.
    pub present: u32,
    pub taps: u32,
}

/// The most outputs in a tile on any target.
const MAX_LEN: usize = 16;

/// The most outputs in a tile: as many as the registers hold, and whose inputs a segment's bits cover.
pub(super) const fn longest(capabilities: Capabilities, taps: usize, stride: usize) -> usize {
    let registers = capabilities.registers - taps - 1;
    let covered = (u32::BITS as usize - taps) / stride + 1;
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

    /// Adds a segment's products. Its inputs lie `step` apart from `input` on.
    ///
    /// # Safety
    /// The inputs that the segment marks as present are readable for `width` lanes.
    #[inline(always)]
    pub unsafe fn add<T: Float, const N: usize>(
        &mut self,
        segment: &Segment,
        weights: [F32s<S>; N],
        (input, step): (*const T, isize),
        width: usize,
    ) {
        debug_assert!(segment.taps as usize == N && (NARROW || width == S::F32_LANES));
        let (simd, present, mut from) = (weights[0].simd, segment.present, input);
        unrolled!(POSITION < 32, {
            if const { POSITION < (Self::LEN - 1) * STRIDE + N } {
                if const { POSITION % STRIDE < N } {
                    if present & 1 << POSITION != 0 {
                        // SAFETY: the segment marks this input as present.
                        let value = unsafe {
                            if const { NARROW } {
                                F32s::read_partial(simd, from, width)
                            } else {
                                F32s::read(simd, from)
                            }
                        };
                        self.feed(POSITION, value, &weights);
                    } else if present >> POSITION == 0 {
                        return;
                    }
                }
                from = from.wrapping_offset(step);
            }
        });
        let _ = from;
    }

    /// Adds the input at `position` to each sum that needs it. Once inlined, every index is a constant.
    #[inline(always)]
    fn feed<const N: usize>(&mut self, position: usize, value: F32s<S>, weights: &[F32s<S>; N]) {
        unrolled!(TAP < 8, {
            if const { TAP < N } {
                let offset = position.wrapping_sub(TAP);
                if offset.is_multiple_of(STRIDE) && offset / STRIDE < Self::LEN {
                    let sum = &mut self.sums[offset / STRIDE];
                    *sum = value.mul_add(weights[TAP], *sum);
                }
            }
        });
    }

    /// Clamps the first `len` sums and stores `width` lanes of each, `step` apart from `offset` on.
    ///
    /// # Safety
    /// Those are outputs of `sweep`, and `len` is from 1 to [`Self::LEN`].
    #[inline(always)]
    pub unsafe fn store(self, sweep: &Sweep<'_>, (offset, step): (isize, isize), len: usize, width: usize) {
        debug_assert!((1..=Self::LEN).contains(&len) && (1..=sweep.width).contains(&width));
        let simd = self.sums[0].simd;
        let (min, max) = (F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max));
        let masks = S::CAPABILITIES.cheap_masks;
        // SAFETY: only the first `len` outputs are written, and `results` holds at least as many sums.
        unsafe {
            if sweep.output_type == DType::F32 && (masks || width == S::F32_LANES) {
                let mut to = sweep.output.cast::<f32>().offset(offset);
                for (index, sum) in self.sums[..Self::LEN].iter().enumerate() {
                    let result = sum.clamp(min, max);
                    if const { S::CAPABILITIES.cheap_masks } {
                        result.write_partial(to, width)
                    } else {
                        result.write(to)
                    }
                    if index + 1 == len {
                        break;
                    }
                    to = to.offset(step);
                }
                return;
            }
            let mut results = std::mem::MaybeUninit::<[F32s<S>; MAX_LEN]>::uninit();
            let results = results.as_mut_ptr().cast::<F32s<S>>();
            for (index, sum) in self.sums[..Self::LEN].iter().enumerate() {
                results.add(index).write(*sum);
            }
            SlowStore { sweep, sums: results.cast(), offset, step, len, width, _vouched: Vouched::new() }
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
